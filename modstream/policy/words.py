"""Deny, review and allow terms, found through disguises by Aho-Corasick."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from ahocorasick_rs import AhoCorasick

from modstream.policy.false_matches import is_accident
from modstream.policy.spellings import FOLDED, LETTERS, SOUNDS, SYMBOLS, Spelling
from modstream.text.normalize import HAN, fold
from modstream.verdict import Action, Hit, Reason

Kind = Literal["allow", "deny", "review"]  # in order of precedence
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class WordList:
    kind: Kind
    terms: Sequence[str]
    sound: bool = False
    surfaces: Sequence[str] = ()  # empty: everywhere
    name: str | None = None
    category: str | None = None

    @property
    def reason(self) -> Reason:
        action: Action = "block" if self.kind == "deny" else "review"
        return Reason(kind="term", category=self.category, action=action, rule=self.name)


class _Match(NamedTuple):
    start: int
    end: int
    term: str
    words: WordList


class _Matcher:
    """Finds all the terms that are compared in one spelling."""

    def __init__(self, spelling: Spelling, entries: Sequence[tuple[str, str, WordList]]) -> None:
        patterns, self._terms, self._lists = zip(*entries, strict=True)
        self._spelling = spelling
        self._search = AhoCorasick(patterns, store_patterns=False).find_matches_as_indexes

    def find(
        self, texts: Sequence[str], surfaces: Sequence[str | None]
    ) -> Iterator[tuple[int, Iterator[_Match]]]:
        search, spelling = self._search, self._spelling
        for index, text in enumerate(texts):
            if candidates := search(text.translate(spelling), True):
                yield index, self._confirmed(text, surfaces[index], candidates)

    def _confirmed(
        self, text: str, surface: str | None, candidates: Iterable[tuple[int, int, int]]
    ) -> Iterator[_Match]:
        folded = text.translate(FOLDED)
        folded_ends, spelled_ends = FOLDED.ends(text), self._spelling.ends(folded)
        for pattern, start, end in candidates:
            term, words = self._terms[pattern], self._lists[pattern]
            if words.surfaces and surface not in words.surfaces:
                continue
            matched = sorted({bisect(spelled_ends, at) for at in range(start, end)})
            if self._spelling is SOUNDS and not _same_syllables(folded, matched, term):
                continue
            if not is_accident(folded, matched, term):
                first, last = bisect(folded_ends, matched[0]), bisect(folded_ends, matched[-1])
                yield _Match(first, last + 1, term, words)


def _same_syllables(folded: str, matched: Sequence[int], term: str) -> bool:
    """`xian` is 先 or 西安, but 先 is not 西安, and neither is part of 想."""
    characters = "".join(folded[at] for at in matched)
    found = list(pairwise([0, *SOUNDS.ends(characters)]))
    wanted = list(pairwise([0, *SOUNDS.ends(fold(term))]))
    return found[-1][1] == wanted[-1][1] and all(
        syllable in wanted
        for syllable, character in zip(found, characters, strict=True)
        if HAN.match(character)
    )


class WordLists:
    def __init__(self, lists: Iterable[WordList]) -> None:
        by_letters, by_symbols, by_sounds = [], [], []
        for words in lists:
            for term in dict.fromkeys(words.terms):
                pattern = term.translate(SYMBOLS)
                if not pattern.isalnum() and pattern != term.translate(LETTERS):
                    by_symbols.append((pattern, term, words))
                elif words.sound:
                    by_sounds.append((term.translate(SOUNDS), term, words))
                else:
                    by_letters.append((pattern, term, words))
        groups = ((LETTERS, by_letters), (SYMBOLS, by_symbols), (SOUNDS, by_sounds))
        self._matchers = [_Matcher(spelling, entries) for spelling, entries in groups if entries]

    def find(
        self, texts: Sequence[str], surfaces: Sequence[str | None]
    ) -> Iterator[tuple[int, list[Reason], list[Hit]]]:
        """For each text with hits: its index, a reason for each list, and the hits in order."""
        found: dict[int, list[_Match]] = {}
        for matcher in self._matchers:
            for index, matches in matcher.find(texts, surfaces):
                found.setdefault(index, []).extend(matches)
        for index, candidates in found.items():
            if kept := _not_allowed(candidates):
                hits = {(m.start, m.end): Hit(m.term, m.start, m.end) for m in kept}
                yield index, list(dict.fromkeys(m.words.reason for m in kept)), list(hits.values())


def _not_allowed(matches: Iterable[_Match]) -> list[_Match]:
    """Drop what lies inside an allow term."""
    kept = []
    allowed_until = 0
    for match in sorted(matches, key=lambda m: (m.start, -m.end, KINDS.index(m.words.kind))):
        if match.words.kind == "allow":
            allowed_until = max(allowed_until, match.end)
        elif match.end > allowed_until:
            kept.append(match)
    return kept


def masked(text: str, hits: Iterable[Hit]) -> str:
    """One `*` for each code point of a hit, so that offsets still apply."""
    characters = list(text)
    for hit in hits:
        characters[hit.start : hit.end] = "*" * (hit.end - hit.start)
    return "".join(characters)
