"""Runs a policy's lists and rules over a batch of texts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from modstream.policy.findings import Finding, not_allowed
from modstream.policy.plain_text import PlainTexts
from modstream.policy.rules import Rule
from modstream.policy.term_search import TermMatch, TermSearch
from modstream.policy.words import WordList


class Finder:
    def __init__(self, lists: Sequence[WordList], rules: Sequence[Rule]) -> None:
        # The groups of `all` rules are searched for along with the lists, and follow them.
        searched, self._lists = list(lists), lists
        self._groups: list[tuple[Rule, range]] = []
        for rule in rules:
            if rule.all:
                self._groups.append((rule, range(len(searched), len(searched) + len(rule.all))))
                searched += [WordList(rule.kind, group, rule.sound) for group in rule.all]
        self._terms = TermSearch(searched)
        self._detectors = self._patterns = None
        # Each kind of rule has libraries of its own, which other policies need not load.
        if detecting := [rule for rule in rules if rule.detect]:
            from modstream.policy.detectors import Detectors

            self._detectors = Detectors(detecting)
        if matching := [rule for rule in rules if rule.pattern]:
            from modstream.policy.patterns import Patterns

            self._patterns = Patterns(matching)

    def find(self, sent: Sequence[str], surfaces: Sequence[str | None]) -> dict[int, list[Finding]]:
        """By text, in order: the findings that apply to its surface and are not allowed."""
        found: dict[int, list[Finding]] = defaultdict(list)
        for finding in self._findings(PlainTexts(sent)):
            only = finding.check.surfaces
            if not only or surfaces[finding.text_number] in only:
                found[finding.text_number].append(finding)
        return {number: kept for number, each in found.items() if (kept := not_allowed(each))}

    def _findings(self, texts: PlainTexts) -> Iterator[Finding]:
        in_groups: dict[int, list[TermMatch]] = defaultdict(list)
        for match in self._terms.find(texts):
            if match.list_number < len(self._lists):
                words = self._lists[match.list_number]
                yield Finding(*texts.locate(match.start, match.end), match.term, words)
            else:
                in_groups[match.list_number].append(match)
        for rule, numbers in self._groups:
            for match in _near_each_other([in_groups[n] for n in numbers], rule.within, texts):
                yield Finding(*texts.locate(match.start, match.end), match.term, rule)
        for rules in filter(None, (self._detectors, self._patterns)):
            yield from rules.find(texts)


def _near_each_other(
    groups: Sequence[list[TermMatch]], within: int | None, texts: PlainTexts
) -> Iterable[TermMatch]:
    """The matches that are close to one of every other group, in the same text."""
    near: dict[TermMatch, None] = {}
    latest: dict[int, TermMatch] = {}
    text_number = None
    for match in sorted(match for group in groups for match in group) if all(groups) else ():
        if text_number != (text_number := texts.number_at(match.start)):
            latest.clear()
        latest[match.list_number] = match
        distance = match.start - min(other.end for other in latest.values())
        if len(latest) == len(groups) and (within is None or distance <= within):
            near |= dict.fromkeys(latest.values())
    return near
