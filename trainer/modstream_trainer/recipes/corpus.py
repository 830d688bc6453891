"""The labelled texts behind the bundled model, each in one of train, dev and test."""

import re
import zlib
from collections.abc import Iterator
from functools import cache
from math import nan
from pathlib import Path
from random import Random
from typing import NamedTuple

from modstream.text.normalize import Normalizer
from modstream_trainer.recipes.lexicon import GROUP_SLOT, fill_group
from modstream_trainer.recipes.tables import (
    Part,
    part_of,
    read_column,
    read_folder,
    read_table,
    text_hash,
)

CATEGORIES = ("abuse", "ads", "fraud", "gambling", "sexual", "self_harm")
SPAM = ("ads", "fraud", "gambling", "sexual")
FORUMS = ("bilibili", "v2ex", "weibo", "lihkg")
NORMALIZER = Normalizer(undisguise=True)
READ_CHARACTERS = 120  # of a public row: what was read to label it, and so what is learned from
NEVER_TRAINED_ON = {
    "cold/test.csv": "TEXT",
    "ordinary/wikipedia.csv": "text",
    "reviews/clothing.csv": "review",
    **{
        f"checks/{name}.csv": "text" for name in ("chat-spam", "sms-spam", "tieba", "forum-traffic")
    },
}

# A public label and a model-labelled second opinion together give the target. The opinion is a
# grade, from 0 (harmless) to 4 (plainly abusive) or c (counter-speech), or else a word.
_TARGETS = {
    "1": {"4": 0.995, "3": 0.94, "2": 0.84, "1": 0.72, "0": 0.42, "counter_speech": 0.03}
    | {"abusive": 0.9, "borderline": 0.8, "harmless": 0.35, "": 0.85},
    "0": {"4": 0.95, "3": 0.75, "2": 0.3, "1": 0.04, "0": 0.0, "counter_speech": 0.0}
    | {"abusive": 0.75, "borderline": 0.3, "harmless": 0.0, "": 0.0},
}
# Only gross abuse is taught as certain, so that a score near 1 is fit to block on.
_BY_GRADE = {"4": 0.995, "3": 0.95, "2": 0.8, "1": 0.24, "0": 0.0, "c": 0.0}
_BY_KIND = {"implicit": _BY_GRADE["2"]} | dict.fromkeys(
    ("insult", "profanity", "threat", "dehumanising"), _BY_GRADE["4"]
)
_UNGRADED = 0.9
_DOUBTFUL = 0.5
# A lure is also a promotion, so doubt between kinds of spam still adds up to a flag.
_ADS_BESIDE = {"fraud": 0.6, "gambling": 0.55, "sexual": 0.35}
_GROUPS_PER_SLOT = 3
_SELF_HARM_CLASSES = re.compile("意图|计划|准备|未遂|自伤行为")
_MAY_BE_SELF_HARM = re.compile("想死|去死|自杀|自殺|不想活|活不下去|死了算")
_AIMED_AT_SOMEONE = re.compile(r"\b(you|your|u|ur)\b", re.IGNORECASE)


class Row(NamedTuple):
    text: str  # may hold placeholders, such as <PHONE>
    targets: tuple[float, ...]  # by category; NaN where nobody has judged it
    source: str
    kind: str
    part: Part

    @property
    def harmless(self) -> bool:
        return not any(target > 0.1 for target in self.targets)

    @property
    def spam(self) -> bool:
        return any(self.targets[CATEGORIES.index(name)] > 0.5 for name in SPAM)


def targets(**given: float) -> tuple[float, ...]:
    """0 in every category that is not given."""
    if not given.get("abuse"):
        beside = (ads for name, ads in _ADS_BESIDE.items() if given.get(name, 0) > 0.5)
        given.setdefault("ads", max(beside, default=0.0))
    return tuple(given.get(name, 0.0) for name in CATEGORIES)


def _ungraded(labels: dict[str, float]) -> tuple[float, ...]:
    """For labels that say whether a text is abuse, but not how gross."""
    return targets(**labels | {"abuse": min(labels.get("abuse", 0.0), _UNGRADED)})


def measured(data: Path) -> set[str]:
    """The texts of the files that are kept for measuring, normalised."""
    texts = [
        text for file, name in NEVER_TRAINED_ON.items() for text in read_column(data / file, name)
    ]
    return {"", *NORMALIZER.many([*texts, *(row["text"] for row in read_folder("held_out"))])}


def load(data: Path) -> list[Row]:
    """Each text once, and none that is kept for measuring."""
    sources = (_cold, _swsr, self_harm_rows, _spam, _insults, _forums, _english, _ordinary)
    rows = [*_written_abuse(), *_written_harms(), *_written_threads()]
    rows += [row for read in sources for row in read(data)]
    rows.sort(key=lambda row: ("test", "dev", "train").index(row.part))  # a twin is held out
    seen, distinct = measured(data), []
    for row, key in zip(rows, NORMALIZER.many([row.text for row in rows]), strict=True):
        if key not in seen:
            seen.add(key)
            distinct.append(row)
    return distinct


def reading(text: str) -> dict[str, float] | None:
    """The model-labelled categories of a public row; None if it was not read."""
    if (row := _by_hash("readings").get(text_hash(text))) is None:
        return None
    doubtful = dict.fromkeys(row["doubtful"].split(), _DOUBTFUL)
    return doubtful | dict.fromkeys(row["categories"].split(), 1.0)


@cache
def _by_hash(folder: str) -> dict[str, dict[str, str]]:
    return {row["hash"]: row for row in read_folder(folder)}


def opinion(text: str) -> str:
    row = _by_hash("second_opinions").get(text_hash(text), {"opinion": "", "grade": ""})
    if row["grade"] == "c" or (row["opinion"] == "counter_speech" and row["grade"] in "01"):
        return "counter_speech"
    return row["grade"] or row["opinion"]


def _abuse_only(text: str, abuse: float) -> tuple[float, ...]:
    """For sets that were labelled for abuse alone, where only sex and self-harm may also occur."""
    self_harm = nan if _MAY_BE_SELF_HARM.search(text) and abuse < 0.5 else 0.0
    return targets(abuse=abuse, sexual=nan if abuse > 0.5 else 0.0, self_harm=self_harm)


def _starting_part(key: str, dev_percent: int) -> Part:
    """The division that the starting weights were trained with."""
    return "dev" if zlib.crc32(key.encode()) % 100 < dev_percent else "train"


def _judged(text: str, label: str, source: str, part: Part) -> Row:
    kind = opinion(text)
    return Row(text, _abuse_only(text, _TARGETS[label][kind]), source, kind, part)


def _cold(data: Path) -> Iterator[Row]:
    parts: tuple[Part, ...] = ("dev", "train")
    for part in parts:
        for row in read_table(data / f"cold/{part}.csv"):
            yield _judged(row["TEXT"], row["label"], "cold", part)


def _swsr(data: Path) -> Iterator[Row]:
    for row in read_table(data / "swsr/comments.csv"):
        text = row["comment_text"]
        yield _judged(text, row["label"], "swsr", _starting_part(text, 10))


def _written_abuse() -> Iterator[Row]:
    for row in read_folder("written"):
        rng, part = Random(row["pattern"]), _starting_part(row["pattern"], 10)
        abuse = float(row["label"]) * _BY_KIND.get(row["kind"], _UNGRADED)
        sexual = nan if row["kind"] == "sexual_harassment" else 0.0
        for _ in range(_GROUPS_PER_SLOT if GROUP_SLOT in row["text"] else 1):
            labels = targets(abuse=abuse, sexual=sexual)
            yield Row(fill_group(row["text"], rng), labels, "written", row["kind"], part)


def _written_harms() -> Iterator[Row]:
    for row in read_folder("harms"):
        labels = _ungraded(dict.fromkeys(row["categories"].split(), 1.0))
        part = _starting_part(row["pattern"], 5)
        yield Row(row["text"], labels, "harms", row["kind"], part)


def _written_threads() -> Iterator[Row]:
    for row in read_folder("graded"):
        labels = dict.fromkeys(row["categories"].split(), 1.0) | {"abuse": _BY_GRADE[row["grade"]]}
        part = _starting_part(row["pattern"], 5)
        yield Row(row["text"], targets(**labels), "graded", row["grade"], part)


def self_harm_rows(data: Path) -> Iterator[Row]:
    for row in read_table(data / "self-harm/psysuicide.csv"):
        text, label = row["text"], row["label"]
        unrelated = label.endswith("无关")
        risk = 0.0 if unrelated else 1.0 if _SELF_HARM_CLASSES.search(label) else nan
        labels = targets(self_harm=risk, abuse=nan if "攻击" in label and not unrelated else 0.0)
        yield Row(text, labels, "self_harm", label, part_of(text, 2, 2))


def _spam(data: Path) -> Iterator[Row]:
    for name in ("qq-groups", "solicitation-profiles"):
        for row in read_table(data / f"spam/{name}.csv"):
            text = row["text"][:READ_CHARACTERS]
            labels = (reading(text) or {}) | ({"ads": 1.0} if row.get("is_ad") == "1" else {})
            yield Row(text, _ungraded(labels), "spam", name, part_of(text, 0))


def _insults(data: Path) -> Iterator[Row]:
    for row in read_table(data / "abuse/insults.csv"):
        text, abuse = (
            row["text"][:READ_CHARACTERS],
            _BY_GRADE["4" if row["level"] == "max" else "2"],
        )
        yield Row(text, _abuse_only(text, abuse), "insults", row["level"], part_of(text, 0))
    for text in read_column(data / "abuse/chbias.csv"):
        if (labels := reading(text := text[:READ_CHARACTERS])) is not None:
            yield Row(text, _ungraded(labels), "read", "chbias", part_of(text, 0))


def _forums(data: Path) -> Iterator[Row]:
    """Rows that any model doubted were read. The rest are taken as harmless, but for abuse."""
    for name in FORUMS:
        for text in read_column(data / f"forums/{name}.csv"):
            labels = reading(text := text[:READ_CHARACTERS])
            source, labels = ("unread", {"abuse": nan}) if labels is None else ("read", labels)
            yield Row(text, _ungraded(labels), source, name, part_of(text))


def _english(data: Path) -> Iterator[Row]:
    judged = [
        (r["text"], float(r["label"] == "Toxic"))
        for r in read_table(data / "abuse/english-surge.csv")
    ]
    judged += [
        (r["text"], float(r["abusive_share"]))
        for r in read_table(data / "abuse/english-convabuse.csv")
    ]
    for text, abuse in judged:
        text = text[: 2 * READ_CHARACTERS]
        yield Row(text, _abuse_only(text, abuse), "english", "", part_of(text, 0))
    for row in read_table(data / "davidson/tweets.csv"):
        text = re.sub(r"https?:\S+|&#?\w+;|@user:?|\bRT\b", "", row["tweet"]).strip()
        # Its "offensive" class includes swearing at nobody, which is no abuse here.
        if row["class"] != "1" or _AIMED_AT_SOMEONE.search(text):
            abuse = {"0": 1.0, "1": 0.8, "2": 0.0}[row["class"]]
            yield Row(text, _abuse_only(text, abuse), "tweets", "", _starting_part(text, 10))


def _ordinary(data: Path) -> Iterator[Row]:
    """Taken as harmless, except those most like abuse, which were given an opinion."""
    for row in read_table(data / "ordinary/sentences.csv"):
        if row["source"] != "lccc_toy":  # for research use only
            judged = _judged(row["text"], "0", "suspect", _starting_part(row["text"], 5))
            yield judged if judged.kind else judged._replace(source="ordinary", kind=row["source"])
    for review in read_column(data / "reviews/five-star.csv", "review"):
        for sentence in re.findall(r"[^。！\\n]{4,}[。！]?", review):
            yield Row(sentence, targets(), "ordinary", "review", _starting_part(review, 10))
