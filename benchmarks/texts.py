"""Real texts to time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from modstream.files import FileOptions, Record, read_records


def records(path: Path, column: str | None = None) -> list[Record]:
    found = read_records(path, FileOptions(text_column=column))
    return [record for record in found if isinstance(record, Record)]


def read_texts(path: Path) -> list[str]:
    return [text for record in records(path) for text in record.texts]


def distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))


def never_cached(texts: Sequence[str]) -> Iterator[str]:
    """Round and round. Each round adds a trailing space, which only the cache sees."""
    unique = distinct(texts)
    return (text + " " * spaces for spaces in count() for text in unique)
