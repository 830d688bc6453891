"""The shared cache."""

import re
from typing import Annotated, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from modstream_worker.settings.sections import HOST, Login, Seconds

# No ?options: redis-py takes any, even one that turns verification off. And a raw / or # in a
# password would make its start the host or port, which errors show.
_REDIS_URL = rf"rediss?://([^/?#]*@)?{HOST}(:\d+)?(/\d*)?[\r\n]*|unix://[^?]+"


class RedisSettings(Login):
    url: SecretStr | None = None
    """A server or any cluster node: `redis://host:port`, or `rediss://`. Unset: cache in memory"""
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
