"""Real traffic and held-out examples to measure on, in a dev part and a test part."""

import re
from collections.abc import Sequence
from pathlib import Path
from random import Random
from string import digits
from typing import NamedTuple

from modstream_trainer.recipes import corpus, inventing
from modstream_trainer.recipes.tables import Part, half_of, part_of, read_folder, read_table

# The SMS set has these words where names and numbers stood.
_SMS_WORDS = {
    "CELLPHONE": "<PHONE>",
    "HOTLINE": "<NUM>",
    "PHONE": "<NUM>",
    "BANK": "<NUM>",
    "URL": "<URL>",
    "WECHAT": "微信<ID>",
    "QQ": "QQ<NUM>",
    "NAME": "",
    "PLACE": "",
}
_SMS_WORD = re.compile("|".join([*_SMS_WORDS, "DIGIT"]))


class Check(NamedTuple):
    text: str  # with invented values for its placeholders
    label: str
    original: str


def checks(data: Path, name: str, part: Part) -> list[Check]:
    """Half of a file in `checks/`."""
    rng, found = Random(0), []
    for row in read_table(data / f"checks/{name}.csv"):
        if half_of(text := row["text"]) == part:
            if name == "sms-spam":
                text = _SMS_WORD.sub(
                    lambda w: _SMS_WORDS.get(w[0], inventing.noise(rng, 2, 3, digits)), text
                )
            found.append(Check(inventing.filled(text, rng), row.get("label", ""), row["text"]))
    return found


def forum(data: Path, name: str, part: Part) -> list[Check]:
    """The rows of a file in `forums/` that are kept out of training."""
    rng, rows = Random(0), read_table(data / f"forums/{name}.csv")
    texts = dict.fromkeys(row["text"][: corpus.READ_CHARACTERS] for row in rows)
    return [Check(inventing.filled(text, rng), "", text) for text in texts if part_of(text) == part]


def held_out(role: str, part: Part) -> list[str]:
    """Examples that were written apart from the training corpus, for measuring only."""
    texts = [row["text"] for row in read_folder("held_out") if row["role"] == role]
    return [text for text in texts if half_of(text) == part]


def harmless_posts(sentences: Sequence[str], length: int, count: int, rng: Random) -> list[str]:
    return ["".join(rng.choices(sentences, k=length // 4))[:length] for _ in range(count)]
