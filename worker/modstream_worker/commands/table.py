"""Verdicts as a table that grows row by row. Users' text cannot drive the terminal."""

import sys
from collections.abc import Sequence

import regex
from rich.console import Console
from rich.text import Text

from modstream.failure import Failure
from modstream.verdict import Verdict

_ACTION_STYLES = {"pass": "green", "review": "yellow", "block": "bold red"}
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]")
_CONTROL_PICTURES = 0x2400
_SHOWN_CHARACTERS = 300
_WIDEST_ID_COLUMN = 40  # a longer id, as from a shifted row, sticks out


def printable(text: str) -> str:
    """Replaces one character with one, so that offsets still apply."""
    return _UNPRINTABLE.sub(
        lambda found: chr(_CONTROL_PICTURES + ord(found[0])) if found[0] < " " else "\ufffd", text
    )


class Table:
    """Each row shows an id, one or more verdicts on the same text, and that text."""

    def __init__(self, *verdict_titles: str) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        self._titles = verdict_titles
        self._id_width = 0
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]

    def add(self, rows: Sequence[Sequence[Verdict | Failure]]) -> None:
        if not rows:
            return
        ids = [printable(str(row[0].id)) for row in rows]
        started = self._id_width
        self._id_width = min(max(self._id_width, 4, *map(len, ids)), _WIDEST_ID_COLUMN)
        lines = [self._line(identifier, row) for identifier, row in zip(ids, rows, strict=True)]
        if not started:
            titles = "".join(f"{title:<8}score  {'label':<11}" for title in self._titles)
            lines.insert(0, Text(f"{'id':<{self._id_width}}  {titles}text", "bold"))
        with self._console:
            for line in lines:
                self._console.print(line)

    def _line(self, identifier: str, results: Sequence[Verdict | Failure]) -> Text:
        line = Text(f"{identifier:<{self._id_width}}  ")
        for result in results:
            if isinstance(result, Failure):
                return line.append(f"{'error':<8}{printable(result.error)}", "magenta")
            line.append(f"{result.action:<8}", _ACTION_STYLES[result.action])
            line.append(f"{result.score:.3f}  {printable(result.label):<10} ")
            last = result
        return line.append_text(_highlighted(last))


def _highlighted(verdict: Verdict) -> Text:
    shown = verdict.masked or verdict.text or ""
    texts = {None: shown} if isinstance(shown, str) else shown
    line = Text(" | ").join(_marked(verdict, field, text) for field, text in texts.items())
    notes = [": ".join(filter(None, [r.field, r.rule or r.category])) for r in verdict.reasons]
    if notes := list(dict.fromkeys(filter(None, notes + [hit.term for hit in verdict.hits]))):
        line.append(f"  [{printable(', '.join(notes))}]", "dim")
    return line


def _marked(verdict: Verdict, field: str | None, whole: str) -> Text:
    text = Text(printable(whole[:_SHOWN_CHARACTERS]))
    for style, marks in (("underline", verdict.spans or ()), ("reverse", verdict.hits)):
        for mark in marks:
            if mark.field == field:
                text.stylize(style, mark.start, mark.end)
    if len(whole) > _SHOWN_CHARACTERS:
        text.append("…")
    return text
