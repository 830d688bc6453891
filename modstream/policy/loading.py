"""Reads a policy file and its word lists. Every error names the file and the line."""

import logging
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from modstream.errors import InputError, ModstreamError
from modstream.files.decoding import decode_all
from modstream.policy.policy import Policy
from modstream.policy.rules import DETECTORS, Detector, Rule
from modstream.policy.terms import read_terms, term_problem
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
    | {"surfaces": dict[str, Table], "version": Literal[1]}
    | {"lists": list[Table], "rules": list[Table]}
)
_Name = Annotated[str, msgspec.Meta(min_length=1)]
_CHECK: Table = {"name": _Name, "category": _Name, "kind": Kind, "surfaces": list[str]}
_LIST = _CHECK | {"terms": list[str], "file": str, "encoding": str, "sound": bool, "literal": bool}
_Group = Annotated[list[str], msgspec.Meta(min_length=1)]
# Each kind of rule, by the key that makes it one, with the keys that it takes.
_RULES: dict[str, Table] = {
    "detect": {
        "detect": Annotated[list[Detector], msgspec.Meta(min_length=1)],
        "allowed_domains": list[str],
    },
    "pattern": {"pattern": str},
    "all": {
        "all": Annotated[list[_Group], msgspec.Meta(min_length=2)],
        "within": Annotated[int, msgspec.Meta(ge=0)],
        "sound": bool,
    },
}
_EXPECTED = {
    "kind": f"must be one of {', '.join(KINDS)}",
    "lists": "each list starts with [[lists]]",
    "rules": "each rule starts with [[rules]]",
    "detect": f"must list some of {', '.join(DETECTORS)}",
    "all": 'must be two or more groups of terms, such as [["兼职", "副业"], ["日结"]]',
    "version": "this release reads version 1",
}

logger = logging.getLogger(__name__)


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
        lists = [self._short_list(kind, top[kind]) for kind in KINDS if kind in top]
        lists += [self._list(("lists", i), table) for i, table in enumerate(top.get("lists", []))]
        rules = [self._rule(("rules", i), table) for i, table in enumerate(top.get("rules", []))]
        try:
            return Policy(thresholds, surfaces, lists, rules)
        except ValueError as error:
            raise PolicyError(f"{self._path}: {error}") from None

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

    def _short_list(self, kind: Kind, terms: list[str]) -> WordList:
        return self._logged(WordList(kind, self._terms((kind,), terms)), kind)

    def _list(self, key: Key, table: Table) -> WordList:
        self._check(key, table, _LIST)
        if "kind" not in table or not table.keys() & {"terms", "file"}:
            raise self._table_error(key, table, "a list needs `kind`, and `terms` or `file`")
        terms = self._terms((*key, "terms"), table.get("terms", []), table.get("literal", False))
        if "file" in table:
            terms += self._file_terms((*key, "file"), table)
        options = {name: table[name] for name in table.keys() - {"terms", "file", "encoding"}}
        words = WordList(terms=list(dict.fromkeys(terms)), **options)
        if "file" in table and not terms:
            logger.warning("%s has no terms", table["file"])
        return self._logged(words, words.name or table.get("file") or words.kind)

    def _logged(self, words: WordList, name: str) -> WordList:
        logger.info("list %s: %s terms to %s", name, f"{len(words.terms):,}", words.kind)
        return words

    def _terms(self, key: Key, terms: list[str], literal: bool = False) -> list[str]:
        for number, term in enumerate(terms, 1):
            if problem := term_problem(term.strip(), literal):
                raise self._error(key, f"term {number} {problem}")
        return list(dict.fromkeys(term.strip() for term in terms))

    def _file_terms(self, key: Key, table: Table) -> list[str]:
        name = table["file"]
        try:
            lines = decode_all(self._read(self._path.parent / name), table.get("encoding"))
            return read_terms(lines, name, table.get("literal", False))
        except (OSError, ValueError, InputError) as error:
            raise self._error(key, f"{name}: {getattr(error, 'strerror', error)}") from None

    def _rule(self, key: Key, table: Table) -> Rule:
        kinds = [name for name in _RULES if name in table]
        if len(kinds) != 1 or not table.keys() >= {"name", "kind"}:
            needs = "a rule needs `name`, `kind`, and one of `detect`, `pattern` and `all`"
            raise self._table_error(key, table, needs)
        self._check(key, table, _CHECK | _RULES[kinds[0]])
        if "all" in table:
            table["all"] = [self._terms((*key, "all"), group) for group in table["all"]]
        if "pattern" in table:
            self._check_pattern((*key, "pattern"), table["pattern"])
        if "allowed_domains" in table:
            table["allowed_domains"] = self._domains((*key, "allowed_domains"), table)
        return Rule(**table)

    def _check_pattern(self, key: Key, pattern: str) -> None:
        from modstream.policy.patterns import compile_pattern

        try:
            compile_pattern(pattern)
        except ValueError as error:
            raise self._error(key, str(error)) from None

    def _domains(self, key: Key, table: Table) -> list[str]:
        from modstream.policy.detectors.addresses import is_domain

        if "url" not in table["detect"]:
            raise self._error(key, "applies to links, so `detect` must have url")
        domains = [domain.lower() for domain in table["allowed_domains"]]
        for domain in domains:
            if not is_domain(domain):
                raise self._error(key, f"{domain} is not a bare domain, such as example.com")
        return domains

    def _table_error(self, key: Key, table: Table, problem: str) -> PolicyError:
        return self._error((*key, next(iter(table))) if table else key[:1], problem)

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
    """tomllib keeps no positions, so rename each occurrence of the name until this key changes."""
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
