"""Reads an input record's value as an item."""

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Cause, Failure
from modstream.fields import Fields
from modstream.item import Item
from modstream.json_codec import from_json
from modstream_worker.kafka.compat.record_limits import MALFORMED, MAX_VALUE_BYTES
from modstream_worker.settings import InputSettings
from modstream_worker.stream.records import position

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Decoder:
    def __init__(self, settings: InputSettings) -> None:
        self._is_json = settings.format == "json"
        self._fields = Fields([settings.text_field], settings.id_field, settings.surface_field)

    def decode(self, record: ConsumerRecord) -> Item | Failure:
        value, place = record.value, position(record)
        if value is None:
            return Failure(Cause.TOMBSTONE, "the record has no value", place)
        if value is MALFORMED:
            error = "the record's Kafka batch cannot be unpacked"
            return Failure(Cause.MALFORMED_BATCH, error, place)
        if len(value) > MAX_VALUE_BYTES:
            return Failure(Cause.VALUE_TOO_LARGE, "the value or its batch is too large", place)
        try:
            content = value.removeprefix(_BYTE_ORDER_MARK).decode()
        except UnicodeDecodeError:
            return Failure(Cause.NOT_UTF8, "the value is not UTF-8", place)
        if not self._is_json:
            return Item(content, place)
        try:
            document = from_json(content)
        except ValueError as error:
            return Failure(Cause.NOT_JSON, str(error), place)
        return self._fields.read(document, place)
