"""Every setting, read from `MODSTREAM_*` environment variables."""

import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import BaseModel, DirectoryPath, Field, FilePath, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, SettingsConfigDict

from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream_worker.settings.kafka import KafkaSettings
from modstream_worker.settings.listeners import HttpSettings, MetricsSettings
from modstream_worker.settings.records import InputSettings, OutputSettings
from modstream_worker.settings.redis import RedisSettings
from modstream_worker.settings.review import ReviewSettings
from modstream_worker.settings.scoring import BatchSettings, TritonSettings
from modstream_worker.settings.sections import (
    Certificates,
    Login,
    Section,
    SettingsError,
    read_secret,
)

__all__ = [
    "PREFIX",
    "BatchSettings",
    "Certificates",
    "HttpSettings",
    "InputSettings",
    "KafkaSettings",
    "Login",
    "MetricsSettings",
    "OutputSettings",
    "RedisSettings",
    "ReviewSettings",
    "Section",
    "Settings",
    "SettingsError",
    "TritonSettings",
    "load_settings",
    "read_secret",
    "variables",
]

PREFIX = "MODSTREAM_"
NESTING = "__"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter=NESTING,
        env_ignore_empty=True,
        frozen=True,
        use_attribute_docstrings=True,
    )

    policy: FilePath | None = None
    """Policy file, reloaded when it changes. Unset: the bundle's thresholds"""
    model: DirectoryPath | None = None
    """Bundle for scoring in process. Unset: the bundled model"""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda:\d+)$")] = "cpu"
    """`cpu` or `cuda:N`, for scoring in process"""
    max_characters: Annotated[int, Field(ge=1, le=MAX_TEXT_CHARACTERS)] = MAX_TEXT_CHARACTERS
    """Most characters in all the texts of one record"""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """`DEBUG`, `INFO`, `WARNING` or `ERROR`"""
    kafka: KafkaSettings = KafkaSettings()
    input: InputSettings = InputSettings()
    output: OutputSettings = OutputSettings()
    batch: BatchSettings = BatchSettings()
    triton: TritonSettings = TritonSettings()
    redis: RedisSettings = RedisSettings()
    metrics: MetricsSettings = MetricsSettings()
    http: HttpSettings = HttpSettings()
    review: ReviewSettings = ReviewSettings()

    @model_validator(mode="after")
    def _allow_one_scorer(self) -> Self:
        if self.triton.url and self.model:
            raise ValueError(f"set {PREFIX}MODEL or {PREFIX}TRITON__URL, not both")
        return self


def variables(
    section: type[BaseModel] = Settings, prefix: str = PREFIX
) -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's environment variable and declaration."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from variables(type(field.default), prefix + name.upper() + NESTING)
        else:
            yield prefix + name.upper(), field


def load_settings() -> Settings:
    """Read the environment. Mistakes come back in one line, by name and never by value."""
    problems = list(_unknown_variables(os.environ))
    if not problems:
        try:
            return Settings()
        except ValidationError as error:
            problems = [_describe(each["loc"], each["msg"]) for each in error.errors()]
    raise SettingsError("; ".join(problems))


def _describe(location: tuple[int | str, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    if not location:
        return message
    name = PREFIX + NESTING.join(map(str, location)).upper()
    return f"{name if name in dict(variables()) else name + NESTING + '*'}: {message}"


def _unknown_variables(environment: Mapping[str, str]) -> Iterator[str]:
    known = dict(variables())
    # Kubernetes injects variables for every Service, and ours are named modstream-something.
    injected = tuple(
        name.removesuffix("SERVICE_HOST") + kind
        for name in environment
        if name.endswith("_SERVICE_HOST")
        for kind in ("SERVICE_", "PORT")
    )
    for name in sorted(map(str.upper, environment)):
        if name.startswith(PREFIX) and name not in known and not name.startswith(injected):
            guesses = get_close_matches(name, known, n=1, cutoff=0.8)
            yield f"{name}: unknown setting" + "".join(f" (did you mean {g}?)" for g in guesses)
