"""What every group of settings builds on: logins, certificates and addresses."""

import re
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, model_validator

from modstream.errors import ModstreamError

TOPIC = r"[A-Za-z0-9._-]{1,249}"
TopicName = Annotated[str, Field(pattern=rf"^{TOPIC}$")]
Seconds = Annotated[float, Field(gt=0, le=3600)]
Port = Annotated[int, Field(ge=0, le=65535)]

HOST = r"(\[[\w:.%]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)"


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


def comma_separated(values: str | None) -> list[str]:
    return [value.strip() for value in values.split(",")] if values else []


def is_address(address: str) -> bool:
    found = re.fullmatch(rf"{HOST}:(?P<port>\d{{1,5}})", address)
    return found is not None and int(found["port"]) <= 65535
