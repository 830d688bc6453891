"""Scores in Redis, shared by all workers. The stream never depends on it."""

import ssl
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from modstream_worker.settings import RedisSettings, SettingsError
from modstream_worker.telemetry.health import Dependency
from modstream_worker.tls import load_certificates

_RETRY_SECONDS = 1.0


class RedisCache:
    """After one failure, every lookup misses at once until a background check succeeds."""

    def __init__(self, settings: RedisSettings, health: Dependency) -> None:
        self._health = health
        self._ttl_seconds = settings.ttl_seconds
        self._client = _connect(settings)
        self._closed = threading.Event()
        error = self._check()
        if isinstance(error, redis.AuthenticationError):
            raise SettingsError("MODSTREAM_REDIS__PASSWORD: Redis refused the login")
        if error and isinstance(error.__context__, ssl.SSLCertVerificationError):
            reason = error.__context__.verify_message
            raise SettingsError(f"MODSTREAM_REDIS__CA_FILE: Redis is not trusted: {reason}")
        threading.Thread(target=self._watch, name="redis-watch", daemon=True).start()

    def get(self, digest: str, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        if self._health.up:
            prefix = _prefix(digest)
            try:
                return self._client.execute_command("MGET", *[prefix + key for key in keys])
            except redis.RedisError as error:
                self._report(error)
        return [None] * len(keys)

    def put(self, digest: str, entries: Mapping[bytes, bytes]) -> None:
        if self._health.up:
            prefix = _prefix(digest)
            pipeline = self._client.pipeline(transaction=False)
            for key, entry in entries.items():
                pipeline.execute_command("SETEX", prefix + key, self._ttl_seconds, entry)
            try:
                pipeline.execute()
            except redis.RedisError as error:
                self._report(error)

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _watch(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            if not self._health.up:
                self._check()

    def _check(self) -> redis.RedisError | None:
        try:
            self._client.set("modstream:check", b"", ex=1)  # a full Redis would answer a ping
        except redis.RedisError as error:
            self._report(error)
            return error
        self._health.succeeded()
        return None

    def _report(self, error: redis.RedisError) -> None:
        # The server's replies quote commands, which would make every failure a new log line.
        unreachable = type(error) in (redis.ConnectionError, redis.TimeoutError)
        self._health.failed(error if unreachable else type(error).__name__)


def _prefix(digest: str) -> bytes:
    return f"modstream:{digest}:".encode()


def _connect(settings: RedisSettings) -> redis.Redis:
    assert settings.url
    options: dict[str, Any] = {}
    if settings.uses_tls:
        load_certificates(settings, "REDIS")  # redis-py would report an outage
        options = {
            "ssl_ca_certs": settings.ca_file,
            "ssl_certfile": settings.cert_file,
            "ssl_keyfile": settings.key_file,
        }
    try:
        return redis.Redis.from_url(
            settings.url.get_secret_value(),
            username=settings.username,
            password=settings.read_password(),
            socket_timeout=settings.timeout_seconds,
            socket_connect_timeout=settings.timeout_seconds,
            retry=Retry(NoBackoff(), 0),
            **options,
        )
    except ValueError:  # its message may quote part of a password
        raise SettingsError("MODSTREAM_REDIS__URL: not a valid Redis URL") from None
