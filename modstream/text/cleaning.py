"""Folds a whole batch of texts, and removes what was put between their characters.

The batch is one array of code points, so no step loops over characters in Python.
"""

import sys
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from modstream.text.folding import LONGEST_FOLD, fold, fold_look_alikes
from modstream.text.sequences import Ints, positions_in, ranges

Codes = NDArray[np.uint32]
Flags = NDArray[np.bool_]
Kinds = NDArray[np.uint8]

MOST_REPEATS = 3  # of one character in a row; digits are exempt

_BOUNDARY = sys.maxunicode + 1  # stands between texts. It folds to NUL, which nothing else does
# A character's kind, as bits.
_FILLER, _HAN, _LATIN, _APOSTROPHE, _PUNCTUATION, _EMOJI, _DIGIT = (1 << bit for bit in range(7))
_SEPARATOR = _FILLER | _PUNCTUATION | _EMOJI
_KINDS = {
    _LATIN: regex.compile("[a-z]"),
    _DIGIT: regex.compile("[0-9]"),
    _FILLER | _APOSTROPHE: regex.compile("'"),
    _PUNCTUATION: regex.compile(r'[,。!?:;"、()《》]'),
    _EMOJI: regex.compile(r"(?![#*])\p{Emoji}"),
    _FILLER: regex.compile(r"[^\p{L}\p{M}\p{N}]"),  # spaces and symbols, which carry no meaning
    _HAN: regex.compile(r"\p{Script=Han}"),
}
# Spammers pad Chinese with marks from any other script.
_STRAY = regex.compile(r"[^\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]")


class Cleaner:
    """Thread-safe: its tables fill on demand, and a character's size is written last."""

    def __init__(self, *, undisguise: bool) -> None:
        self._undisguise = undisguise
        self._folds = np.zeros((LONGEST_FOLD, _BOUNDARY + 1), np.uint32)
        self._kinds = np.zeros(_BOUNDARY + 1, np.uint8)  # by folded character
        self._sizes = np.zeros(_BOUNDARY + 1, np.uint8)  # of the fold, plus one; 0: not yet met
        self._sizes[_BOUNDARY] = 2

    def __call__(self, texts: Sequence[str]) -> list[str]:
        return _text(self._clean(_codes(texts))[0]).split("\0")[2:-2] if len(texts) else []

    def with_origins(self, text: str) -> tuple[str, list[int]]:
        """The cleaned text, and for each of its characters the index that it came from."""
        codes = _codes([text])
        cleaned, kept = self._clean(codes)
        origins = np.repeat(np.arange(len(codes)) - 2, self._sizes[codes] - 1)[kept]
        return _text(cleaned[2:-2]), origins[2:-2].tolist()

    def _clean(self, codes: Codes) -> tuple[Codes, Flags]:
        """The characters that stay, and which of the folded ones they are."""
        folded = self._fold(codes)
        kinds = self._kinds.take(folded)
        kept = np.ones(len(folded), np.bool_)
        kept[_inside(*_inserted_fillers(kinds))] = False
        if self._undisguise:
            kept[_inside(*_gaps_between_lone_characters(kinds))] = False
            rest = np.flatnonzero(kept)
            kept[rest[_surplus_repeats(folded.take(rest), self._kinds)]] = False
        return folded[kept], kept

    def _fold(self, codes: Codes) -> Codes:
        sizes = self._sizes.take(codes)
        if not sizes.all():
            for code in set(codes[sizes == 0].tolist()):
                self._learn(code)
            sizes = self._sizes.take(codes)
        folded = self._folds[0].take(codes)
        odd = np.flatnonzero(sizes != 2)  # those that fold to nothing, or to several
        if not len(odd):
            return folded
        extra = sizes[odd].astype(np.int64) - 2
        more = np.maximum(extra, 0)
        owners = np.repeat(odd, more)
        folded = np.insert(folded, owners + 1, self._folds[positions_in(more) + 1, codes[owners]])
        return np.delete(folded, (odd + np.cumsum(more))[extra < 0])

    def _learn(self, code: int) -> None:
        folded = (fold_look_alikes if self._undisguise else fold)(chr(code))
        for place, character in enumerate(folded):
            kind = next((kind for kind, test in _KINDS.items() if test.match(character)), 0)
            stray = self._undisguise and not kind and _STRAY.match(character)
            self._kinds[ord(character)] = _FILLER if stray else kind
            self._folds[place, code] = ord(character)
        self._sizes[code] = len(folded) + 1


def _codes(texts: Sequence[str]) -> Codes:
    """With a boundary between texts, and two at either end, so that rules can look past a text."""
    joined = "\0".join(["", "", *texts, "", ""]).encode("utf-32-le", "surrogatepass")
    codes = np.frombuffer(bytearray(joined), np.uint32)
    codes[np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) + 1] = _BOUNDARY
    codes[[0, 1, -1]] = _BOUNDARY
    return codes


def _text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def _runs(inside: Flags) -> tuple[Ints, Ints]:
    """Starts and ends of the stretches of True. The first and last flags must be False."""
    edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
    return edges[::2], edges[1::2]


def _inside(starts: Ints, ends: Ints) -> Ints:
    return ranges(starts, ends - starts)


def _inserted_fillers(kinds: Kinds) -> tuple[Ints, Ints]:
    """Fillers beside a Han character, or between single letters, as in `s.b`."""
    starts, ends = _runs(kinds & _FILLER != 0)
    before, after = kinds[starts - 1], kinds[ends]
    in_word = (kinds[starts - 2] | kinds[ends + 1]) & (_LATIN | _APOSTROPHE) != 0
    spelled_out = (before & after & _LATIN != 0) & ~in_word & (kinds[starts] & _APOSTROPHE == 0)
    inserted = ((before | after) & _HAN != 0) | spelled_out
    return starts[inserted], ends[inserted]


def _gaps_between_lone_characters(kinds: Kinds) -> tuple[Ints, Ints]:
    """As in `(蠢)(货)` or `蠢，货`. An emoji may be a word, so is cut only from longer chains."""
    starts, ends = _runs((kinds & _SEPARATOR != 0) & (kinds & _APOSTROPHE == 0))
    letters, word = _HAN | _LATIN, _HAN | _LATIN | _DIGIT | _APOSTROPHE
    flanked = (kinds[starts - 1] & letters != 0) & (kinds[ends] & letters != 0)
    lone = flanked & ((kinds[starts - 2] | kinds[ends + 1]) & word == 0)
    starts, ends = starts[lone], ends[lone]
    linked = np.zeros(len(starts) + 1, np.bool_)
    linked[1:-1] = starts[1:] == ends[:-1] + 1
    has_emoji = np.zeros(len(starts), np.bool_)
    is_emoji = kinds[_inside(starts, ends)] & _EMOJI != 0
    has_emoji[np.repeat(np.arange(len(starts)), ends - starts)[is_emoji]] = True
    gone = ~has_emoji | linked[1:] | linked[:-1]
    return starts[gone], ends[gone]


def _surplus_repeats(codes: Codes, kinds: Kinds) -> Ints:
    """The indices of characters that repeat more than `MOST_REPEATS` times in a row."""
    places = np.flatnonzero(codes[MOST_REPEATS:] == codes[:-MOST_REPEATS]) + MOST_REPEATS
    for back in range(1, MOST_REPEATS):
        places = places[codes[places - back] == codes[places]]
    return places[(codes[places] != 0) & (kinds[codes[places]] != _DIGIT)]


PLAIN, UNDISGUISED = Cleaner(undisguise=False), Cleaner(undisguise=True)
