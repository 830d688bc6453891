"""Connecting to Kafka: addresses, TLS and logins, and errors that name the setting at fault."""

import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from kafka import KafkaConsumer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from modstream.errors import ModstreamError
from modstream_worker.kafka.compat.fetch_wake_up import read_promptly
from modstream_worker.kafka.compat.network_client import NetworkClient
from modstream_worker.kafka.compat.record_limits import read_safely
from modstream_worker.settings import KafkaSettings, SettingsError, read_secret
from modstream_worker.tls import load_certificates

Client = TypeVar("Client")

CONNECT_SECONDS = 5
REQUEST_SECONDS = 10


class _TokenFile(AbstractTokenProvider):
    def __init__(self, path: Path) -> None:
        self._path = path

    def token(self) -> str | None:
        return read_secret(None, self._path)


def connect(kind: Callable[..., Client], settings: KafkaSettings, **options: Any) -> Client:
    """Open a consumer, producer or admin client."""
    tls = load_certificates(settings, "KAFKA") if settings.uses_tls else None
    if tls:
        _check_certificates(settings, tls)
    if settings.uses_sasl:
        options |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.read_password(),
            "sasl_oauth_token_provider": settings.token_file and _TokenFile(settings.token_file),
        }
    # A client that fails to connect would leave its I/O thread running.
    with ExitStack() as on_failure:
        client = kind(
            bootstrap_servers=settings.bootstrap_servers.split(","),
            client_id="modstream",
            security_protocol=settings.security_protocol,
            ssl_context=tls,
            bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
            request_timeout_ms=REQUEST_SECONDS * 1000,
            reconnect_backoff_max_ms=1000,
            kafka_client=lambda **config: on_failure.enter_context(
                closing(NetworkClient(**config))
            ),
            **options,
        )
        on_failure.pop_all()
    return client


def open_consumer(settings: KafkaSettings, **options: Any) -> KafkaConsumer:
    """A consumer that commits nothing by itself, and never sees aborted records."""
    read_safely()
    read_promptly()
    return connect(
        KafkaConsumer,
        settings,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        allow_auto_create_topics=False,
        metrics_enabled=False,
        fetch_max_bytes=8 << 20,
        # One fetch runs per broker, so a wait on quiet partitions holds up the busy ones.
        fetch_max_wait_ms=50,
        **options,
    )


@contextmanager
def naming_refusals() -> Iterator[None]:
    """Turn the errors that waiting will not mend into ones that name the setting."""
    try:
        yield
    except errors.SaslAuthenticationFailedError:
        raise SettingsError("MODSTREAM_KAFKA__*: Kafka refused the login") from None
    except errors.UnsupportedSaslMechanismError:
        raise SettingsError("MODSTREAM_KAFKA__SASL_MECHANISM: Kafka does not offer it") from None
    except errors.InvalidSessionTimeoutError:
        raise SettingsError(
            "MODSTREAM_KAFKA__SESSION_TIMEOUT_SECONDS: outside the range that Kafka allows"
        ) from None
    except errors.AuthorizationError as error:
        raise SettingsError(f"Kafka denied access: {error}") from None


@contextmanager
def reporting_kafka_errors(settings: KafkaSettings) -> Iterator[None]:
    """For work that gives up when Kafka fails: one line for the user, not a traceback."""
    try:
        with naming_refusals():
            yield
    except errors.KafkaError as error:
        raise ModstreamError(
            f"MODSTREAM_KAFKA__BOOTSTRAP_SERVERS: no answer from {settings.bootstrap_servers} "
            f"over {settings.security_protocol} ({error})"
        ) from None


def _check_certificates(settings: KafkaSettings, tls: ssl.SSLContext) -> None:
    """kafka-python refuses a wrong certificate too, but reports only a timeout."""
    host, _, port = settings.bootstrap_servers.split(",")[0].rpartition(":")
    host = host.strip("[]")
    with suppress(OSError), socket.create_connection((host, int(port)), CONNECT_SECONDS) as plain:
        try:
            tls.wrap_socket(plain, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            raise SettingsError(
                f"MODSTREAM_KAFKA__CA_FILE: Kafka is not trusted: {error.verify_message}"
            ) from None
