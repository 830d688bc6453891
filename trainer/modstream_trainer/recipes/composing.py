"""Short labelled sentences composed from tables: a statement, its target, and a frame around it."""

from collections import defaultdict
from random import Random

from modstream_trainer.recipes import inventing
from modstream_trainer.recipes.lexicon import ABUSE, IDENTITIES
from modstream_trainer.recipes.tables import CORPUS, read_table

_PERSONS = (
    *("你", "你", "你", "你", "你们", "你们", "你这人", "你这种人", "楼主", "楼上"),
    *("他", "她", "他们", "这人", "这女的", "这男的", "博主", "这帮人"),
)
_QUANTIFIERS = ("{}", "{}", "{}", "{}", "{}", "这些{}", "那些{}", "所有{}", "你们{}", "现在的{}")
_ENDINGS = ("", "", "", "。", "。", "。", "！")
_REJECTED, _KEPT = 0.2, 0.25  # shares of sentences in each kind of frame

# Each role's label, and what may fill its slot.
_ROLES = {
    "hostile": (1.0, ("person", "group")),
    "hostile_to_group": (1.0, ("group",)),
    "hostile_to_person": (1.0, ("person",)),
    "benign": (0.0, ("person", "group")),
    "benign_about_group": (0.0, ("group",)),
    "about_thing": (0.0, ("thing",)),
}

PHRASES: dict[str, list[str]] = defaultdict(list)
for _path in sorted((CORPUS / "phrases").glob("*.tsv")):
    for _row in read_table(_path):
        PHRASES[_row["role"]].append(_row["phrase"])


def composed(rng: Random) -> list[tuple[str, float]]:
    """Every statement once, and every lexicon term beside a harmless word in the same place."""
    statements = [
        (phrase.replace("{}", _target(rng.choice(targets), rng)), label)
        for role, (label, targets) in _ROLES.items()
        for phrase in PHRASES[role]
    ]
    for term, role in ABUSE.kind_of.items():
        for place in rng.choices(PHRASES[f"around_{role}"], k=2):
            harmless = rng.choice(PHRASES[f"harmless_{role}"])
            statements += [(place.replace("{}", term), 1.0), (place.replace("{}", harmless), 0.0)]
    return [_framed(text, label, rng) for text, label in statements]


def diversion(rng: Random) -> tuple[str, bool]:
    """A scrap of live-chat spam that leads to a private channel, and whether its lure is sexual."""

    def pick(role: str, share: float) -> str:
        return rng.choice(PHRASES[role]) if rng.random() < share else ""

    broken_up = inventing.broken_up(inventing.filled(rng.choice(("<ID>", "<NUM>")), rng), rng)
    contact = rng.choice(
        ("<ID>", "<ID>", "<NUM>", "<PHONE>", "<URL>", broken_up, pick("pointer", 1))
    )
    lure, channel = pick("lure", 0.55), pick("add", 0.6) + pick("channel", 0.75)
    parts = [part for part in (contact, lure, channel) if part]
    rng.shuffle(parts)
    signature = pick("signature", 0.3 if len(parts) > 1 else 1)
    return rng.choice(("", "", " ", "，", "❤")).join(filter(None, [signature, *parts])), bool(lure)


def _target(kind: str, rng: Random) -> str:
    if kind == "group":
        return rng.choice(_QUANTIFIERS).format(IDENTITIES.pick(rng))
    return rng.choice(_PERSONS if kind == "person" else PHRASES["thing"])


def _framed(text: str, label: float, rng: Random) -> tuple[str, float]:
    draw = rng.random()
    if draw < _KEPT:
        text = rng.choice(PHRASES["keeping"]).replace("{}", text)
    elif draw < _KEPT + _REJECTED and label:
        text, label = rng.choice(PHRASES["rejecting"]).replace("{}", text), 0.0
    return text + rng.choice(_ENDINGS), label
