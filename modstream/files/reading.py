"""Opens a file and hands it to the reader for its format."""

import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from pathlib import Path

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.files.decoding import SAMPLE_BYTES, decode_lines, line_problem
from modstream.files.delimited import delimited_rows, header_dialect
from modstream.files.json_lines import DOCUMENT_START, json_records
from modstream.files.options import FileOptions, Format
from modstream.files.records import Record, bad_record
from modstream.files.tables import table_records

_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
_ZIP = b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it, or pipe it through zcat",
    b"%PDF-": "a PDF; save its texts as text, CSV, TSV, JSON Lines or xlsx",
    b"{\\rtf1": "rich text (RTF); save it as plain text",
    b"PAR1\x15": "Parquet; save it as CSV or JSON Lines",
}
_JSON_START = re.compile(r'\s*\[?\s*\{\s*"')

logger = logging.getLogger(__name__)


def read_records(
    path: Path | None, options: FileOptions | None = None
) -> Iterator[Record | Failure]:
    """Stream a file, or standard input if `path` is None or `-`.

    A record that cannot be read comes as a `Failure`, in its place. Raises `InputError` when
    the file as a whole cannot be read, or could be read in several ways.
    """
    file = None if path == Path("-") else path
    name = file or "standard input"
    try:
        with io.FileIO(file or sys.stdin.fileno(), closefd=bool(file)) as raw:
            stream: io.BufferedReader = io.BufferedReader(raw, SAMPLE_BYTES)
            yield from _records(stream, file.suffix if file else "", options or FileOptions())
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def _records(
    stream: io.BufferedReader, suffix: str, options: FileOptions
) -> Iterator[Record | Failure]:
    start = stream.peek(SAMPLE_BYTES)
    for signature, what in _UNREADABLE.items():
        if start.startswith(signature):
            raise InputError(f"this file is {what}")
    if start.startswith(_ZIP) or (options.format or suffix.lower()) in ("xlsx", ".xlsx"):
        from modstream.files.workbooks import workbook_rows  # slow to import

        return table_records(workbook_rows(stream.read(), options), options, even=False)
    lines, ahead = tee(decode_lines(stream, options.encoding))
    named = options.format or _SUFFIXES.get(suffix.lower())
    match named or _format_of(ahead, start.count(b"\n"), options):
        case "jsonl":
            return json_records(lines, options)
        case "csv" | "tsv":
            return table_records(delimited_rows(lines, options), options, even=True)
        case _:
            return _text_records(lines)


def _format_of(lines: Iterator[str], arrived: int, options: FileOptions) -> Format:
    """Looks only at the lines that have `arrived`, since a pipe's writer may await an answer."""
    first = next(lines, "")
    rest = list(islice(lines, max(arrived - 1, 0)))
    are_json = [bool(_JSON_START.match(line)) for line in rest if line.strip()]
    if _JSON_START.match(first) or DOCUMENT_START.match(first) or 2 * sum(are_json) > len(are_json):
        return "jsonl"
    if options.text_column:
        return "csv"
    # The second line tells a header from a comment such as "点赞,评论,转发".
    dialect = header_dialect(first, options)
    second = islice(filter(str.strip, chain(rest, lines)), 1)
    if dialect and any(dialect.separator in line or '"' in line for line in second):
        logger.warning("taking line 1 as a table's header; use --format text if it is a text")
        return "csv"
    return "text"


def _text_records(lines: Iterable[str]) -> Iterator[Record | Failure]:
    for number, line in enumerate(lines, 1):
        if problem := line_problem(line):
            yield bad_record(Cause.NOT_UTF8, problem, number, number)
        else:
            yield Record(line.rstrip("\r\n"), number, line=number, fields={})
