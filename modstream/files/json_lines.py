"""JSON Lines: one object a line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.files.decoding import line_problem
from modstream.files.options import FileOptions
from modstream.files.records import (
    Record,
    bad_record,
    column_key,
    record_id,
    text_columns,
    the_text_column,
    to_record,
)
from modstream.json_codec import from_json

DOCUMENT_START = re.compile(r'\s*(?:\[\s*\{\s*(?:"|$)|[\[{]\s*$)')
_DEEPEST_PATH = 8
_LONGEST_PREFIX = 200  # each nested field repeats it, so a long one would cost its square


def json_records(lines: Iterable[str], options: FileOptions) -> Iterator[Record | Failure]:
    text_column = options.text_column and column_key(options.text_column)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for position, (number, line) in enumerate(filled, 1):
        if position == 1 and DOCUMENT_START.match(line):
            raise InputError("this is one JSON document; JSON Lines has one object on each line")
        try:
            fields = _parse(line)
        except ValueError as error:
            yield bad_record(Cause.NOT_JSON, str(error), position, number)
            continue
        identifier = record_id(fields, position, options)
        if not text_column and (candidates := text_columns(fields, options)):
            text_column = the_text_column(candidates, number)
        if text_column:
            yield to_record(fields, text_column, identifier, number)
        else:
            yield bad_record(
                Cause.NO_TEXT, "has no text field; name it with --text-column", identifier, number
            )


def _parse(line: str) -> dict[str, Any]:
    if problem := line_problem(line):
        raise ValueError(problem)
    document = from_json(line)
    if not isinstance(document, dict):
        raise ValueError("not a JSON object")
    return _flatten(document, "", _DEEPEST_PATH)


def _flatten(document: Mapping[str, Any], prefix: str, depth: int) -> dict[str, Any]:
    """Adds nested values under dotted paths. Of `text` and `Text`, the exact name wins."""
    fields: dict[str, Any] = {}
    for name, value in document.items():
        key = column_key(name)
        path = prefix + key
        if key == name or path not in fields:
            fields[path] = value
        if depth and isinstance(value, dict) and len(path) <= _LONGEST_PREFIX:
            fields |= _flatten(value, f"{path}.", depth - 1)
    return fields
