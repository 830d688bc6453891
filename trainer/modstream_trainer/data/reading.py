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
from modstream.files.formulas import unescape_formula
from modstream.item import Item
from modstream.json_codec import from_json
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
_DOCCANO_SEPARATOR = re.compile(r"\b#\b")
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)")
_SPLITS = frozenset("train dev test val valid validation eval 训练集 验证集 测试集".split())
_PROBLEMS_SHOWN = 3

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    text: str  # several fields, such as a title and a body, each on a line
    labels: tuple[str, ...]  # exactly one, unless the task is multi-label
    file: Path
    line: int
    fields: Mapping[str, Any]  # by `column_key`
    item: Item | None = None  # with its fields apart, and its surface

    def as_item(self) -> Item:
        return self.item or Item(self.text)

    def get(self, column: str) -> Any:
        return self.fields.get(column_key(column))


def read_texts(paths: Iterable[Path], options: FileOptions) -> list[str]:
    """Distinct texts, whatever their labels."""
    rows = (row for file in _files(paths) for row in _unlabelled_rows(file, options))
    return list(dict.fromkeys(text for row in rows for text in row.as_item().texts if text.strip()))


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
    labelled: list[Row] = []
    for file in _files(paths):
        rows = _unlabelled_rows(file, options)
        names = columns or _label_columns(file, rows)
        if not (names or options.format):
            _check_named_for_class(file, rows)
        if missing := [name for name in names if all(row.get(name) is None for row in rows)]:
            raise InputError(f"{file} has no column {missing[0]!r}, only {_columns(rows)}")
        blanks = (lists or len(names) > 1) and all(_blank_means_harmless(n, rows) for n in names)
        problems = []
        for row in rows:
            try:
                labels = _labels(row, names, lists, blanks) if names else (file.stem,)
                labelled.append(row._replace(labels=labels))
            except ValueError as error:
                problems.append(f"line {row.line}: {error}")
        _report_skipped(file, problems, len(rows) - len(problems))
    return labelled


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


def _unlabelled_rows(file: Path, options: FileOptions) -> list[Row]:
    rows, problems = [], []
    for record in read_records(file, options):
        if isinstance(record, Failure):
            problems.append(record.error)
        elif record.characters > MAX_TEXT_CHARACTERS:
            problems.append(f"line {record.line}: is over {MAX_TEXT_CHARACTERS:,} characters")
        elif (row := _row(file, record)).text.strip():
            rows.append(row)
    _report_skipped(file, problems, len(rows))
    return rows


def _row(file: Path, record: Record) -> Row:
    text, fields = record.text, record.fields()
    if isinstance(text, str) and file.suffix.lower() == ".csv":
        text = unescape_formula(text)  # as the review console exports it
    if isinstance(text, str) and not fields and (labels := _FASTTEXT_LABEL.findall(text)):
        text = _FASTTEXT_LABEL.sub("", text).strip()
        fields = {"text": text, "label": labels}
    item = Item(text, surface=record.surface)
    return Row("\n".join(filter(None, item.texts)), (), file, record.line, fields, item)


def _check_named_for_class(file: Path, rows: Sequence[Row]) -> None:
    """Refuses to take a split's name, such as `train`, or a table's name for a class."""
    if fold(file.stem) in _SPLITS or 2 * sum("\t" in row.text for row in rows) > len(rows):
        raise InputError(
            f"{file} seems to be a table, not the texts of one class; for a text, a tab and a "
            "label on each line, give --format tsv --text-column 1 --label-column 2"
        )


def _report_skipped(file: Path, problems: Sequence[str], kept: int) -> None:
    shown = "; ".join(problems[:_PROBLEMS_SHOWN])
    if not kept:
        raise InputError(f"{file} has no usable rows: {shown}" if problems else f"{file} is empty")
    if problems:
        logger.warning("%s: left out %d rows (%s)", file, len(problems), shown)


def _keys(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.fields))


def _columns(rows: Sequence[Row]) -> str:
    return ", ".join(_keys(rows)[:20]) or "lines of text"


def _label_columns(file: Path, rows: Sequence[Row]) -> list[str]:
    """The label's column, or none if the file holds nothing but texts."""
    keys = _keys(rows)
    if len(keys) <= len(rows[0].as_item().texts):
        return []
    found = next(
        filter(None, ([key for key in keys if key in tier] for tier in _LABEL_COLUMNS)), []
    )
    if len(found) != 1:
        among = " or ".join(found) or f"any of {_columns(rows)}"
        raise InputError(f"{file}: the label could be in {among}; choose with --label-column")
    return found


def _blank_means_harmless(column: str, rows: Sequence[Row]) -> bool:
    """Among corrections, or where other rows say `normal`, a blank is a row that nobody judged."""
    words = {column_key(label_name(row.get(column))) for row in rows}
    return column_key(column) not in _CORRECTION_COLUMNS and not words & HARMLESS


def _labels(row: Row, columns: Sequence[str], lists: bool, blanks: bool) -> tuple[str, ...]:
    if len(columns) > 1:
        if not (blanks or any(label_name(row.get(column)) for column in columns)):
            raise ValueError("has no label")
        return tuple(column for column in columns if _is_ticked(row, column))
    value = _unpacked(row.get(columns[0]))
    if isinstance(value, list) or (lists and isinstance(value, str) and (value or blanks)):
        parts = value if isinstance(value, list) else _LIST_SEPARATORS.split(value)
        return tuple(filter(None, map(label_name, parts)))
    if not (name := label_name(value)):
        raise ValueError("has no label")
    return (name,)


def _unpacked(cell: object) -> object:
    """As a list, several labels that Label Studio has written as JSON, or doccano as `a#b`."""
    if isinstance(cell, str):
        if len(parts := _DOCCANO_SEPARATOR.split(cell)) > 1:
            return parts
        cell = cell.strip()
        with suppress(ValueError):
            cell = from_json(cell) if cell.startswith(("[", "{")) else cell
    return cell.get("choices", cell) if isinstance(cell, dict) else cell


def _is_ticked(row: Row, column: str) -> bool:
    answer = fold(label_name(row.get(column)))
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
