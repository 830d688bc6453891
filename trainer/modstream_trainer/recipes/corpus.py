"""The labelled texts behind the bundled model, split into train and dev."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from modstream.text.normalize import Normalizer
from modstream_trainer.recipes.lexicon import GROUP_SLOT, fill_group
from modstream_trainer.recipes.tables import HERE, read_column, read_table

# A public label and our model-labelled second opinion together give the training target.
TARGETS = {
    "1": {"abusive": 1.0, "borderline": 0.9, "harmless": 0.35, "counter_speech": 0.02, "": 0.9},
    "0": {"abusive": 0.8, "borderline": 0.3, "harmless": 0.0, "counter_speech": 0.0, "": 0.0},
}
# COLD's authors draw the line more strictly than those opinions do. The bundled model ends nearer
# theirs, on a finer opinion: 0 (harmless) to 4 (plainly abusive), or c (counter-speech).
GRADED_TARGETS = {
    "1": {"4": 1.0, "3": 1.0, "2": 0.92, "1": 0.55, "0": 0.25, "c": 0.03},
    "0": {"4": 1.0, "3": 0.8, "2": 0.25, "1": 0.02, "0": 0.0, "c": 0.0},
}
GROUPS_PER_SLOT = 3
TWEETS = 4000


class Row(NamedTuple):
    text: str
    target: float
    source: str
    kind: str
    dev: bool

    @property
    def public_label(self) -> bool:
        """For COLD and SWSR when not graded, the label that the set's authors gave."""
        return self.target == TARGETS["1"].get(self.kind)

    @property
    def settled(self) -> bool:
        """False when the two opinions clash; such rows say little about a model."""
        return abs(self.target - 0.5) > 0.25


def load(data: Path, *, graded: bool = False) -> list[Row]:
    """Each text once, and none that a final report uses."""
    normalize = Normalizer()
    seen = {
        normalize(text)
        for file, column in [
            ("cold/test.csv", "TEXT"),
            ("ordinary/wikipedia.csv", "text"),
            ("reviews/clothing.csv", "review"),
        ]
        for text in read_column(data / file, column)
    }
    rows = []
    for row in [
        *_cold(data, graded),
        *_swsr(data, graded),
        *_written(),
        *_ordinary(data),
        *_tweets(data),
    ]:
        if (key := normalize(row.text)) and key not in seen:
            seen.add(key)
            rows.append(row)
    return rows


def _held_out(key: str, percent: int) -> bool:
    return zlib.crc32(key.encode()) % 100 < percent


def _with_opinions(data: Path, name: str) -> Iterator[dict[str, str]]:
    table = read_table(HERE / "second_opinions" / f"{name.replace('/', '-')}.tsv")
    opinions = {int(row["row"]): row for row in table}
    for number, row in enumerate(read_table(data / f"{name}.csv"), 1):
        yield row | opinions.get(number, {"opinion": "", "grade": ""})


def _judged(row: dict[str, str], graded: bool) -> tuple[float, str]:
    """The target and the kind of a row that has a public label."""
    label, opinion, grade = row["label"], row["opinion"], row["grade"]
    if not (graded and grade):
        return TARGETS[label][opinion], opinion
    if grade == "c" or (opinion == "counter_speech" and grade in "01"):
        return GRADED_TARGETS[label]["c"], "counter_speech"
    return GRADED_TARGETS[label][grade], f"grade {grade}"


def _cold(data: Path, graded: bool) -> Iterator[Row]:
    for part in ("dev", "train"):
        for row in _with_opinions(data, f"cold/{part}"):
            target, kind = _judged(row, graded)
            yield Row(row["TEXT"], target, "cold", kind, part == "dev")


def _swsr(data: Path, graded: bool) -> Iterator[Row]:
    for row in _with_opinions(data, "swsr/comments"):
        text, (target, kind) = row["comment_text"], _judged(row, graded)
        yield Row(text, target, "swsr", kind, _held_out(text, 10))


def _written() -> Iterator[Row]:
    for path in sorted((HERE / "written").glob("*.tsv")):
        for row in read_table(path):
            rng, dev = Random(row["pattern"]), _held_out(row["pattern"], 10)
            for _ in range(GROUPS_PER_SLOT if GROUP_SLOT in row["text"] else 1):
                text = fill_group(row["text"], rng)
                yield Row(text, float(row["label"]), "written", row["kind"], dev)


def _ordinary(data: Path) -> Iterator[Row]:
    """Taken as harmless, except those most like abuse, which were given an opinion."""
    for row in _with_opinions(data, "ordinary/sentences"):
        opinion = row["opinion"]
        source = "suspect" if opinion else "ordinary"
        kind = opinion or row["source"]
        yield Row(row["text"], TARGETS["0"][opinion], source, kind, _held_out(row["text"], 5))
    for review in read_column(data / "reviews/five-star.csv", "review"):
        for sentence in re.findall(r"[^。！\\n]{4,}[。！]?", review):
            yield Row(sentence, 0.0, "ordinary", "review", _held_out(review, 10))


def _tweets(data: Path) -> Iterator[Row]:
    """A little English, half of it harmless, for the insults that turn up in Chinese forums."""
    rows = read_table(data / "davidson/tweets.csv")
    for harmless in (True, False):
        pool = [row["tweet"] for row in rows if (row["class"] == "2") == harmless]
        for tweet in Random(0).sample(pool, TWEETS // 2):
            text = re.sub(r"https?:\S+|&#?\w+;|@user:?|\bRT\b", "", tweet).strip()
            yield Row(text, float(not harmless), "tweets", "", _held_out(text, 10))
