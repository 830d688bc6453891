"""Real texts from the folder of public data sets."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from modstream.files import FileOptions, Record, read_records
from modstream.json_codec import to_json

COMMENTS = 70_000
RUN = 8
_SOURCES = {
    "cold/train.csv": "TEXT",
    "cold/dev.csv": "TEXT",
    "swsr/comments.csv": "comment_text",
    "reviews/clothing.csv": "review",
    "ordinary/wikipedia.csv": "text",
}


def records(path: Path, column: str) -> list[Record]:
    found = read_records(path, FileOptions(text_column=column))
    return [record for record in found if isinstance(record, Record)]


def comments(data: Path) -> list[str]:
    """Distinct and shuffled: all the comments and reviews, made up to size with plain sentences."""
    texts = (r.text for name, column in _SOURCES.items() for r in records(data / name, column))
    return random.Random(0).sample(list(dict.fromkeys(texts))[:COMMENTS], COMMENTS)


def cold(data: Path, part: str) -> tuple[list[str], np.ndarray]:
    rows = records(data / "cold" / f"{part}.csv", "TEXT")
    return [row.text for row in rows], np.array([row.get("label") == "1" for row in rows])


def sample_rows(texts: Sequence[str], count: int) -> np.ndarray:
    """Evenly spaced runs of the texts in length order, longest first.

    The sample is as long on average as the whole, and its batches pad as little as the whole's.
    """
    order, runs = np.argsort([-len(text) for text in texts], kind="stable"), count // RUN
    starts = ((np.arange(runs) + 0.5) * (len(texts) - RUN) / runs).astype(int)
    return order[(starts[:, None] + np.arange(RUN)).ravel()]


def write_texts(path: Path, texts: Iterable[str]) -> Path:
    with path.open("wb") as file:
        file.writelines(to_json({"text": text}) + b"\n" for text in texts)
    return path
