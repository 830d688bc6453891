"""Short labelled sentences composed from tables: a statement, its target, and a frame around it."""

from collections import defaultdict
from random import Random

from lexicon import ABUSE, IDENTITIES
from tables import HERE, read_table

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
for _path in sorted((HERE / "phrases").glob("*.tsv")):
    for _row in read_table(_path):
        PHRASES[_row["role"]].append(_row["phrase"])


def composed(chance: Random) -> list[tuple[str, float]]:
    """Every statement once, and every lexicon term beside a harmless word in the same place."""
    statements = [
        (phrase.replace("{}", _target(chance.choice(targets), chance)), label)
        for role, (label, targets) in _ROLES.items()
        for phrase in PHRASES[role]
    ]
    for term, role in ABUSE.kind_of.items():
        for place in chance.choices(PHRASES[f"around_{role}"], k=2):
            harmless = chance.choice(PHRASES[f"harmless_{role}"])
            statements += [(place.replace("{}", term), 1.0), (place.replace("{}", harmless), 0.0)]
    return [_framed(text, label, chance) for text, label in statements]


def _target(kind: str, chance: Random) -> str:
    if kind == "group":
        return chance.choice(_QUANTIFIERS).format(IDENTITIES.pick(chance))
    return chance.choice(_PERSONS if kind == "person" else PHRASES["thing"])


def _framed(text: str, label: float, chance: Random) -> tuple[str, float]:
    draw = chance.random()
    if draw < _KEPT:
        text = chance.choice(PHRASES["keeping"]).replace("{}", text)
    elif draw < _KEPT + _REJECTED and label:
        text, label = chance.choice(PHRASES["rejecting"]).replace("{}", text), 0.0
    return text + chance.choice(_ENDINGS), label
