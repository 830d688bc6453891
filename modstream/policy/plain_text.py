"""Texts as lists and rules read them, with offsets back into the texts as sent."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

from modstream.text.folding import FoldTable, fold_look_alikes
from modstream.text.markup import visible_many, visible_with_origins

END = "\x02"  # stands between texts; folding removes every control character

_LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
_RIGHT_TO_LEFT = "\u202e"
_SHOWN_BACKWARDS = re.compile(f"{_RIGHT_TO_LEFT}[^\u202c\u2069{_LINE_BREAKS}]*")
_ONE_SHOWN_CHARACTER = re.compile(r"&#?\w+;|\[[^\[\]]*\]|:[\w+-]+:|.", re.DOTALL)
_FOLDS = FoldTable(lambda c: "\n" if c in _LINE_BREAKS else fold_look_alikes(c))


def plain(text: str) -> str:
    """Folded with its look-alikes, and with its line breaks kept."""
    return text.translate(_FOLDS)


class PlainTexts:
    """A batch without markup, in display order and folded. One search of `joined` covers it."""

    def __init__(self, sent: Sequence[str]) -> None:
        self.sent = sent
        self.each = [plain(_in_display_order(shown)) for shown in visible_many(sent)]
        self.joined = END.join(["", *self.each, ""])
        self.starts = list(accumulate([len(text) + 1 for text in self.each], initial=1))
        self._traces: dict[int, tuple[str, Sequence[int], list[int]]] = {}

    def number_at(self, place: int) -> int:
        return bisect(self.starts, place) - 1

    def locate(self, start: int, end: int) -> tuple[int, int, int]:
        """For a span of `joined`: which text it lies in, and its span in that text as sent."""
        index = self.number_at(start)
        if index not in self._traces:
            self._traces[index] = _trace(self.sent[index])
        shown, origins, folded_ends = self._traces[index]
        text, offset = self.sent[index], self.starts[index]
        first, last = bisect(folded_ends, start - offset), bisect(folded_ends, end - 1 - offset)
        covered = origins[first : last + 1]
        final = max(covered)
        if text[final] != shown[last] and (markup := _ONE_SHOWN_CHARACTER.match(text, final)):
            return index, min(covered), markup.end()
        return index, min(covered), final + 1

    def as_sent(self, start: int, end: int) -> str:
        index, start, end = self.locate(start, end)
        return self.sent[index][start:end]


def _in_display_order(text: str) -> str:
    if _RIGHT_TO_LEFT not in text:
        return text
    return _SHOWN_BACKWARDS.sub(lambda found: found[0][::-1], text)


def _trace(text: str) -> tuple[str, Sequence[int], list[int]]:
    """The text as shown; and for each of its characters, its origin and where its fold ends."""
    shown, origins = visible_with_origins(text)
    for found in _SHOWN_BACKWARDS.finditer(shown):
        origins[found.start() : found.end()] = origins[found.start() : found.end()][::-1]
    shown = _in_display_order(shown)
    return shown, origins, list(accumulate(map(len, map(_FOLDS.__getitem__, map(ord, shown)))))
