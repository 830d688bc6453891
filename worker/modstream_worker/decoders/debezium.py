"""Debezium's change events: finds the row, and tells whether it needs a verdict."""

from enum import StrEnum
from typing import Any

from modstream.failure import Cause, Failure
from modstream.fields import Fields
from modstream.item import Item, ItemError
from modstream.json_codec import from_json

# Sent in place of a long value that an update left alone, when the database's log omits it.
_UNAVAILABLE = "__debezium_unavailable_value"


class Skip(StrEnum):
    """Why a record needs neither a verdict nor a dead letter."""

    DELETE = "delete"
    TOMBSTONE = "tombstone"
    UNCHANGED = "unchanged"
    NO_ROW = "no_row"


def read_change(document: Any, fields: Fields) -> Item | Failure | Skip:
    """Raises `ItemError`."""
    if isinstance(document, dict) and document.keys() == {"schema", "payload"}:
        document = document["payload"]  # Kafka Connect's JSON, with schemas enabled
    match document:
        case {"op": "c" | "r", "after": after}:  # an insert, or a snapshot's read
            return _read_row(after, fields)
        case {"op": "u", "after": after}:
            return _read_update(document.get("before"), after, fields)
        case {"op": "d"}:
            return Skip.DELETE
        case {"op": "t" | "m"}:  # a truncation, or a logical message
            return Skip.NO_ROW
    raise ItemError(Cause.WRONG_TYPE, "the record is not a Debezium change event")


def _read_update(before: object, after: object, fields: Fields) -> Item | Failure | Skip:
    new = _read_row(after, fields)
    if before is not None and _judged_alike(_read_row(before, fields), new):
        return Skip.UNCHANGED
    if isinstance(new, Item) and _UNAVAILABLE in new.texts:
        if set(new.texts) == {_UNAVAILABLE}:
            return Skip.UNCHANGED
        # A verdict on the other texts alone could lift a block that this one caused.
        error = "the event leaves out a long text; give the table REPLICA IDENTITY FULL"
        return Failure(Cause.NO_TEXT, error, new.id)
    return new


def _read_row(row: object, fields: Fields) -> Item | Failure:
    if isinstance(row, str):  # the MongoDB connector sends each document as JSON text
        try:
            row = from_json(row)
        except ValueError as error:
            raise ItemError(Cause.NOT_JSON, str(error)) from None
    return fields.read(row)


def _judged_alike(old: Item | Failure, new: Item | Failure) -> bool:
    if isinstance(old, Item) and isinstance(new, Item):
        return (old.text, old.surface) == (new.text, new.surface)
    return all(isinstance(row, Failure) and row.cause == Cause.NO_TEXT for row in (old, new))
