"""Reading an input record: the text to moderate, or the reason why there is none."""

import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import numpy as np
from kafka.consumer.fetcher import ConsumerRecord
from msgspec import Struct
from numpy.typing import NDArray

from modstream.json_codec import from_json
from modstream_worker.kafka.compat.record_limits import MALFORMED, MAX_VALUE_BYTES
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import InputSettings

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Reason(StrEnum):
    TOMBSTONE = "tombstone"
    VALUE_TOO_LARGE = "value_too_large"
    MALFORMED_BATCH = "malformed_batch"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    NO_TEXT = "no_text"
    WRONG_TYPE = "wrong_type"
    TOO_LONG = "too_long"
    MODEL_FAILED = "model_failed"
    VERDICT_TOO_LARGE = "verdict_too_large"


class Request(Struct, gc=False):
    id: str | int
    text: str
    surface: str | None = None


class Rejection(Struct, frozen=True):
    reason: Reason
    detail: str  # holds nothing that the sender wrote


def position(record: ConsumerRecord) -> str:
    """Stands in for a missing id, and is the same whenever the record is read."""
    return f"{record.topic}:{record.partition}:{record.offset}"


def key_for(record: ConsumerRecord, topic: Topic) -> bytes | None:
    """The record's key. A compacted topic refuses records without one."""
    return position(record).encode() if record.key is None and topic.needs_keys else record.key


def ages(records: Sequence[ConsumerRecord]) -> NDArray[np.float64]:
    """Seconds since each record's timestamp; 0 if it has none, or one in the future."""
    seconds = np.array([record.timestamp for record in records]) / 1000
    return np.where(seconds < 0, 0, np.maximum(time.time() - seconds, 0))


class Decoder:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._is_json = settings.format == "json"
        self._text_path = settings.text_field.split(".")
        self._id_path = settings.id_field.split(".")
        self._surface_path = settings.surface_field.split(".")

    def decode(self, record: ConsumerRecord) -> Request | Rejection:
        value = record.value
        if value is None:
            return Rejection(Reason.TOMBSTONE, "the record has no value")
        if value is MALFORMED:
            return Rejection(Reason.MALFORMED_BATCH, "the record's Kafka batch cannot be unpacked")
        if len(value) > MAX_VALUE_BYTES:
            return Rejection(Reason.VALUE_TOO_LARGE, "the value or its batch is too large")
        try:
            content = value.removeprefix(_BYTE_ORDER_MARK).decode()
        except UnicodeDecodeError:
            return Rejection(Reason.NOT_UTF8, "the value is not UTF-8")
        if not self._is_json:
            return Request(position(record), content)
        try:
            document = from_json(content)
        except ValueError as error:
            return Rejection(Reason.NOT_JSON, str(error))
        return self._read_fields(document, record)

    def _read_fields(self, document: object, record: ConsumerRecord) -> Request | Rejection:
        if type(document) is not dict:
            return _wrong_type("the value", "a JSON object")
        text = _follow(document, self._text_path)
        if text is None:
            return Rejection(Reason.NO_TEXT, f"{self._settings.text_field} is missing or null")
        if type(text) is not str:
            return _wrong_type(self._settings.text_field, "a string")
        identifier = _follow(document, self._id_path)
        if identifier is None:
            identifier = position(record)
        elif type(identifier) not in (str, int):
            return _wrong_type(self._settings.id_field, "a string or an integer")
        surface = _follow(document, self._surface_path)
        if surface is not None and type(surface) is not str:
            return _wrong_type(self._settings.surface_field, "a string")
        return Request(identifier, text, surface)


def _follow(value: Any, path: list[str]) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


def _wrong_type(name: str, expected: str) -> Rejection:
    return Rejection(Reason.WRONG_TYPE, f"{name} is not {expected}")
