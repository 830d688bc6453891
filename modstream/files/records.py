"""An item from a file, with its place and its other columns."""

from collections.abc import Mapping
from typing import Any

from modstream.failure import Cause, Failure
from modstream.files.columns import column_key
from modstream.item import Item, Name

_DEEPEST_PATH = 8


class Record(Item, kw_only=True, gc=False):
    """Without an id column, its id is its position, counting from 1."""

    line: int  # where it starts in the file; in a JSON array or Parquet, its position
    columns: Mapping[str, Any]  # as written: strings from a table, any value from JSON

    def fields(self) -> dict[str, Any]:
        """Every value by `column_key`, nested ones under dotted paths."""
        return _flattened(self.columns, "", _DEEPEST_PATH)

    def get(self, name: str) -> Any:
        return self.fields().get(column_key(name))


def as_record(item: Item | Failure, line: int, columns: Mapping[str, Any]) -> Record | Failure:
    if isinstance(item, Failure):
        return bad_record(item.cause, item.error, item.id, line)
    return Record(item.text, item.id, item.surface, item.kept, line=line, columns=columns)


def bad_record(cause: Cause, problem: str, identifier: Name | None, line: int) -> Failure:
    return Failure(cause, f"line {line}: {problem}", identifier, line)


def _flattened(document: Mapping[str, Any], prefix: str, depth: int) -> dict[str, Any]:
    """Of `label` and `Label`, the exact name wins."""
    fields: dict[str, Any] = {}
    for name, value in document.items():
        key = column_key(name)
        path = prefix + key
        if key == name or path not in fields:
            fields[path] = value
        if depth and isinstance(value, dict):
            fields |= _flattened(value, f"{path}.", depth - 1)
    return fields
