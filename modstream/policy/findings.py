"""What lists and rules find in a text, and how a verdict reports it."""

from collections.abc import Iterable
from typing import NamedTuple

from modstream.policy.rules import Rule
from modstream.policy.words import KINDS, WordList
from modstream.verdict import Hit, Reason

MAX_REPORTED_HITS = 1_000  # keeps a verdict small enough for Kafka; all hits count and are masked


class Finding(NamedTuple):
    text_number: int
    start: int  # in the text as sent
    end: int
    term: str  # from the policy, never from the text
    check: WordList | Rule


def not_allowed(findings: Iterable[Finding]) -> list[Finding]:
    """In text order, without those that lie inside an allowed span."""
    kept, allowed_until = [], 0
    for finding in sorted(findings, key=lambda f: (f.start, -f.end, KINDS.index(f.check.kind))):
        if finding.check.kind == "allow":
            allowed_until = max(allowed_until, finding.end)
        elif finding.end > allowed_until:
            kept.append(finding)
    return kept


def reasons(findings: Iterable[Finding]) -> Iterable[Reason]:
    """One for each list or rule."""
    checks = {id(finding.check): finding.check for finding in findings}
    return dict.fromkeys(
        Reason(
            kind="rule" if isinstance(check, Rule) else "term",
            category=check.category,
            action="block" if check.kind == "deny" else "review",
            rule=check.name,
        )
        for check in checks.values()
    )


def hits(findings: Iterable[Finding]) -> tuple[Hit, ...]:
    """One for each distinct span, named after the first finding there."""
    by_span: dict[tuple[int, int], Hit] = {}
    for _, start, end, term, _ in findings:
        by_span.setdefault((start, end), Hit(term, start, end))
        if len(by_span) == MAX_REPORTED_HITS:
            break
    return tuple(by_span.values())


def masked(text: str, findings: Iterable[Finding]) -> str:
    """One `*` for each code point of a finding, so that offsets still apply."""
    characters = list(text)
    for finding in findings:
        characters[finding.start : finding.end] = "*" * (finding.end - finding.start)
    return "".join(characters)
