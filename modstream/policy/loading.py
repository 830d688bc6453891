"""Reads a policy file and its word lists. Every complaint names the file and the line."""

import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any, Literal

import msgspec

from modstream.errors import InputError, ModstreamError
from modstream.files.decoding import decode_all
from modstream.policy.policy import Policy
from modstream.policy.spellings import SYMBOLS
from modstream.policy.thresholds import Thresholds
from modstream.policy.words import KINDS, Kind, WordList
from modstream.scoring import ModelInfo

Key = tuple[str | int, ...]  # a place in the document, such as ("surfaces", "nickname")
Table = dict[str, Any]

_CATEGORY: Table = {"review_at": float, "block_at": float}
_SURFACE: Table = _CATEGORY | {"categories": dict[str, Table]}
_TOP: Table = (
    _SURFACE
    | dict.fromkeys(KINDS, list[str])
    | {"surfaces": dict[str, Table], "lists": list[Table], "version": Literal[1]}
)
_LIST: Table = {
    "name": str,
    "category": str,
    "kind": Kind,
    "terms": list[str],
    "file": str,
    "encoding": str,
    "sound": bool,
    "surfaces": list[str],
}
_EXPECTED = {
    "kind": f"must be one of {', '.join(KINDS)}",
    "lists": "each list starts with [[lists]]",
    "version": "this release reads version 1",
}


class PolicyError(ModstreamError):
    """A policy file cannot be used."""


def load_policy(
    path: Path, model: ModelInfo | None = None, read: Callable[[Path], bytes] = Path.read_bytes
) -> Policy:
    """With `model`, also refuses thresholds for a category that the model does not flag."""
    try:
        source = "".join(decode_all(read(path)))
    except (OSError, InputError) as error:
        raise PolicyError(f"{path}: {getattr(error, 'strerror', error)}") from None
    try:
        return _Loader(path, source, model, read).policy()
    except tomllib.TOMLDecodeError as error:
        last_line = f"line {len(source.splitlines())}, the end"
        raise PolicyError(f"{path}: {str(error).replace('end of document', last_line)}") from None


class _Loader:
    def __init__(
        self, path: Path, source: str, model: ModelInfo | None, read: Callable[[Path], bytes]
    ) -> None:
        self._path, self._source, self._model, self._read = path, source, model, read

    def policy(self) -> Policy:
        top = tomllib.loads(self._source)
        thresholds = self._thresholds((), top, _TOP)
        surfaces = {
            name: self._thresholds(("surfaces", name), table, _SURFACE)
            for name, table in top.get("surfaces", {}).items()
        }
        lists = [WordList(kind, self._terms((kind,), top.get(kind, []))) for kind in KINDS]
        lists += [self._list(("lists", i), table) for i, table in enumerate(top.get("lists", []))]
        return Policy(thresholds, surfaces, lists)

    def _thresholds(self, key: Key, table: Table, schema: Table) -> Thresholds:
        self._check(key, table, schema)
        limits = {name: float(table[name]) for name in _CATEGORY if name in table}
        for name, limit in limits.items():
            if not (0 < limit <= 1 or limit == inf):
                raise self._error((*key, name), "must be above 0 and at most 1, or inf for never")
        if limits.get("review_at", 0) > limits.get("block_at", inf):
            raise self._error((*key, "review_at"), "must not be above block_at")
        categories = {}
        for name, category in table.get("categories", {}).items():
            place = (*key, "categories", name)
            if self._model and name not in self._model.sensitive:
                flagged = ", ".join(self._model.sensitive) or "nothing"
                raise self._error(place, f"no such category; the model flags {flagged}")
            categories[name] = self._thresholds(place, category, _CATEGORY)
        return Thresholds(limits.get("review_at"), limits.get("block_at"), categories)

    def _list(self, key: Key, table: Table) -> WordList:
        self._check(key, table, _LIST)
        if "kind" not in table or not table.keys() & {"terms", "file"}:
            first = (*key, next(iter(table))) if table else key[:1]
            raise self._error(first, "a list needs `kind`, and `terms` or `file`")
        terms = self._terms((*key, "terms"), table.get("terms", []))
        if "file" in table:
            terms += self._file_terms((*key, "file"), table["file"], table.get("encoding"))
        options = table.keys() & {"sound", "surfaces", "name", "category"}
        return WordList(table["kind"], terms, **{name: table[name] for name in options})

    def _terms(self, key: Key, terms: list[str]) -> list[str]:
        for number, term in enumerate(terms, 1):
            if not term.translate(SYMBOLS):
                raise self._error(key, f"term {number} is blank")
        return [term.strip() for term in terms]

    def _file_terms(self, key: Key, name: str, encoding: str | None) -> list[str]:
        try:
            content = self._read(self._path.parent / name)
            lines = [line.strip() for line in decode_all(content, encoding)]
        except (OSError, ValueError, InputError) as error:
            raise self._error(key, f"{name}: {getattr(error, 'strerror', error)}") from None
        return [line for line in lines if line[:2] not in ("#", "# ") and line.translate(SYMBOLS)]

    def _check(self, key: Key, table: Table, schema: Mapping[str, Any]) -> None:
        for name, value in table.items():
            if name not in schema:
                raise self._error((*key, name), f"unknown here; expected {', '.join(schema)}")
            try:
                msgspec.convert(value, schema[name])
            except msgspec.ValidationError as error:
                expected = _EXPECTED.get(name, str(error))
                raise self._error((*key, name), expected) from None

    def _error(self, key: Key, problem: str) -> PolicyError:
        name = ".".join(part for part in key if isinstance(part, str))
        line = _line_of(self._source, key)
        return PolicyError(f"{self._path}: {f'line {line}: ' if line else ''}{name}: {problem}")


def _line_of(source: str, key: Key) -> int | None:
    """tomllib keeps no positions, so find the spelling whose renaming makes the key appear anew."""
    *parents, name = key
    for found in re.finditer(re.escape(str(name)) + r"""(?=["']?\s*[=.\]])""", source):
        renamed = f"{source[: found.end()]}_renamed{source[found.end() :]}"
        with suppress(LookupError, tomllib.TOMLDecodeError):
            table: Any = tomllib.loads(renamed)
            for parent in parents:
                table = table[parent]
            if f"{name}_renamed" in table:
                return source.count("\n", 0, found.start()) + 1
    return None
