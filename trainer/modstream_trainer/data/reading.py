"""Users' files as labelled rows, or as bare texts."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.files import FileOptions, Record, column_key, read_records
from modstream.files.decoding import decode_all
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream.text.folding import fold
from modstream_trainer.data.labels import HARMLESS, NO, YES

_CORRECTION_COLUMNS = {"correction", "correctedlabel", "更正", "人工标签", "复核结果"}
# In order of preference: a reviewer's correction stands above the label that it corrects.
_LABEL_COLUMNS = (
    _CORRECTION_COLUMNS,
    {"label", "labels", "标签"},
    {"class", "category", "target", "sensitive", "sentiment", "emotion", "star", "stars", "rating"}
    | {"类别", "分类", "标注", "是否敏感", "情感", "评分", "星级"},
)
_LIST_SEPARATORS = re.compile(r"[,;|，；、]")
_PROBLEMS_SHOWN = 3

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    text: str
    labels: tuple[str, ...]  # exactly one, unless the task is multi-label
    file: Path
    line: int
    fields: Mapping[str, Any]  # by `column_key`


def read_texts(paths: Iterable[Path], options: FileOptions) -> list[str]:
    """Distinct texts, whatever their labels."""
    records = (record for file in _files(paths) for record in _records(file, options))
    return list(dict.fromkeys("\n".join(record.texts) for record in records))


def read_rows(
    paths: Iterable[Path],
    options: FileOptions,
    columns: Sequence[str] = (),
    *,
    lists: bool = False,
) -> list[Row]:
    """Labels come from one column, from several yes-or-no columns, or from a text file's name.

    With `lists`, a cell may hold any number of labels, as in `insult, threat`.
    """
    rows: list[Row] = []
    for file in _files(paths):
        records = _records(file, options)
        names = columns or _label_columns(file, records)
        if missing := [name for name in names if all(r.get(name) is None for r in records)]:
            raise InputError(f"{file} has no column {missing[0]!r}, only {_columns(records)}")
        blanks = (lists or len(names) > 1) and all(_blank_means_harmless(n, records) for n in names)
        problems = []
        for record in records:
            try:
                labels = _labels(record, names, lists, blanks) if names else (file.stem,)
                rows.append(Row("\n".join(record.texts), labels, file, record.line, record.fields))
            except ValueError as error:
                problems.append(f"line {record.line}: {error}")
        _report_skipped(file, problems, len(records) - len(problems))
    return rows


def read_stop_words(path: Path) -> tuple[str, ...]:
    try:
        words = tuple(filter(None, map(str.strip, decode_all(path.read_bytes()))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if all(len(re.findall(r"\w+", word)) > 1 for word in words):
        raise InputError(f"{path}: put one stop word on each line")
    return words


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif files := sorted(p for p in path.iterdir() if p.is_file() and p.name[0] not in ".~"):
            yield from files
        else:
            raise InputError(f"{path} holds no files")


def _records(file: Path, options: FileOptions) -> list[Record]:
    records, problems = [], []
    for record in read_records(file, options):
        if isinstance(record, Failure):
            problems.append(record.error)
        elif len("\n".join(record.texts)) > MAX_TEXT_CHARACTERS:
            problems.append(f"line {record.line}: is over {MAX_TEXT_CHARACTERS:,} characters")
        elif "\n".join(record.texts).strip():
            records.append(record)
    _report_skipped(file, problems, len(records))
    return records


def _report_skipped(file: Path, problems: Sequence[str], kept: int) -> None:
    shown = "; ".join(problems[:_PROBLEMS_SHOWN])
    if not kept:
        raise InputError(f"{file} has no usable rows: {shown}" if problems else f"{file} is empty")
    if problems:
        logger.warning("%s: left out %d rows (%s)", file, len(problems), shown)


def _keys(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record.fields))


def _columns(records: Sequence[Record]) -> str:
    return ", ".join(_keys(records)[:20]) or "lines of text"


def _label_columns(file: Path, records: Sequence[Record]) -> list[str]:
    """The label's column, or none if the file holds nothing but texts."""
    keys = _keys(records)
    if len(keys) <= 1:
        return []
    found = next(
        filter(None, ([key for key in keys if key in tier] for tier in _LABEL_COLUMNS)), []
    )
    if len(found) != 1:
        among = " or ".join(found) or f"any of {_columns(records)}"
        raise InputError(f"{file}: the label could be in {among}; choose with --label-column")
    return found


def _blank_means_harmless(column: str, records: Sequence[Record]) -> bool:
    """Among corrections, or where other rows say `normal`, a blank is a row that nobody judged."""
    words = {column_key(label_name(record.get(column))) for record in records}
    return column_key(column) not in _CORRECTION_COLUMNS and not words & HARMLESS


def _labels(record: Record, columns: Sequence[str], lists: bool, blanks: bool) -> tuple[str, ...]:
    if len(columns) > 1:
        if not (blanks or any(label_name(record.get(column)) for column in columns)):
            raise ValueError("has no label")
        return tuple(column for column in columns if _is_ticked(record, column))
    value = record.get(columns[0])
    if isinstance(value, list) or (lists and isinstance(value, str) and (value or blanks)):
        parts = value if isinstance(value, list) else _LIST_SEPARATORS.split(value)
        return tuple(filter(None, map(label_name, parts)))
    if not (name := label_name(value)):
        raise ValueError("has no label")
    return (name,)


def _is_ticked(record: Record, column: str) -> bool:
    answer = fold(label_name(record.get(column)))
    if answer not in YES | NO | {"", "-"}:
        raise ValueError(f"{column} is neither 1 nor 0")
    return answer in YES


def label_name(value: object) -> str:
    """A cell as a name. Spreadsheets write the label 1 as 1, 1.0 or 1,00."""
    name = "" if value is None else str(value).strip()
    with suppress(ValueError):
        number = float(name.replace(",", "."))
        if math.isnan(number):
            return ""
        if number.is_integer():
            return str(int(number))
    return name
