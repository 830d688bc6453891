"""Where metrics and the HTTP service listen."""

from pydantic import FilePath, SecretStr

from modstream_worker.settings.sections import Port, Seconds, Section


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
    idle_seconds: Seconds = 65
    """Time after which a connection without a request is closed; keep it above your proxy's"""
    allow_anonymous: bool = False
    """Serve without an API key on an address other than loopback"""
    api_key: SecretStr | None = None
    """Key that clients of `modstream serve` must send"""
    api_key_file: FilePath | None = None
    """File that holds the key"""
