"""Every setting, read from `MODSTREAM_*` environment variables."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    DirectoryPath,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, SettingsConfigDict

from modstream.errors import ModstreamError

PREFIX = "MODSTREAM_"
NESTING = "__"

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
FieldPath = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
Seconds = Annotated[float, Field(gt=0, le=3600)]
Port = Annotated[int, Field(ge=0, le=65535)]

_HOST = r"(\[[\w:.%]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)"
# No ?options: redis-py takes any, even one that turns verification off. And a raw / or # in a
# password would make its start the host or port, which errors show.
_REDIS_URL = rf"rediss?://([^/?#]*@)?{_HOST}(:\d+)?(/\d*)?[\r\n]*|unix://[^?]+"


class SettingsError(ModstreamError):
    """A setting is unknown or wrong, or a service contradicts it."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Certificates(Section):
    ca_file: FilePath | None = None
    """Certificate authorities to trust (PEM), in place of the default ones"""
    cert_file: FilePath | None = None
    """Client certificate (PEM), for mutual TLS"""
    key_file: FilePath | None = None
    """The client certificate's private key (PEM)"""

    @model_validator(mode="after")
    def _pair_certificate_with_key(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("set both CERT_FILE and KEY_FILE, or neither")
        return self

    def _require_tls(self, encrypted: bool, remedy: str) -> None:
        if (self.ca_file or self.cert_file) and not encrypted:
            raise ValueError(f"certificates are set but TLS is off; {remedy}")


class Login(Certificates):
    username: str | None = None
    """User name"""
    password: SecretStr | None = None
    """Password"""
    password_file: FilePath | None = None
    """File that holds the password"""

    @model_validator(mode="after")
    def _allow_one_password(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("set PASSWORD or PASSWORD_FILE, not both")
        return self

    def read_password(self) -> str | None:
        return read_secret(self.password, self.password_file)


def read_secret(value: SecretStr | None, file: FilePath | None) -> str | None:
    """A secret given directly or in a file, without the line break that editors add."""
    if file:
        try:
            return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise SettingsError(f"{file} is not UTF-8 text") from None
    return value.get_secret_value() if value else None


def _is_address(address: str) -> bool:
    found = re.fullmatch(rf"{_HOST}:(?P<port>\d{{1,5}})", address)
    return found is not None and int(found["port"]) <= 65535


class KafkaSettings(Login):
    bootstrap_servers: str = "localhost:9092"
    """Brokers as `host:port`, separated by commas"""
    input_topic: TopicName = "texts"
    """Topic to moderate"""
    output_topic: TopicName = "verdicts"
    """Topic for verdicts whose action has no topic of its own"""
    pass_topic: TopicName | None = None
    """Topic for verdicts with the action `pass`"""
    review_topic: TopicName | None = None
    """Topic for verdicts with the action `review`"""
    block_topic: TopicName | None = None
    """Topic for verdicts with the action `block`"""
    dead_letter_topic: TopicName = "texts.dead"
    """Topic for records that cannot be moderated"""
    group_id: str = "modstream"
    """Consumer group; its workers share the input's partitions"""
    delivery: Literal["at-least-once", "exactly-once"] = "at-least-once"
    """`at-least-once` or `exactly-once`"""
    session_timeout_seconds: Annotated[Seconds, Field(ge=1)] = 15
    """Silence after which a worker's partitions move and its open transaction is aborted"""
    connect_timeout_seconds: Seconds = 30
    """How long start-up waits for a broker"""
    max_message_bytes: Annotated[int, Field(ge=1024, le=32 << 20)] = 1_048_576
    """Largest record to write; a topic's own lower limit is respected"""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`"""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    """`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`"""
    token_file: FilePath | None = None
    """File that holds the OAUTHBEARER token; read again for every login"""

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_addresses(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        if not all(map(_is_address, addresses)):
            raise ValueError("expected host:port, separated by commas")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if self.input_topic in self.written_topics:
            raise ValueError("INPUT_TOPIC is also written to, which would loop for ever")
        if self.dead_letter_topic in self.verdict_topics.values():
            raise ValueError("DEAD_LETTER_TOPIC must differ from the topics for verdicts")
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.uses_tls, "set SECURITY_PROTOCOL to SSL or SASL_SSL")
        has_password = self.password or self.password_file
        if not self.uses_sasl:
            if self.username or has_password or self.token_file:
                raise ValueError("a login needs SECURITY_PROTOCOL SASL_SSL or SASL_PLAINTEXT")
        elif self.sasl_mechanism == "OAUTHBEARER":
            if not self.token_file:
                raise ValueError("OAUTHBEARER needs TOKEN_FILE")
        elif not (self.username and has_password):
            raise ValueError(f"{self.sasl_mechanism} needs USERNAME, and PASSWORD or PASSWORD_FILE")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def verdict_topics(self) -> dict[str, str]:
        """The topic for each action."""
        own = {"pass": self.pass_topic, "review": self.review_topic, "block": self.block_topic}
        return {action: topic or self.output_topic for action, topic in own.items()}

    @property
    def written_topics(self) -> set[str]:
        return {*self.verdict_topics.values(), self.dead_letter_topic}


class InputSettings(Section):
    format: Literal["json", "text"] = "json"
    """`json`, or `text` when each value is the UTF-8 text itself"""
    text_field: FieldPath = "text"
    """Path to the text, such as `data.body`"""
    id_field: FieldPath = "id"
    """Path to the id"""
    surface_field: FieldPath = "surface"
    """Path to the surface, which selects thresholds in the policy"""


class OutputSettings(Section):
    text: bool = False
    """Echo the text in each verdict"""
    masked: bool = False
    """Add the text with word-list hits masked"""
    explain: bool = False
    """Add the spans that drove the score"""


class BatchSettings(Section):
    max_records: Annotated[int, Field(ge=1, le=8192)] = 512
    """Size at which a batch closes"""
    max_wait_ms: Annotated[int, Field(ge=0, le=5000)] = 0
    """Age at which a batch closes when the model is idle; 0 adds no wait"""
    in_flight: Annotated[int, Field(ge=1, le=64)] = 4
    """Most batches being gathered, scored or published at once"""


class TritonSettings(Certificates):
    url: str | None = None
    """gRPC `host:port`, or `dns:///host:port` to use every address. Unset: score in process"""
    model_name: str = "modstream"
    """The model's name in Triton's repository"""
    timeout_seconds: Seconds = 30
    """Deadline per 25,000 characters; each recent miss doubles it, up to 16 times"""
    tls: bool = False
    """Connect over TLS"""

    @field_validator("url")
    @classmethod
    def _check_address(cls, url: str | None) -> str | None:
        if not url:
            return url
        scheme, _, listed = url.partition(":")
        addresses = listed.split(",") if scheme == "ipv4" else [url.removeprefix("dns:///")]
        if not all(map(_is_address, addresses)):
            raise ValueError("expected host:port or dns:///host:port, for Triton's gRPC port")
        return url

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.tls, "set TLS to true")
        return self


class RedisSettings(Login):
    url: SecretStr | None = None
    """`redis://host:port/db`, or `rediss://` for TLS. Unset: a bounded cache in memory"""
    ttl_seconds: Annotated[int, Field(ge=1)] = 86_400
    """How long a score stays cached"""
    timeout_seconds: Seconds = 0.5
    """Longest wait for Redis before carrying on without it"""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(_REDIS_URL, url.get_secret_value()):
            raise ValueError(
                "expected redis://host:port/number, rediss:// or unix://, without ?options; "
                "a password with /, ? or # belongs in PASSWORD"
            )
        return url

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.uses_tls, "start URL with rediss://")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.url is not None and self.url.get_secret_value().startswith("rediss://")


class MetricsSettings(Section):
    host: str = "127.0.0.1"
    """Address for `/metrics`, `/healthz` and `/readyz`"""
    port: Port = 9464
    """Their port; 0 picks a free one"""


class HttpSettings(Section):
    host: str = "127.0.0.1"
    """Address for `modstream serve`"""
    port: Port = 8080
    """Its port; 0 picks a free one"""
    allow_anonymous: bool = False
    """Serve without an API key on an address other than loopback"""
    api_key: SecretStr | None = None
    """Key that clients of `modstream serve` must send"""
    api_key_file: FilePath | None = None
    """File that holds the key"""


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
