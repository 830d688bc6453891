"""Runs a policy's lists and rules over a batch of texts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from modstream.policy.findings import Finding, not_allowed
from modstream.policy.plain_text import PlainTexts
from modstream.policy.rules import Rule
from modstream.policy.term_search import TermMatch, TermSearch
from modstream.policy.words import WordList


class Finder:
    def __init__(self, lists: Sequence[WordList], rules: Sequence[Rule]) -> None:
        # Each group of an `all` rule is searched for as one more list.
        self._lists, self._first_group = list(lists), len(lists)
        self._groups: list[tuple[Rule, range]] = []
        for rule in rules:
            if rule.all:
                first = len(self._lists)
                self._groups.append((rule, range(first, first + len(rule.all))))
                self._lists += [WordList("review", group, rule.sound) for group in rule.all]
        self._terms = TermSearch(self._lists)
        self._searches: list[Callable[[PlainTexts], Iterable[Finding]]] = []
        # Each kind of rule has libraries of its own, which other policies need not load.
        if detecting := [rule for rule in rules if rule.detect]:
            from modstream.policy.detectors import Detectors

            self._searches.append(Detectors(detecting).find)
        if matching := [rule for rule in rules if rule.pattern]:
            from modstream.policy.patterns import Patterns

            self._searches.append(Patterns(matching).find)

    def find(self, sent: Sequence[str], surfaces: Sequence[str | None]) -> dict[int, list[Finding]]:
        """By text, in order: the findings that apply to its surface and are not allowed."""
        texts = PlainTexts(sent)
        found: dict[int, list[Finding]] = defaultdict(list)
        in_groups: dict[int, list[TermMatch]] = defaultdict(list)

        def add(findings: Iterable[Finding]) -> None:
            for finding in findings:
                only = finding.check.surfaces
                if not only or surfaces[finding.text_number] in only:
                    found[finding.text_number].append(finding)

        for match in self._terms.find(texts):
            if match.list_number < self._first_group:
                add([_finding(texts, match, self._lists[match.list_number])])
            else:
                in_groups[texts.number_at(match.start)].append(match)
        for search in self._searches:
            add(search(texts))
        for number, matches in in_groups.items():
            add(list(self._near_each_other(texts, matches, found[number])))
        return {number: kept for number, each in found.items() if (kept := not_allowed(each))}

    def _near_each_other(
        self, texts: PlainTexts, matches: Sequence[TermMatch], others: Sequence[Finding]
    ) -> Iterator[Finding]:
        """For one text. A term inside an allowed span does not count for its group."""
        located = [_finding(texts, match, self._lists[match.list_number]) for match in matches]
        free = set(map(id, not_allowed([*others, *located])))
        usable = sorted(m for m, found in zip(matches, located, strict=True) if id(found) in free)
        for rule, groups in self._groups:
            for match in _close_to_every_group(usable, groups, rule.within):
                yield _finding(texts, match, rule)


def _finding(texts: PlainTexts, match: TermMatch, check: WordList | Rule) -> Finding:
    return Finding(*texts.locate(match.start, match.end), match.term, check)


def _close_to_every_group(
    matches: Iterable[TermMatch], groups: range, within: int | None
) -> Iterable[TermMatch]:
    close: dict[TermMatch, None] = {}
    latest: dict[int, TermMatch] = {}
    for match in matches:
        if match.list_number in groups:
            latest[match.list_number] = match
            distance = match.start - min(other.end for other in latest.values())
            if len(latest) == len(groups) and (within is None or distance <= within):
                close |= dict.fromkeys(latest.values())
    return close
