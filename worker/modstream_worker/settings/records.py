"""How input records are read, and what verdicts carry."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from modstream.fields import EACH, Fields
from modstream_worker.settings.sections import HOST, Login, Seconds, Section, comma_separated

# No login in the address, which logs show.
_REGISTRY_URL = rf"https?://{HOST}(:\d{{1,5}})?(/[^?#\s]*)?"


def _check_paths(paths: str) -> str:
    if not paths or not all(step for path in comma_separated(paths) for step in path.split(".")):
        raise ValueError("expected paths such as data.body, separated by commas")
    return paths


def _check_one_path(path: str) -> str:
    steps = path.split(".")
    if "," in path or EACH in steps or not all(steps):
        raise ValueError("expected one path such as data.id, without *")
    return path


FieldPaths = Annotated[str, AfterValidator(_check_paths)]
FieldPath = Annotated[str, AfterValidator(_check_one_path)]


class RegistrySettings(Login):
    url: str | None = None
    """Schema Registry, as `http://host:port` or `https://`; several are separated by commas"""
    timeout_seconds: Seconds = 5
    """Longest wait for the registry before trying again"""

    @field_validator("url")
    @classmethod
    def _check_urls(cls, urls: str | None) -> str | None:
        if not all(re.fullmatch(_REGISTRY_URL, url) for url in comma_separated(urls)):
            raise ValueError(
                "expected http://host:port/path or https://; a login belongs in USERNAME and "
                "PASSWORD"
            )
        return urls

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.uses_tls, "start URL with https://")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("a login needs USERNAME, and PASSWORD or PASSWORD_FILE")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.url) and all(url.startswith("https") for url in comma_separated(self.url))


class InputSettings(Section):
    format: Literal["json", "text", "avro", "protobuf", "json-schema"] = "json"
    """`json`, `text`, or Schema Registry's `avro`, `protobuf` or `json-schema`"""
    envelope: Literal["none", "debezium"] = "none"
    """`debezium` for change events; paths then start at the row"""
    text_field: FieldPaths = "text"
    """Paths to the texts, separated by commas, such as `title,blocks.*.text`"""
    id_field: FieldPath = "id"
    """Path to the id"""
    surface_field: FieldPath = "surface"
    """Path to the surface, which selects thresholds in the policy"""
    registry: RegistrySettings = RegistrySettings()

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if (self.format in ("json", "text")) == bool(self.registry.url):
            raise ValueError("REGISTRY__URL goes with FORMAT avro, protobuf or json-schema")
        if self.format == "text" and self.envelope != "none":
            raise ValueError("FORMAT text has no ENVELOPE")
        return self

    def fields(self, keep: Sequence[str] = ()) -> Fields:
        return Fields(comma_separated(self.text_field), self.id_field, self.surface_field, keep)


class OutputSettings(Section):
    text: bool = False
    """Echo the text in each verdict"""
    masked: bool = False
    """Add the text with word-list hits masked"""
    explain: bool = False
    """Add the spans that drove the score"""
    keep: FieldPaths | None = None
    """Paths to copy into each verdict's `kept`, separated by commas, such as `user.id,room`"""

    @property
    def kept_paths(self) -> list[str]:
        return comma_separated(self.keep)
