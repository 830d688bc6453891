"""Finds terms through their disguises: Aho-Corasick on a skeleton, less false matches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapreplace
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from modstream.policy.false_matches import is_false_match
from modstream.policy.plain_text import END, PlainTexts
from modstream.policy.repeats import parts_of, places_of
from modstream.policy.skeletons import CHINESE, LETTERS, SYMBOLS, Alphabet, Skeleton
from modstream.policy.words import WordList
from modstream.text.folding import HAN, fold

_WINDOW = 8_192  # characters searched at once, which bounds the candidates held in memory
_MOST_OVERLAPPING = 8  # candidates of one list that are examined at any one character
_AS_SPELLED = Alphabet(str)


class TermMatch(NamedTuple):
    start: int  # in `PlainTexts.joined`
    end: int
    term: str
    list_number: int


class _Entry(NamedTuple):
    spelled: str  # in the automaton's alphabet
    plain: str
    term: str
    list_number: int


class _Automaton:
    """The terms that are spelled in one alphabet."""

    def __init__(self, entries: Sequence[_Entry]) -> None:
        patterns = Skeleton(END.join(entry.spelled for entry in entries), _AS_SPELLED).text
        groups: dict[tuple[str, int], list[_Entry]] = defaultdict(list)
        for pattern, entry in zip(patterns.split(END), entries, strict=True):
            groups[pattern, entry.list_number].append(entry)
        self._groups = list(groups.values())
        for group in self._groups:
            if len(group) > 1:
                group.sort(key=lambda entry: len(entry.spelled))
        self._longest = max(len(pattern) for pattern, _ in groups)
        self._shortest = [len(group[0].spelled) for group in self._groups]
        automaton = AhoCorasick([pattern for pattern, _ in groups], store_patterns=False)
        self._search = automaton.find_matches_as_indexes

    def find(self, text: str, skeleton: Skeleton) -> Iterator[tuple[_Entry, list[int]]]:
        """Each term that the skeleton holds, with the places in `text` that spell it."""
        for group, start, end in self._candidates(skeleton):
            runs = skeleton.runs(start, end)
            for part in [runs] if len(runs) > 1 else [[each] for each in parts_of(runs[0])]:
                length, previous = sum(map(len, part)), None
                for entry in group:
                    if len(entry.spelled) > length:
                        break
                    places = places_of(entry.spelled, part, text)
                    if places and places != previous:
                        yield entry, (previous := places)

    def _candidates(self, skeleton: Skeleton) -> Iterator[tuple[list[_Entry], int, int]]:
        """From left to right, longest first, and at most `_MOST_OVERLAPPING` deep for each list."""
        latest_ends: dict[int, list[int]] = defaultdict(lambda: [0] * _MOST_OVERLAPPING)
        run_starts, shortest = skeleton.run_starts, self._shortest
        for offset in range(0, len(skeleton.text), _WINDOW):
            window = skeleton.text[offset : offset + _WINDOW + self._longest]
            found = [
                (offset + start, -offset - end, number)
                for number, start, end in self._search(window, overlapping=True)
                if start < _WINDOW
                and run_starts[offset + end] - run_starts[offset + start] >= shortest[number]
            ]
            for start, minus_end, number in sorted(found):
                ends = latest_ends[self._groups[number][0].list_number]
                if ends[0] <= start:
                    heapreplace(ends, -minus_end)
                    yield self._groups[number], start, -minus_end


class TermSearch:
    def __init__(self, lists: Iterable[WordList]) -> None:
        by_spelling: dict[Alphabet, list[_Entry]] = defaultdict(list)
        by_sound: list[_Entry] = []
        for number, words in enumerate(lists):
            for alphabet, entry in _spelled(words.terms, number):
                by_spelling[alphabet].append(entry)
                if words.sound and alphabet is not SYMBOLS:
                    by_sound.append(entry)
        self._by_spelling = {key: _Automaton(entries) for key, entries in by_spelling.items()}
        self._by_sound = _Automaton(list(_pronounced(by_sound))) if by_sound else None

    def find(self, texts: PlainTexts) -> Iterator[TermMatch]:
        """One match for each span and list; a match by spelling comes before one by sound."""
        text, seen = texts.joined, set[tuple[int, int, int]]()
        for by_sound, candidates in enumerate((self._spellings(texts), self._sounds(text))):
            for entry, places in candidates:
                span = (places[0], places[-1] + 1, entry.list_number)
                if span not in seen and not is_false_match(
                    text, places, entry.plain, bool(by_sound)
                ):
                    seen.add(span)
                    yield TermMatch(span[0], span[1], entry.term, entry.list_number)

    def _spellings(self, texts: PlainTexts) -> Iterator[tuple[_Entry, list[int]]]:
        for alphabet, automaton in self._by_spelling.items():
            for entry, places in automaton.find(texts.joined, Skeleton(texts.joined, alphabet)):
                if not _is_ambiguous_when_folded(entry.term) or entry.term in texts.as_sent(
                    places[0], places[-1] + 1
                ):
                    yield entry, places

    def _sounds(self, text: str) -> Iterator[tuple[_Entry, list[int]]]:
        if not self._by_sound:
            return
        from modstream.policy import sounds  # loads large dictionaries

        read = sounds.read_pinyin(text)
        usual = Skeleton(read, sounds.USUAL_SOUNDS)
        for skeleton in (usual, Skeleton(sounds.with_umlauts(read), sounds.OTHER_SOUNDS)):
            for entry, places in self._by_sound.find(text, skeleton):
                yield entry, sounds.with_typed_letters(read, places)


def _spelled(terms: Sequence[str], list_number: int) -> Iterator[tuple[Alphabet, _Entry]]:
    """Each term in the smallest alphabet that holds all of it."""
    plains = PlainTexts(terms).each
    spellings = (alphabet.spell(plains) for alphabet in (SYMBOLS, LETTERS, CHINESE))
    for term, folded, whole, letters, chinese in zip(terms, plains, *spellings, strict=True):
        alphabet = CHINESE if whole == chinese else LETTERS if whole == letters else SYMBOLS
        yield alphabet, _Entry(whole, folded, term, list_number)


def _pronounced(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    from modstream.policy.sounds import pronunciations

    for _, folded, term, list_number in entries:
        for syllables in pronunciations(folded):
            yield _Entry(syllables, folded, term, list_number)


def _is_ambiguous_when_folded(term: str) -> bool:
    """Whether it is one character whose simplified form is also another character: 幹 and 干."""
    if len(term) > 1 or not HAN.match(term) or fold(term) == term:
        return False
    return bool(fold(term).encode("big5", "ignore"))  # Big5 holds the traditional characters
