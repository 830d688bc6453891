"""The forms in which terms and texts are compared. Each maps a text character by character."""

import unicodedata
from collections.abc import Callable
from itertools import accumulate

from modstream.text.normalize import HAN, fold

_REMEMBERED_CHARACTERS = 65_536


class Spelling(dict[int, str]):
    """A `str.translate` table that folds a character and then respells it."""

    def __init__(self, respell: Callable[[str], str]) -> None:
        self._respell = respell  # takes one folded character

    def __missing__(self, code: int) -> str:
        spelled = "".join(map(self._respell, fold(chr(code))))
        if len(self) < _REMEMBERED_CHARACTERS:
            self[code] = spelled
        return spelled

    def ends(self, text: str) -> list[int]:
        """Where each character's spelling ends in `text.translate(self)`."""
        return list(accumulate(map(len, map(self.__getitem__, map(ord, text)))))


def _letter(character: str) -> str:
    return character if unicodedata.category(character)[0] in "LMN" else ""


def _sound(character: str) -> str:
    if not HAN.match(character):
        return _letter(character)
    from pypinyin import lazy_pinyin  # loads large dictionaries

    return lazy_pinyin(character)[0]


FOLDED = Spelling(str)
LETTERS = Spelling(_letter)  # without spaces and symbols
SYMBOLS = Spelling(str.strip)  # without spaces, for terms that have symbols of their own
SOUNDS = Spelling(_sound)  # as LETTERS, with Chinese characters in toneless pinyin
