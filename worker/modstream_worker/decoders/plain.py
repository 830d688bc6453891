"""The formats that need no schema: UTF-8 text, and JSON."""

from codecs import BOM_UTF8

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Cause
from modstream.item import ItemError
from modstream.json_codec import from_json


def read_text(record: ConsumerRecord) -> str:
    try:
        return record.value.removeprefix(BOM_UTF8).decode()
    except UnicodeDecodeError:
        raise ItemError(Cause.NOT_UTF8, "the value is not UTF-8") from None


def read_json(record: ConsumerRecord) -> object:
    try:
        return from_json(record.value.removeprefix(BOM_UTF8))
    except ValueError as error:
        problem = str(error)
    if record.value.startswith(b"\0\0"):
        problem = "it starts as Schema Registry's formats do; see MODSTREAM_INPUT__FORMAT"
    else:
        read_text(record)  # raises the more precise `NOT_UTF8`, if that is the cause
    raise ItemError(Cause.NOT_JSON, problem)
