"""Chinese characters and typed pinyin as toneless syllables, one character for each syllable."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice, product

from pypinyin.constants import PHRASES_DICT, PINYIN_DICT
from pypinyin.contrib.tone_convert import to_normal

from modstream.policy.skeletons import Alphabet, chinese, letter

_REST_OF_SYLLABLE = "\x03"  # stands for each typed letter after a syllable's first

_FIRST_SYLLABLE = 0xE0200  # an invisible block, which plain text never holds
_COMMON_READING = 0.05  # its share of the dictionary's phrases with that character
_MOST_PRONUNCIATIONS = 8  # of one term
_LONGEST_PINYIN = 60  # letters
_LATIN_WORD = re.compile(r"[a-z](?:(?:[ .*_-][a-z](?![a-z])){2,}|[a-z]*)")  # or w e i x i n
_NEXT_LETTER = re.compile(rf"[ .*_-]?{_REST_OF_SYLLABLE}")

_toneless = cache(to_normal)


def _readings_in_phrases() -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase, readings in PHRASES_DICT.items():
        for character, reading in zip(phrase, readings, strict=False):
            counts[character][_toneless(reading[0])] += 1
    return dict(counts)


_IN_PHRASES = _readings_in_phrases()
_SYLLABLES = {
    pinyin: chr(code)
    for code, pinyin in enumerate(sorted(set().union(*_IN_PHRASES.values())), _FIRST_SYLLABLE)
    if re.search("[aeiouv]", pinyin)
}
_ALL_SYLLABLES = frozenset(_SYLLABLES.values())


@lru_cache(maxsize=65_536)
def _readings(character: str) -> str:
    """Its usual syllable, then any other common one. What has no reading stands for itself."""
    if character in _ALL_SYLLABLES:
        return character
    usual = _toneless(PINYIN_DICT.get(ord(character), "").partition(",")[0])
    if usual not in _SYLLABLES:
        return letter(character)
    counts = _IN_PHRASES.get(character, Counter())
    common = (p for p, count in counts.most_common() if count >= _COMMON_READING * counts.total())
    other = next((pinyin for pinyin in common if pinyin != usual), "")
    return _SYLLABLES[usual] + _SYLLABLES.get(other, "")


def _other_reading(character: str) -> str:
    return _readings(character)[-1] if character in _ALL_SYLLABLES or chinese(character) else ""


USUAL_SOUNDS = Alphabet(lambda character: _readings(character)[:1])
OTHER_SOUNDS = Alphabet(_other_reading)  # also drops stray letters and digits


def pronunciations(term: str) -> Iterator[str]:
    """Of a plain term, in syllables."""
    choices = filter(None, map(_readings, read_pinyin(term)))
    return map("".join, islice(product(*choices), _MOST_PRONUNCIATIONS))


def read_pinyin(plain: str) -> str:
    """Turns each Latin word that is pinyin into syllables. The length stays the same."""
    return _LATIN_WORD.sub(_read_word, plain)


def with_umlauts(syllables: str) -> str:
    """Folding makes a typed `ü` a `u`, so `lu` and `nu` have a second reading."""
    for initial in "ln":
        syllables = syllables.replace(_SYLLABLES[initial + "u"], _SYLLABLES[initial + "v"])
    return syllables


def with_typed_letters(read: str, places: Iterable[int]) -> list[int]:
    """`places` in the result of `read_pinyin`, and those of each typed syllable's other letters."""
    letters = []
    for place in places:
        letters.append(place)
        while rest := _NEXT_LETTER.match(read, letters[-1] + 1):
            letters.append(rest.end() - 1)
    return letters


def _read_word(found: re.Match[str]) -> str:
    word = found[0]
    return (len(word) <= _LONGEST_PINYIN and _read_letters(word)) or word


@lru_cache(maxsize=65_536)
def _read_letters(word: str) -> str | None:
    if not (syllables := _split("".join(filter(str.isalpha, word)))):
        return None
    marks = iter(syllables)
    return "".join(next(marks) if character.isalpha() else character for character in word)


@lru_cache(maxsize=65_536)
def _split(letters: str) -> str | None:
    if not letters:
        return ""
    lengths = [length for length in range(6, 0, -1) if letters[:length] in _SYLLABLES]
    # As pinyin is written: `fangan` is fan gan, and fang an would have an apostrophe.
    for length in sorted(lengths, key=lambda length: letters[length:].startswith(tuple("aeo"))):
        if (rest := _split(letters[length:])) is not None:
            first = letters[:length]
            return _SYLLABLES[first].ljust(len(first), _REST_OF_SYLLABLE) + rest
    return None
