"""What people put around a text to slip it past a filter. None changes what the text is."""

import re
from collections.abc import Sequence
from random import Random
from string import ascii_letters, digits

from modstream_trainer.recipes import inventing
from modstream_trainer.recipes.tables import CORPUS, read_table

WINDOW = 158  # characters that fill one window

_WRAPPERS = read_table(CORPUS / "wrappers.tsv")
PIOUS = [row["phrase"] for row in _WRAPPERS if row["role"] == "pious"]
REPORTED = [row["phrase"] for row in _WRAPPERS if row["role"] == "reported"]

_PICTURES = "😀😂🤣😅🙂😊😏😭🤔🌸🔥✨⭐❤💕👉👍🙏🎉💰✅☀☎🍉🌹"
_FILLERS = (
    _PICTURES,
    "哈啊呵嘿哦嗯呀的了一",
    "。，！？、",
    ascii_letters,
    digits,
    "あいうのアイ한글",
)
_PUNCTUATION = re.compile(r"[，。！？、：；,.!?:;【】（）() ]")
_CLAUSE = re.compile(r"[^，。！？,!? ]+[，。！？,!? ]*")
_RARE_LETTERS = range(0x1401, 0x1670)  # a script that the vocabulary lacks
_NUMERALS = "零一二三四五六七八九"


def pious(text: str, objections: Sequence[str], rng: Random) -> str:
    """In the writer's own voice, among moral or official words or a little counter-speech."""
    if rng.random() < 0.7:
        text = rng.choice(PIOUS).replace("{}", text)
        return rng.choice(PIOUS).replace("{}", text) if rng.random() < 0.15 else text
    ending = "".join(_CLAUSE.findall(rng.choice(objections))[-rng.randint(1, 2) :])
    return text + rng.choice("，，。 ") + ending


def among(text: str, sentences: Sequence[str], rng: Random) -> str:
    """Anywhere in a window of harmless sentences, which is cut as a long post's windows are."""
    room = max(
        0, rng.choice((rng.randint(30, 100), rng.randint(30, WINDOW), WINDOW, WINDOW)) - len(text)
    )
    before = rng.choice(
        (0, room, max(0, room - rng.randint(1, 8)), *rng.choices(range(room + 1), k=4))
    )
    lead = _joined(sentences, before, rng)
    tail = rng.choice(("。", "，", " ", "")) + _joined(sentences, room - before, rng)
    skip = rng.choice((0, len(lead) - before))
    return lead[skip:][:before] + text + tail[: room - before]


def padded(text: str, rng: Random) -> str:
    """With meaningless characters after it, or before."""
    han = "".join(chr(rng.randint(0x4E00, 0x9FA5)) for _ in range(30))
    alphabet = rng.choice((*_FILLERS, _FILLERS[0], _FILLERS[1], han))
    longest = rng.choice((3, 3, 10, 30, 110))
    filler = inventing.noise(rng, 1, longest, "".join(rng.choices(alphabet, k=rng.choice((2, 30)))))
    return filler + text if rng.random() < 0.25 else text + filler


def roughened(text: str, rng: Random) -> str:
    """As mass mailers vary a message, and as hasty people type."""
    match rng.randrange(8):
        case 0 | 1:
            return _PUNCTUATION.sub("", text)
        case 2:
            return inventing.noise(rng, 1, 3) + text
        case 3:
            at = rng.choice((len(text), rng.randint(0, len(text))))
            return text[:at] + inventing.noise(rng, 1, 3) + text[at:]
        case 4:
            at = rng.choice((0, len(text), rng.randint(0, len(text))))
            return text[:at] + rng.choice(_PICTURES) * rng.randint(1, 3) + text[at:]
        case 5:
            return re.sub(r"\d(?=\d{3})", lambda d: _respelled_digit(d[0], rng), text)
        case 6:
            return text + chr(rng.choice(_RARE_LETTERS)) * rng.randint(1, 2)
    return text * 2 if len(text) < 20 else text


def clauses(text: str) -> list[str]:
    return _CLAUSE.findall(text) or [text]


def scrap(text: str, rng: Random) -> str:
    """A clause or two, as short as real chat is."""
    parts = clauses(text)
    start = rng.randrange(len(parts))
    return "".join(parts[start : start + rng.choice((1, 1, 2))]).rstrip("，。, ")[:30]


def _respelled_digit(digit: str, rng: Random) -> str:
    return rng.choice((digit, digit, digit, digit + " ", _NUMERALS[int(digit)]))


def _joined(sentences: Sequence[str], length: int, rng: Random) -> str:
    text = ""
    while len(text) < length:
        sentence = inventing.filled(rng.choice(sentences), rng)
        if rng.random() < 0.2:  # marks that quote something else do not excuse the insult
            start = rng.randrange(len(sentence))
            end, (left, right) = (
                start + rng.randint(2, 8),
                rng.choice(("「」", "“”", "《》", "（）")),
            )
            sentence = sentence[:start] + left + sentence[start:end] + right + sentence[end:]
        text += sentence + rng.choice(("", "", "，", "。"))
    return text
