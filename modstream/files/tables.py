"""From rows of cells to records: finds the header below any title, and checks each row."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat, tee
from typing import NamedTuple

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.files.columns import (
    Columns,
    choose_text_columns,
    column_key,
    find_columns,
    text_candidates,
)
from modstream.files.options import FileOptions
from modstream.files.records import Record, bad_record

HEADER_SEARCH_ROWS = 30
_COUNT = re.compile(r"\d[\d.,]*[kKwW万]?")

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    problem: str | None = None

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def is_surely_text(names: list[str], options: FileOptions) -> bool:
    """True for chosen columns and for `text`. A name such as 评论 may be a title or a count."""
    return bool(options.text_columns) or list(map(column_key, names)) == ["text"]


def find_header(rows: Iterable[Row], options: FileOptions) -> Row | None:
    """The first row that names the text column, unless the rows above it look like data."""
    if options.headerless:
        return _numbered_header(rows, options)
    lone_name = None
    widest = 0
    after_gap = True
    for row in islice(rows, HEADER_SEARCH_ROWS):
        if names := text_candidates(row.cells, options):
            certain = is_surely_text(names, options)
            if row.filled > 1 and (row.filled > widest or after_gap or certain):
                return row
            if row.filled == 1 and certain:
                return row
            if row.filled == 1 and after_gap:
                lone_name = lone_name or row  # a header of one column, or a title such as 评论
        widest = max(widest, row.filled)
        after_gap = not row.filled
    return lone_name


def _numbered_header(rows: Iterable[Row], options: FileOptions) -> Row | None:
    first = _first_row(rows) or Row(0, [])
    numbers = [str(number) for number in range(1, len(first.cells) + 1)]
    return Row(first.line, numbers) if set(options.text_columns) <= set(numbers) else None


def _first_row(rows: Iterable[Row]) -> Row | None:
    return next((row for row in rows if row.filled or row.problem), None)


def table_records(
    rows: Iterator[Row], options: FileOptions, *, same_width: bool
) -> Iterator[Record | Failure]:
    """With `same_width`, a row that lacks a column, or has text beyond them, is a `Failure`."""
    header, body = _split(rows, options)
    if header is None:
        return
    names = [cell.strip() for cell in header.cells]
    columns = _columns(names, options, header.line)
    if not is_surely_text(columns.texts[-1:], options) and header.filled > 1:
        body, ahead = tee(body)
        if _holds_counts(ahead, names.index(columns.texts[-1])):
            raise InputError(
                f"line {header.line}: the column {column_key(columns.texts[-1])} holds numbers; "
                "name the text's column with --text-column"
            )
        del ahead  # or it would keep every row
    named = max(i for i, name in enumerate(names, 1) if name)
    repeated_header = header.cells if named > 1 and not options.headerless else None
    position, warned = 0, False
    for line, cells, problem in body:
        blank = not "".join(cells).strip() and (len(names) > 1 or len(cells) != 1)
        if not problem and (blank or cells == repeated_header):
            continue
        position += 1
        shifted = len(cells) < named or (len(cells) > len(names) and "".join(cells[named:]).strip())
        if same_width and shifted and not problem:
            problem = _wrong_width(line, cells, named)
        row = dict(zip(names, chain(cells, repeat("")), strict=False))
        record = _record(row, columns, position, line)
        if problem:
            yield bad_record(Cause.MALFORMED_ROW, problem, record.id, line)
            continue
        if not (warned or "".join(record.texts).strip()):
            warned = True  # it may be a row of totals, or the wrong column
            logger.warning("line %d is the first record with a blank text", line)
        yield record


def _columns(names: list[str], options: FileOptions, line: int) -> Columns:
    keys = list(map(column_key, names))
    columns = find_columns(names, choose_text_columns(names, options, line), options)
    for name in filter(None, [*columns.texts, columns.id, columns.surface, *columns.keep]):
        if name not in names:
            raise InputError(f"line {line}: there is no column {name!r}")
        if name in columns.texts and keys.count(column_key(name)) > 1:
            raise InputError(f"line {line}: two columns are called {name!r}; rename one")
    return columns


def _record(row: dict[str, str], columns: Columns, position: int, line: int) -> Record:
    row.pop("", None)
    texts, identifier, surface, keep = columns
    return Record(
        row[texts[0]] if len(texts) == 1 else {name: row[name] for name in texts},
        (identifier and row[identifier].strip()) or position,
        (surface and row[surface].strip()) or None,
        {name: row[name] for name in keep} or None,
        line=line,
        columns=row,
    )


def _holds_counts(rows: Iterable[Row], column: int) -> bool:
    """In an export of posts, `comments` or `评论` says how many each one has."""
    found = False
    for row in islice(rows, HEADER_SEARCH_ROWS):
        if column < len(row.cells) and (cell := row.cells[column].strip()):
            if not _COUNT.fullmatch(cell):
                return False
            found = True
    return found


def _wrong_width(line: int, cells: Sequence[str], width: int) -> str:
    last_line = line + sum(cell.count("\n") for cell in cells)
    cause = (
        f"its quotes run on to line {last_line}"
        if last_line > line
        else "a text with a separator or a line break needs quotes"
    )
    return f"expected {width} fields, found {len(cells)}; {cause}"


def _split(rows: Iterator[Row], options: FileOptions) -> tuple[Row | None, Iterator[Row]]:
    """The header, or None if there is nothing in the file, and the rows below it."""
    rows, ahead, again = tee(rows, 3)
    first = _first_row(again)
    if first is None:
        return None, rows
    header = find_header(ahead, options)
    if header is None:
        raise InputError(f"line {first.line}: {first.problem or _no_header(first, options)}")
    if options.headerless:
        return header, rows
    if header is not first:
        logger.warning("the header is on line %d; taking what is above as a title", header.line)
    while next(rows) is not header:
        pass
    return header, rows


def _no_header(first: Row, options: FileOptions) -> str:
    chosen = " and ".join(map(repr, options.text_columns))
    wanted = f"column {chosen}" if chosen else "text column"
    found = ", ".join(repr(cell[:20]) for cell in first.cells[:10])
    return (
        f"no {wanted} among {found}; give its name with --text-column, "
        "or its number if there is no header"
    )
