"""Reads an input record's value as an item: a format gives a document, and paths find its parts."""

from collections.abc import Callable, Sequence
from importlib import import_module

from kafka.consumer.fetcher import ConsumerRecord
from msgspec.structs import replace

from modstream.failure import Cause, Failure
from modstream.item import Item, ItemError
from modstream_worker.decoders.debezium import Skip, read_change
from modstream_worker.decoders.plain import read_json, read_text
from modstream_worker.kafka.compat.record_limits import MALFORMED, MAX_VALUE_BYTES
from modstream_worker.settings import InputSettings, SettingsError
from modstream_worker.stream.records import position
from modstream_worker.telemetry.health import Dependency

__all__ = ["Decoder", "Skip"]

Format = Callable[[ConsumerRecord], object]  # raises `ItemError` for a value that it cannot read


class Decoder:
    """Thread-safe. It remembers schemas, so keep one for as long as the process lives.

    `keep` has the paths to copy into `kept`, and `registry` is told whether the registry answers.
    """

    def __init__(
        self, settings: InputSettings, keep: Sequence[str] = (), registry: Dependency | None = None
    ) -> None:
        self._format = _open_format(settings, registry or Dependency("registry"))
        self._is_text = settings.format == "text"
        self._is_change = settings.envelope == "debezium"
        self._fields = settings.fields(keep)

    def decode(self, record: ConsumerRecord) -> Item | Failure | Skip:
        """Raises `RegistryUnavailableError`, a `ScorerUnavailableError`; it may then be retried."""
        try:
            result = self._read(record)
        except ItemError as error:
            return Failure(error.cause, str(error), position(record))
        if isinstance(result, Skip) or result.id is not None:
            return result
        return replace(result, id=position(record))

    def _read(self, record: ConsumerRecord) -> Item | Failure | Skip:
        value = record.value
        if value is None:
            if self._is_change:
                return Skip.TOMBSTONE
            raise ItemError(Cause.TOMBSTONE, "the record has no value")
        if value is MALFORMED:
            raise ItemError(Cause.MALFORMED_BATCH, "the record's Kafka batch cannot be unpacked")
        if len(value) > MAX_VALUE_BYTES:
            error = "the record, its headers or its batch is too large"
            raise ItemError(Cause.VALUE_TOO_LARGE, error)
        document = self._format(record)
        if self._is_text:
            return Item.read(document)
        if self._is_change:
            return read_change(document, self._fields)
        return self._fields.read(document)


def _open_format(settings: InputSettings, health: Dependency) -> Format:
    if not settings.registry.url:
        return read_text if settings.format == "text" else read_json
    try:
        module = import_module(f"{__name__}.{settings.format.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"MODSTREAM_INPUT__FORMAT: {settings.format} needs {error.name}; "
            "install modstream with its registry extra"
        ) from None
    return module.Reader(settings.registry, health).read
