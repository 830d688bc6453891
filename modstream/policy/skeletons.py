"""Plain text with only the characters that count, so that an exact search sees through filler."""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from modstream.policy.plain_text import END
from modstream.text.folding import HAN

STROKES = "丶丨丿乀乁乛亅丷灬"  # letters to Unicode, filler to a reader

_UNKNOWN, _DROPPED = 0, 1
_CODE_POINTS = 0x110000


class Alphabet:
    """Says what stands for each plain character in a skeleton: one character, or none."""

    def __init__(self, respell: Callable[[str], str]) -> None:
        self._respell = respell
        self._table = np.zeros(_CODE_POINTS, np.uint32)  # filled as characters are met
        self._table[ord(END)] = ord(END)

    def respell(self, text: str) -> NDArray[np.uint32]:
        codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        respelled = self._table.take(codes)
        if not respelled.all():
            for code in np.unique(codes[respelled == _UNKNOWN]).tolist():
                self._table[code] = ord(self._respell(chr(code)) or chr(_DROPPED))
            respelled = self._table.take(codes)
        return respelled

    def spell(self, terms: Sequence[str]) -> list[str]:
        """Each plain term in this alphabet, with its repeats."""
        codes = self.respell(END.join(terms))
        return _decode(codes[codes != _DROPPED]).split(END) if terms else []


class Skeleton:
    """`text` is the plain text in an alphabet, with each run of one character written once."""

    def __init__(self, plain: str, alphabet: Alphabet) -> None:
        codes = alphabet.respell(plain)
        self._places = np.flatnonzero(codes != _DROPPED)
        codes = codes[self._places]
        starts_run = np.ones(len(codes) + 1, np.bool_)
        starts_run[1:-1] = (codes[1:] != codes[:-1]) | (codes[1:] == ord(END))
        self.run_starts = np.flatnonzero(starts_run).data  # counting every repeat
        self.text = _decode(codes[starts_run[:-1]])

    def runs(self, start: int, end: int) -> list[list[int]]:
        """For each character of `text[start:end]`, the places in the plain text of its run."""
        starts = self.run_starts[start : end + 1].tolist()
        places = self._places[starts[0] : starts[-1]].tolist()
        return [places[left - starts[0] : right - starts[0]] for left, right in pairwise(starts)]


def _decode(codes: NDArray[np.uint32]) -> str:
    return codes.tobytes().decode("utf-32-le")


def letter(character: str) -> str:
    is_letter = unicodedata.category(character)[0] in "LMN" and character not in STROKES
    return character if is_letter else ""


def chinese(character: str) -> str:
    return letter(character) if HAN.match(character) else ""


CHINESE = Alphabet(chinese)
LETTERS = Alphabet(letter)  # of any script, and digits
SYMBOLS = Alphabet(str.strip)  # all but spaces, for terms that have symbols of their own
