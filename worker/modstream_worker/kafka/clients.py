"""Connecting to Kafka: addresses, TLS and logins, and errors that name the setting at fault."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from modstream.errors import ModstreamError
from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.kafka.compat.network_client import NetworkClient
from modstream_worker.settings import KafkaSettings, SettingsError, read_secret
from modstream_worker.tls import load_certificates

Client = TypeVar("Client")

CONNECT_SECONDS = 5
REQUEST_SECONDS = 10

_CONNECTION_OPTIONS = {
    "socket_connection_setup_timeout_ms": CONNECT_SECONDS * 1000,
    "socket_connection_setup_timeout_max_ms": REQUEST_SECONDS * 1000,
    # A coordinator is looked up again only if a retry, 100 ms later, finds it backing off.
    "reconnect_backoff_ms": 250,
    "reconnect_backoff_max_ms": 1000,
    # How soon a client learns of a dead broker, a new leader, or a grown or recreated topic.
    "metadata_max_age_ms": 1000,
}


class _TokenFile(AbstractTokenProvider):
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def token(self) -> str | None:
        return read_secret(None, self._settings.token_file)

    def extensions(self) -> dict[str, str]:
        return self._settings.oauth_extensions


def connect(
    kind: Callable[..., Client],
    settings: KafkaSettings,
    network: type[NetworkClient] = NetworkClient,
    **options: Any,
) -> Client:
    """Open a consumer, producer or admin client."""
    if settings.uses_sasl:
        options |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.read_password(),
            "sasl_oauth_token_provider": _TokenFile(settings),
        }
    # A client that fails to connect would leave its I/O thread running.
    with ExitStack() as on_failure:
        try:
            client = kind(
                bootstrap_servers=settings.bootstrap_servers.split(","),
                client_id="modstream",
                security_protocol=settings.security_protocol,
                ssl_context=load_certificates(settings, "KAFKA") if settings.uses_tls else None,
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                request_timeout_ms=REQUEST_SECONDS * 1000,
                kafka_client=lambda **config: on_failure.enter_context(
                    closing(network(**config | _CONNECTION_OPTIONS))
                ),
                **options,
            )
        except ssl.SSLCertVerificationError as error:
            raise SettingsError(
                f"MODSTREAM_KAFKA__CA_FILE: Kafka is not trusted: {error.verify_message}"
            ) from None
        on_failure.pop_all()
    return client


def open_consumer(settings: KafkaSettings, **options: Any) -> Consumer:
    """A consumer that commits nothing by itself, and never sees aborted records."""
    return connect(
        Consumer,
        settings,
        NetworkClient,
        enable_auto_commit=False,
        isolation_level="read_committed",
        allow_auto_create_topics=False,
        metrics_enabled=False,
        fetch_max_bytes=8 << 20,
        # One fetch runs per broker, so a wait on quiet partitions holds up the busy ones.
        fetch_max_wait_ms=50,
        **{"auto_offset_reset": "earliest"} | options,
    )


@contextmanager
def raising_settings_errors() -> Iterator[None]:
    """Turns errors that no retry can fix into a `SettingsError` that names the setting."""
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
        with raising_settings_errors():
            yield
    except errors.KafkaError as error:
        raise ModstreamError(
            f"MODSTREAM_KAFKA__BOOTSTRAP_SERVERS: no answer from {settings.bootstrap_servers} "
            f"over {settings.security_protocol} ({error})"
        ) from None
