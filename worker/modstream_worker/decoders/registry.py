"""What the three Schema Registry formats share: the client, and bad records versus outages."""

import ssl
from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext
from kafka.consumer.fetcher import ConsumerRecord

from modstream.errors import ScorerUnavailableError
from modstream.failure import Cause
from modstream.item import ItemError
from modstream_worker.settings import SettingsError
from modstream_worker.settings.records import RegistrySettings
from modstream_worker.telemetry.health import Dependency
from modstream_worker.tls import certificate_error, load_certificates

# The library's default asks the registry about each topic, which only recent ones can answer.
DESERIALIZER_OPTIONS = {"subject.name.strategy": topic_subject_name_strategy}

_NOT_FOUND_CODES = (40401, 40402, 40403)  # subject, version, schema; any other 404 is a wrong URL
_SECTION = "INPUT__REGISTRY"


class RegistryUnavailableError(ScorerUnavailableError):
    """The registry cannot supply a schema now. No record is at fault."""


class RegistryReader(ABC):
    """Reads one format. Raises `SettingsError` if the registry refuses us or is not trusted."""

    def __init__(self, settings: RegistrySettings, health: Dependency) -> None:
        self._health = health
        self._client = SchemaRegistryClient(_client_options(settings))
        # Every request passes here, and nothing that the client has cached does.
        transport: Any = self._client._rest_client
        self._get, transport.get = transport.get, self._request
        self._check()

    def read(self, record: ConsumerRecord) -> object:
        """Raises `ItemError` if the record is at fault, or else `RegistryUnavailableError`."""
        context = SerializationContext(record.topic, MessageField.VALUE, record.headers)
        try:
            return self._deserialize(record.value, context)
        except (ItemError, RegistryUnavailableError):
            raise
        except Exception as error:  # the parsers' errors share no base class, and quote the value
            kind = type(error).__name__
            problem = f"the value is not in the format, or breaks its schema ({kind})"
            raise ItemError(Cause.UNDECODABLE, problem) from None

    @abstractmethod
    def _deserialize(self, value: bytes, context: SerializationContext) -> object:
        """The value as dictionaries, lists and scalars."""

    def _request(self, *arguments: Any, **options: Any) -> Any:
        """Wraps each GET for a schema, to tell an unknown schema from an outage."""
        try:
            answer = self._get(*arguments, **options)
            if "schema" not in answer:
                raise ValueError("the answer holds no schema")
        except Exception as error:
            if isinstance(error, SchemaRegistryError) and error.error_code in _NOT_FOUND_CODES:
                self._health.succeeded()
                raise ItemError(Cause.UNKNOWN_SCHEMA, "the registry lacks its schema") from None
            self._health.failed(reason := _outage(error))
            raise RegistryUnavailableError(f"Schema Registry is unavailable: {reason}") from None
        self._health.succeeded()
        return answer

    def _check(self) -> None:
        try:
            self._get("schemas/types")
        except Exception as error:
            if getattr(error, "http_status_code", None) == HTTPStatus.UNAUTHORIZED:
                refusal = f"MODSTREAM_{_SECTION}__PASSWORD: the registry refused the login"
                raise SettingsError(refusal) from None
            if reason := certificate_error(error):
                refusal = f"MODSTREAM_{_SECTION}__CA_FILE: the registry is not trusted: {reason}"
                raise SettingsError(refusal) from None
            self._health.failed(_outage(error))
        else:
            self._health.succeeded()


def _outage(error: Exception) -> str:
    """An answer's body stays out of it: a proxy's error page may repeat the login."""
    if isinstance(error, SchemaRegistryError):
        return f"HTTP status {error.http_status_code}"
    return f"{type(error).__name__}: {error}"


def _client_options(settings: RegistrySettings) -> dict[str, object]:
    # The stream retries, and can be stopped meanwhile.
    options: dict[str, object] = {
        "url": settings.url,
        "timeout": settings.timeout_seconds,
        "max.retries": 0,
    }
    if settings.username:
        options["basic.auth.user.info"] = f"{settings.username}:{settings.read_password()}"
    if settings.uses_tls:
        load_certificates(settings, _SECTION)  # the client would end in a traceback
        files = {
            "ssl.ca.location": settings.ca_file or ssl.get_default_verify_paths().cafile,
            "ssl.certificate.location": settings.cert_file,
            "ssl.key.location": settings.key_file,
        }
        options |= {name: str(file) for name, file in files.items() if file}
    return options
