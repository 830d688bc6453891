"""xlsx workbooks."""

import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from modstream.errors import InputError
from modstream.files.columns import column_key, text_candidates, titles
from modstream.files.options import FileOptions
from modstream.files.tables import Row, find_header

MAX_ROWS = 1_048_576  # as in Excel
MAX_COLUMNS = 1_024  # further ones are not read
# A workbook may unpack to this many times its size, within these bounds.
_EXPANSION = 100
_UNPACKED_MEGABYTES = (16, 512)

_READ_ERRORS = (
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    ParseError,
    RuntimeError,  # how zipfile refuses a password, or an unknown version or compression
    TypeError,
    ValueError,
    ZlibError,
)

logger = logging.getLogger(__name__)
warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read


def workbook_rows(content: bytes, options: FileOptions) -> Iterator[Row]:
    try:
        _refuse_zip_bomb(content)
        sheet = _choose_sheet(content, _open(content, data_only=False), options)
        header = find_header(_rows(content, sheet), options)
        names = header.cells if header else []
        texts = text_candidates(names, options) + ([] if options.text_columns else titles(names))
        yield from _rows(content, sheet, *map(names.index, texts))
    except _READ_ERRORS:
        raise InputError("not a readable xlsx workbook; save it again as xlsx or CSV") from None


def _refuse_zip_bomb(content: bytes) -> None:
    """zipfile never unpacks more than a member declares, so the declared sizes can be trusted."""
    least, most = _UNPACKED_MEGABYTES
    limit = min(max(len(content) * _EXPANSION // 10**6, least), most)
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit * 10**6:
            raise InputError(f"the workbook unpacks to over {limit} MB; save it as CSV")


def _open(content: bytes, *, data_only: bool) -> Any:
    return load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)


def _choose_sheet(content: bytes, workbook: Any, options: FileOptions) -> Any:
    if not (sheets := workbook.worksheets):
        raise InputError("the workbook has no readable sheet; save it again as xlsx or CSV")
    if options.sheet:
        found = [sheet for sheet in sheets if column_key(sheet.title) == column_key(options.sheet)]
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        used = [sheet for sheet in visible if any(row.filled for row in _rows(content, sheet))]
        found = [sheet for sheet in used if find_header(_rows(content, sheet), options)]
        if len(found) == 1 < len(used):
            logger.warning("reading only sheet %r; no other has a text column", found[0].title)
        found = found or used or sheets[:1]
    if len(found) != 1:
        names = ", ".join(repr(sheet.title) for sheet in found or sheets)
        raise InputError(f"choose a sheet with --sheet: {names}")
    return found[0]


def _cells(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Rows with their numbers. One empty row stands for a run of them."""
    sheet.reset_dimensions()  # some writers understate them, which would cut rows off
    previous = True
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > MAX_ROWS:
            raise InputError(f"the workbook claims a row past {MAX_ROWS:,}, the last of a sheet")
        if cells or previous:
            yield number, cells[:MAX_COLUMNS]
        previous = bool(cells)


def _rows(content: bytes, sheet: Any, *text_indices: int) -> Iterator[Row]:
    results = None  # formulas' saved results: a second pass, only if needed
    for number, cells in _cells(sheet):
        shown = cells
        if any(cell.data_type == "f" for cell in cells):
            results = results or _cells(_open(content, data_only=True)[sheet.title])
            saved = next(row for at, row in results if at == number)
            # Exporters store a text that starts with "=" as a formula with no result.
            shown = tuple(a if b.value is None else b for a, b in zip(cells, saved, strict=True))
        broken = any(shown[i].data_type == "e" for i in text_indices if i < len(shown))
        problem = "the text is a spreadsheet error" if broken else None
        yield Row(number, [_as_text(cell.value) for cell in shown], problem)


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = "" if value is None else unescape(str(value))
    # An emoji is escaped as its two UTF-16 halves, which this joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
