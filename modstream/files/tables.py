"""From rows of cells to records: finds the header below any title, and checks each row."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import NamedTuple

from modstream.errors import InputError
from modstream.failure import Cause, Failure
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

HEADER_SEARCH_ROWS = 30
_LONGEST_NAME = 100
_COUNT = re.compile(r"\d[\d.,]*[kKwW万]?")

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    problem: str | None = None

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def column_keys(cells: Iterable[str]) -> list[str]:
    return [column_key(cell[:_LONGEST_NAME]) for cell in cells]


def has_no_header(options: FileOptions) -> bool:
    return (options.text_column or "").isdecimal()


def names_the_text(names: list[str], options: FileOptions) -> bool:
    """Other names, such as 评论, may also be a title, a text or a count."""
    return bool(options.text_column) or names == ["text"]


def find_header(rows: Iterable[Row], options: FileOptions) -> Row | None:
    """The first row that names the text column, unless the rows above it look like data."""
    if has_no_header(options):
        return _numbered_header(rows, options)
    lone_name = None
    widest = 0
    after_gap = True
    for row in islice(rows, HEADER_SEARCH_ROWS):
        if names := text_columns(column_keys(row.cells), options):
            certain = names_the_text(names, options)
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
    return Row(first.line, numbers) if options.text_column in numbers else None


def _first_row(rows: Iterable[Row]) -> Row | None:
    return next((row for row in rows if row.filled or row.problem), None)


def table_records(
    rows: Iterator[Row], options: FileOptions, *, even: bool
) -> Iterator[Record | Failure]:
    """With `even`, a row of another width than the header's has lost its place, and is bad."""
    header, body = _split(rows, options)
    if header is None:
        return
    keys = column_keys(header.cells)
    text_column = the_text_column(text_columns(keys, options), header.line)
    if options.id_column and column_key(options.id_column) not in keys:
        raise InputError(f"line {header.line}: there is no column {options.id_column!r}")
    if not names_the_text([text_column], options) and header.filled > 1:
        body, ahead = tee(body)
        if _holds_counts(ahead, keys.index(text_column)):
            raise InputError(
                f"line {header.line}: the column {text_column} holds numbers; "
                "name the text's column with --text-column"
            )
        del ahead  # or it would keep every row
    named = max(i for i, key in enumerate(keys, 1) if key)
    repeated_header = header.cells if named > 1 and not has_no_header(options) else None
    position, warned = 0, False
    for line, cells, problem in body:
        blank = not "".join(cells).strip() and (len(keys) > 1 or len(cells) != 1)
        if not problem and (blank or cells == repeated_header):
            continue
        position += 1
        fields = {
            key: cell if key == text_column else cell.strip()
            for key, cell in zip(keys, chain(cells, [""] * named), strict=False)
            if key
        }
        shifted = len(cells) < named or (len(cells) > len(keys) and "".join(cells[named:]).strip())
        if even and shifted and not problem:
            problem = _wrong_width(line, cells, named)
        identifier = record_id(fields, position, options)
        if problem:
            yield bad_record(Cause.MALFORMED_ROW, problem, identifier, line)
            continue
        if not (warned or fields[text_column].strip()):
            warned = True  # it may be a row of totals, or the wrong column
            logger.warning("line %d is the first record with a blank text", line)
        yield to_record(fields, text_column, identifier, line)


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
    if has_no_header(options):
        return header, rows
    if header is not first:
        logger.warning("the header is on line %d; taking what is above as a title", header.line)
    while next(rows) is not header:
        pass
    return header, rows


def _no_header(first: Row, options: FileOptions) -> str:
    wanted = f"column {options.text_column!r}" if options.text_column else "text column"
    found = ", ".join(repr(cell[:20]) for cell in first.cells[:10])
    return (
        f"no {wanted} among {found}; give its name with --text-column, "
        "or its number if there is no header"
    )
