"""Rules with a regular expression, on RE2, whose time is linear in the text."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import re2

from modstream.policy.findings import Finding
from modstream.policy.plain_text import PlainTexts
from modstream.policy.rules import Rule

# Finding one match is linear, but finding them all need not be. The last covers the rest.
_MOST_MATCHES = 100
_MEMORY_BYTES = 64 << 20  # for the states of all the patterns together


def _options() -> re2.Options:
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MEMORY_BYTES
    return options


def compile_pattern(pattern: str) -> Any:
    """Raises `ValueError`, with the cause."""
    try:
        compiled = re2.compile(pattern, _options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"not a regular expression that RE2 takes: {cause}") from None
    if compiled.search(""):
        raise ValueError("matches even an empty text")
    return compiled


class Patterns:
    """Each pattern is tried on a text as sent, and on its plain form."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [(rule, compile_pattern(str(rule.pattern))) for rule in rules]
        self._all = re2.Set.SearchSet(_options())
        for rule in rules:
            self._all.Add(rule.pattern)
        try:
            self._all.Compile()
        except re2.error:
            raise ValueError("the patterns are too large together") from None

    def find(self, texts: PlainTexts) -> Iterator[Finding]:
        matching = self._all.Match
        for number, (sent, plain) in enumerate(zip(texts.sent, texts.each, strict=True)):
            encoded = sent.encode(errors="replace")  # a lone surrogate becomes one `?`
            if found := matching(encoded):
                for rule, start, end in self._matches(found, encoded.decode()):
                    yield Finding(number, start, end, str(rule.name), rule)
            if plain != sent and (found := matching(plain.encode())):
                offset = texts.starts[number]
                for rule, start, end in self._matches(found, plain):
                    yield Finding(*texts.locate(offset + start, offset + end), str(rule.name), rule)

    def _matches(self, numbers: list[int], text: str) -> Iterator[tuple[Rule, int, int]]:
        for number in sorted(numbers):
            rule, pattern = self._rules[number]
            for count, found in enumerate(islice(pattern.finditer(text), _MOST_MATCHES), 1):
                start, end = found.start(), found.end() if count < _MOST_MATCHES else len(text)
                if start < end:
                    yield rule, start, end
