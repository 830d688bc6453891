"""Scores in Redis, shared by all workers. The stream never depends on it."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import ClusterCrossSlotError, RedisClusterException
from redis.retry import Retry

from modstream_worker.settings import RedisSettings, SettingsError
from modstream_worker.telemetry.health import Dependency
from modstream_worker.tls import certificate_error, load_certificates

_Client = redis.Redis | redis.RedisCluster

_RETRY_SECONDS = 1.0
_ERRORS = (redis.RedisError, RedisClusterException)
# A cluster reads several keys at once only from one slot, so keys share a few slots by these tags.
_TAGS = [b"{%d}" % number for number in range(64)]


class RedisCache:
    """A single server or a cluster, whichever the URL leads to.

    After one failure, every lookup misses at once until a background check succeeds.
    """

    def __init__(self, settings: RedisSettings, health: Dependency) -> None:
        self._health = health
        self._settings = settings
        self._client = _connect(redis.Redis, settings)
        self._closed = threading.Event()
        error = self._check()
        if isinstance(error, redis.AuthenticationError):
            raise SettingsError("MODSTREAM_REDIS__PASSWORD: Redis refused the login")
        if reason := certificate_error(error):
            raise SettingsError(f"MODSTREAM_REDIS__CA_FILE: Redis is not trusted: {reason}")
        threading.Thread(target=self._watch, name="redis-watch", daemon=True).start()

    def get(self, digest: str, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        if self._health.up:
            names = self._names(digest, keys)
            try:
                if isinstance(self._client, redis.RedisCluster):
                    return self._client.mget_nonatomic(names)
                return self._client.execute_command("MGET", *names)
            except _ERRORS as error:
                self._report(error)
        return [None] * len(keys)

    def put(self, digest: str, entries: Mapping[bytes, bytes]) -> None:
        if self._health.up:
            named = zip(self._names(digest, entries), entries.values(), strict=True)
            try:
                self._write(named, self._settings.ttl_seconds)
            except _ERRORS as error:
                self._report(error)

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _names(self, digest: str, keys: Iterable[bytes]) -> list[bytes]:
        prefix = f"modstream:{digest}:".encode()
        if isinstance(self._client, redis.RedisCluster):
            return [prefix + _TAGS[key[-1] % len(_TAGS)] + key for key in keys]
        return [prefix + key for key in keys]

    def _write(self, entries: Iterable[tuple[bytes, bytes]], seconds: int) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for name, entry in entries:
            pipeline.execute_command("SETEX", name, seconds, entry)
        pipeline.execute()

    def _watch(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            if not self._health.up:
                self._check()

    def _check(self) -> Exception | None:
        """Writes to every slot in use: a ping would miss a full Redis, and a lost node."""
        names = [b"modstream:check" + tag for tag in _TAGS]
        try:
            if self._needs_cluster_client(names):
                single, self._client = self._client, _connect(redis.RedisCluster, self._settings)
                single.close()
            self._write(dict.fromkeys(names, b"").items(), seconds=1)
        except _ERRORS as error:
            self._report(error)
            return error
        self._health.succeeded()
        return None

    def _needs_cluster_client(self, names: Sequence[bytes]) -> bool:
        if isinstance(self._client, redis.Redis):
            try:
                self._client.mget(names)
            except ClusterCrossSlotError:
                return True
        return False

    def _report(self, error: Exception) -> None:
        # The server's replies quote commands, which would make every failure a new log line.
        plain = type(error) in (redis.ConnectionError, redis.TimeoutError, RedisClusterException)
        self._health.failed(error if plain else type(error).__name__)


def _connect(kind: type[_Client], settings: RedisSettings) -> _Client:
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
        return kind.from_url(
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
