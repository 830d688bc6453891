"""CSV and TSV. A stray quote spoils its own row and swallows no other."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import NamedTuple

from modstream.files.columns import text_candidates
from modstream.files.decoding import MAX_LINE_CHARACTERS, line_problem
from modstream.files.options import FileOptions
from modstream.files.tables import HEADER_SEARCH_ROWS, Row, is_surely_text

SEPARATORS = "\t,;|"  # what spreadsheets and databases all call CSV
_NO_SEPARATOR = "\udffe"  # for one column, whose commas are text; no decoder gives it

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Dialect(NamedTuple):
    separator: str
    padded: bool = False  # a space follows each separator

    def parse(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=True
        )


def header_dialect(line: str, options: FileOptions, separators: str = SEPARATORS) -> Dialect | None:
    """How to split the table, if this line is its header and has several columns."""
    for separator in separators:
        names = [name.strip().strip('"') for name in line.split(separator)]
        if len(names) > 1 and text_candidates(names, options):
            return Dialect(separator, padded=f"{separator} " in line)
    return None


def csv_rows(lines: Iterator[str], options: FileOptions) -> Iterator[Row]:
    lines, ahead = tee(lines)
    return _rows(lines, _dialect(islice(ahead, HEADER_SEARCH_ROWS), options))


def tsv_rows(lines: Iterator[str]) -> Iterator[Row]:
    return _rows(lines, Dialect("\t"))


def _dialect(lines: Iterator[str], options: FileOptions) -> Dialect:
    if options.headerless:
        return _commonest_dialect(list(lines))
    seen = []
    one_column = False
    for line in lines:
        seen.append(line)
        # Below a lone name, a Chinese comma is punctuation, and "点赞,评论" may be a comment.
        dialect = header_dialect(line, options, SEPARATORS + ("" if one_column else "，"))
        if dialect and (not one_column or dialect.separator in next(filter(str.strip, lines), "")):
            return dialect
        if names := text_candidates([line.strip().strip('"')], options):
            one_column = True
            if is_surely_text(names, options):
                break
    return Dialect(_NO_SEPARATOR) if one_column else _commonest_dialect(seen)


def _commonest_dialect(lines: list[str]) -> Dialect:
    """A separator that splits no more than half of the rows is punctuation."""

    def share_split(dialect: Dialect) -> float:
        split = [len(row.cells) > 1 for row in _rows(iter(lines), dialect) if row.filled]
        return sum(split) / max(len(split), 1)

    best = max(map(Dialect, SEPARATORS), key=share_split)
    return best if share_split(best) > 0.5 else Dialect(_NO_SEPARATOR)


def _rows(lines: Iterator[str], dialect: Dialect) -> Iterator[Row]:
    taken: list[str] = []  # the lines of the row being read

    def feed(*pushed_back: str) -> Iterator[str]:
        for line in chain(pushed_back, lines):
            taken.append(line)
            yield line

    reader = dialect.parse(feed())
    number = 1
    while True:
        taken.clear()
        try:
            cells = next(reader, None)
            if cells is None:
                return
            intact = len(taken) == 1 or not _are_whole_rows(taken, len(cells), dialect)
        except csv.Error:
            cells, intact = [], False
        if intact:
            yield Row(number, cells, line_problem("".join(taken)))
        else:
            # The quote that ended the run may be the start of a good row.
            reader = dialect.parse(feed(taken.pop()) if len(taken) > 1 else feed())
            for offset, line in enumerate(taken):
                yield _lone_row(number + offset, line, dialect)
        number += len(taken)


def _are_whole_rows(lines: list[str], width: int, dialect: Dialect) -> bool:
    """Most TSV is written without quoting, so a pair of quotes may lie in different rows."""
    return dialect.separator == "\t" and all(line.count("\t") == width - 1 for line in lines)


def _lone_row(number: int, line: str, dialect: Dialect) -> Row:
    problem = line_problem(line)
    try:
        cells = next(dialect.parse([line]))
    except csv.Error:
        cells = line.rstrip("\r\n").split(dialect.separator)
        if dialect.separator not in ("\t", _NO_SEPARATOR):
            problem = problem or 'has an unmatched quote; inside quotes, write " as ""'
    return Row(number, cells, problem)
