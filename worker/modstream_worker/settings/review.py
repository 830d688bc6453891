"""The review console."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from modstream_worker.settings.sections import Port, Section


class ReviewSettings(Section):
    database_url: SecretStr | None = None
    """The console's database, as a SQLAlchemy URL. Unset: SQLite in the user's data folder"""
    host: str = "127.0.0.1"
    """Address for `modstream review`; any but loopback needs `REVIEWERS` or `PROXY_HEADER`"""
    port: Port = 8090
    """Its port; 0 picks a free one"""
    metrics_port: Port | None = None
    """Port for the console's metrics and probes, on the metrics host. Unset: none"""
    sample_share: Annotated[float, Field(ge=0, le=1)] = 0.001
    """Share of all verdicts that joins the queue, to measure precision and recall"""
    retention_days: Annotated[float, Field(gt=0, le=3650)] = 30
    """Days after its verdict at which the console deletes a text"""
    reviewers: SecretStr | None = None
    """Reviewers as `name:bcrypt-hash`, separated by commas or lines"""
    reviewers_file: FilePath | None = None
    """File that holds the reviewers; read again for every request"""
    proxy_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """Header in which a proxy names the reviewer, such as `X-Forwarded-User`"""
    trusted_proxies: str = "127.0.0.1,::1"
    """Addresses or networks whose `PROXY_HEADER` is believed, separated by commas"""

    @field_validator("trusted_proxies")
    @classmethod
    def _check_networks(cls, networks: str) -> str:
        _networks(networks)
        return networks

    @model_validator(mode="after")
    def _allow_one_login(self) -> Self:
        if sum(map(bool, (self.reviewers, self.reviewers_file, self.proxy_header))) > 1:
            raise ValueError("set only one of REVIEWERS, REVIEWERS_FILE and PROXY_HEADER")
        return self

    @property
    def proxy_networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks(self.trusted_proxies)


def _networks(listed: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(each.strip(), strict=False) for each in listed.split(",")]
    except ValueError:
        raise ValueError("expected addresses or networks, as in 10.0.0.7,10.1.0.0/16") from None
