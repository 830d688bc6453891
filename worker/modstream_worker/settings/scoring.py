"""Batches, and the connection to Triton."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from modstream_worker.settings.sections import Certificates, Seconds, Section, is_address


class BatchSettings(Section):
    max_records: Annotated[int, Field(ge=1, le=8192)] = 512
    """Size at which a batch closes"""
    max_wait_ms: Annotated[int, Field(ge=0, le=5000)] = 0
    """Age at which a batch closes when the model is idle; 0 adds no wait"""
    in_flight: Annotated[int, Field(ge=1, le=64)] = 4
    """Most batches being gathered or scored at once; long records have as many again"""


class TritonSettings(Certificates):
    url: str | None = None
    """gRPC `host:port`, or `dns:///host:port` to use every address. Unset: score in process"""
    model_name: str = "modstream"
    """The model's name in Triton's repository"""
    timeout_seconds: Seconds = 30
    """Deadline per 25,000 tokens; each recent miss doubles it, up to 16 times"""
    tls: bool = False
    """Connect over TLS"""

    @field_validator("url")
    @classmethod
    def _check_address(cls, url: str | None) -> str | None:
        if not url:
            return url
        scheme, _, listed = url.partition(":")
        addresses = listed.split(",") if scheme == "ipv4" else [url.removeprefix("dns:///")]
        if not all(map(is_address, addresses)):
            raise ValueError("expected host:port or dns:///host:port, for Triton's gRPC port")
        return url

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.tls, "set TLS to true")
        return self
