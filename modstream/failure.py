"""The result for a record that could not be moderated."""

from enum import StrEnum

from msgspec import Struct


class Cause(StrEnum):
    """Stored in dead letters as their `reason`, so a value never changes."""

    TOMBSTONE = "tombstone"
    VALUE_TOO_LARGE = "value_too_large"
    MALFORMED_BATCH = "malformed_batch"
    MALFORMED_ROW = "malformed_row"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    UNKNOWN_SCHEMA = "unknown_schema"
    UNDECODABLE = "undecodable"
    NO_TEXT = "no_text"
    WRONG_TYPE = "wrong_type"
    TOO_LONG = "too_long"
    MODEL_FAILED = "model_failed"
    VERDICT_TOO_LARGE = "verdict_too_large"


class Failure(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """Has no label and no action, so that it cannot be mistaken for a pass."""

    cause: Cause
    error: str  # holds nothing that the sender wrote
    id: str | int | None = None
    line: int | None = None  # where the record starts, in a file
