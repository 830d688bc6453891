"""Bytes to lines."""

import codecs
import io
import logging
import re
from collections.abc import Iterator

from modstream.errors import InputError

MAX_LINE_CHARACTERS = 4_000_000  # room for the longest text with every character escaped
SAMPLE_BYTES = 65_536

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5hkscs")
_ASCII = bytes(range(128))
_ENOUGH_BYTES = 24  # beyond ASCII, to tell GBK from Big5
# What GBK seldom spells by chance: a character of three bytes, or a word such as café or привет.
_SURELY_UTF8 = re.compile(
    r"[^\0-\u07ff]|[a-z]{2}[\xa0-\xff]|[à-ÿ][a-z]{2}|\d[°×]|[а-я\u0621-\u064a]{3}"
)
UNDECODABLE = "\udfff"  # no decoder gives a lone surrogate
_MARK = "modstream.mark"  # an error handler that turns bad bytes into `UNDECODABLE`
codecs.register_error(_MARK, lambda error: (UNDECODABLE, error.end))

logger = logging.getLogger(__name__)


def decode_lines(
    stream: io.BufferedReader, encoding: str | None, longest: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Lines with their ends. One that is damaged does not stop the rest: see `line_problem`."""
    encoding = encoding or _encoding_of(stream.peek(SAMPLE_BYTES))
    try:
        text = io.TextIOWrapper(stream, encoding, _MARK, newline="")
        while line := text.readline(longest):
            rest = line
            while len(rest) == longest and not rest.endswith("\n"):
                rest = text.readline(longest)
            yield line.removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8, utf-16, gbk or big5") from None
    except UnicodeError:
        raise InputError(f"cannot be read as {encoding}; name another encoding") from None


def _encoding_of(sample: bytes) -> str:
    import chardet  # slow to import, and many callers read no file

    guess = chardet.detect(
        sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )
    encoding = guess["encoding"] or "utf-8"
    if _is_doubtful(encoding, sample):
        raise InputError(
            "has too little text to tell its encoding, which may be GBK or Big5; "
            "name the encoding, or save it as UTF-8"
        )
    if not encoding.startswith("utf-8"):
        logger.warning(
            "reading as %s; if that is wrong, save as UTF-8 or name the encoding", encoding
        )
    return encoding


def _is_doubtful(encoding: str, sample: bytes) -> bool:
    """A few Chinese characters fit several encodings: 原味 in GBK is also ԭζ in UTF-8."""
    if not 0 < len(sample.translate(None, _ASCII)) < _ENOUGH_BYTES:
        return False
    if encoding == "utf-8":
        return _fits("gbk", sample) and not _SURELY_UTF8.search(sample.decode("utf-8", "ignore"))
    # GB2312 is the part of GBK that everyday simplified Chinese stays within.
    return encoding == "big5hkscs" or (encoding == "gb18030" and not _fits("gb2312", sample))


def _fits(encoding: str, sample: bytes) -> bool:
    return UNDECODABLE not in sample.decode(encoding, _MARK)


def line_problem(line: str) -> str | None:
    if UNDECODABLE in line:
        return "has bytes that do not fit the file's encoding; mend them or name the encoding"
    if len(line) >= MAX_LINE_CHARACTERS:
        return f"is longer than {MAX_LINE_CHARACTERS:,} characters"
    return None


def decode_all(content: bytes, encoding: str | None = None) -> list[str]:
    """All the lines. Raises `InputError` if any is damaged."""
    lines = list(decode_lines(io.BufferedReader(io.BytesIO(content), SAMPLE_BYTES), encoding))
    for number, line in enumerate(lines, 1):
        if problem := line_problem(line):
            raise InputError(f"line {number}: {problem}")
    return lines
