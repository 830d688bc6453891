"""Opens a file and hands it to the reader for its format."""

import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.files.columns import titles
from modstream.files.decoding import SAMPLE_BYTES, decode_lines, line_problem
from modstream.files.delimited import csv_rows, header_dialect, tsv_rows
from modstream.files.documents import (
    MAX_DOCUMENT_CHARACTERS,
    document_records,
    json_document,
    json_lines,
)
from modstream.files.options import FileOptions, Format
from modstream.files.parquet import parquet_rows
from modstream.files.records import Record, bad_record
from modstream.files.tables import table_records

Records = Iterator[Record | Failure]

_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
}
_SIGNATURES: dict[bytes, Format] = {b"PK\x03\x04": "xlsx", b"PAR1\x15": "parquet"}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it, or pipe it through zcat and give --format",
    b"%PDF-": "a PDF; save its texts as text, CSV or JSON Lines",
    b"{\\rtf1": "rich text (RTF); save it as plain text",
}
_ENCODING_MARKS = b"\xef\xbb\xbf\xff\xfe\0"  # without these, ASCII is alike in every encoding
_JSON = re.compile(rb'\s*(?:[\[{]\s*){1,2}"')
_JSON_DOCUMENT = re.compile(rb"\s*(?:\[|\{ *\r?\n)")
_MARKUP = re.compile(rb"\s*<(?:\?xml|!doctype|html)", re.IGNORECASE)
_RECORDS_CHECKED = 10_000  # for repeated ids; memory must not grow with the file

logger = logging.getLogger(__name__)


def read_records(path: Path | None, options: FileOptions | None = None) -> Records:
    """Stream a file, or standard input if `path` is None or `-`.

    A record that cannot be read comes as a `Failure`, in its place. Raises `InputError` when
    the file as a whole cannot be read, or could be read in several ways.
    """
    file, options = None if path == Path("-") else path, options or FileOptions()
    if not (file or sys.stdin):
        raise InputError("standard input is closed; name a file")
    name = file or "standard input"
    try:
        with io.FileIO(file or sys.stdin.fileno(), closefd=bool(file)) as raw:
            stream: io.BufferedReader = io.BufferedReader(raw, SAMPLE_BYTES)
            records = _records(stream, file.suffix.lower() if file else "", options)
            yield from _with_warnings(islice(records, _RECORDS_CHECKED))
            yield from records
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def _records(stream: io.BufferedReader, suffix: str, options: FileOptions) -> Records:
    start = stream.peek(SAMPLE_BYTES)
    lines = decode_lines(stream, options.encoding)
    match _format(start, suffix, options):
        case "xlsx":
            from modstream.files.workbooks import workbook_rows  # slow to import

            return table_records(workbook_rows(stream.read(), options), options, same_width=False)
        case "parquet":
            return document_records(enumerate(parquet_rows(stream), 1), options)
        case "json" if _starts_as(_JSON_DOCUMENT, start):
            lines = decode_lines(stream, options.encoding, MAX_DOCUMENT_CHARACTERS)
            return document_records(json_document(lines), options)
        case "json" | "jsonl":
            return document_records(json_lines(lines), options)
        case "csv":
            return table_records(csv_rows(lines, options), options, same_width=True)
        case "tsv":
            return table_records(tsv_rows(lines), options, same_width=True)
        case _:
            return _text_records(lines, options)


def _format(start: bytes, suffix: str, options: FileOptions) -> Format:
    """A flag or a suffix decides. Content only stops a file from being misread as plain text."""
    for signature, what in _UNREADABLE.items():
        if start.startswith(signature):
            raise InputError(f"this file is {what}")
    for signature, binary in _SIGNATURES.items():
        if start.startswith(signature):
            return binary
    if named := options.format or _SUFFIXES.get(suffix):
        return named
    if suffix in (".xml", ".html", ".htm") or _starts_as(_MARKUP, start):
        raise InputError(
            "this file is XML or HTML; save its texts as text, CSV or JSON Lines, "
            "or give --format text if each line is a text"
        )
    if _starts_as(_JSON, start):
        if suffix == ".txt":
            raise InputError("this file starts like JSON; give --format json or --format text")
        return "json"
    return "csv" if options.text_columns else "text"


def _starts_as(pattern: re.Pattern[bytes], start: bytes) -> bool:
    return bool(pattern.match(start.translate(None, _ENCODING_MARKS)))


def _text_records(lines: Iterable[str], options: FileOptions) -> Records:
    if options.text_columns or options.id_column or options.surface_column or options.keep:
        raise InputError("plain text has no columns; give --format csv, tsv or json")
    for number, line in enumerate(lines, 1):
        if problem := line_problem(line):
            yield bad_record(Cause.NOT_UTF8, problem, number, number)
            continue
        if number == 1 and not options.format and header_dialect(line, options):
            logger.warning("taking each line as a text; if line 1 is a header, give --format csv")
        yield Record(line.rstrip("\r\n"), number, line=number, columns={})


def _with_warnings(records: Records) -> Records:
    """Warns, once each, of a title that is left out and of ids that repeat."""
    lines: dict[object, int] = {}
    first = unique = True
    for record in records:
        if isinstance(record, Record):
            if first:
                first = False
                for title in titles(record.columns):
                    if record.columns[title] and record.columns[title] not in record.texts:
                        logger.warning("the title is left out; add a --text-column for it")
            if unique and lines.setdefault(record.id, record.line) != record.line:
                unique = False
                logger.warning(
                    "the id column repeats (lines %d and %d); --id-column names another",
                    lines[record.id],
                    record.line,
                )
        yield record
