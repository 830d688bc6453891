"""Verdicts as a table that grows row by row. Users' text cannot drive the terminal."""

from collections.abc import Sequence

import regex
from rich.console import Console
from rich.text import Text

from modstream.failure import Failure
from modstream.json_codec import to_json
from modstream.verdict import Reason, Verdict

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
    """Each row shows an id, one or more verdicts on the same text, and that text.

    Below it come the reasons, one a line, and the kept fields.
    """

    def __init__(self, *verdict_titles: str) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        self._titles = verdict_titles
        self._id_width = 0

    def add(self, rows: Sequence[Sequence[Verdict | Failure]]) -> None:
        if not rows:
            return
        ids = [printable(str(row[0].id)) for row in rows]
        started = self._id_width
        self._id_width = min(max(self._id_width, 4, *map(len, ids)), _WIDEST_ID_COLUMN)
        lines = []
        for identifier, row in zip(ids, rows, strict=True):
            lines += [self._line(identifier, row), *self._notes(row)]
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

    def _notes(self, results: Sequence[Verdict | Failure]) -> list[Text]:
        verdicts = [result for result in results if isinstance(result, Verdict)]
        if len(verdicts) < len(results):
            return []
        notes = [
            f"{title + ': ' if len(verdicts) > 1 else ''}{_in_words(reason)}"
            for title, verdict in zip(self._titles, verdicts, strict=True)
            for reason in verdict.reasons
        ]
        if terms := dict.fromkeys(hit.term for verdict in verdicts for hit in verdict.hits):
            notes.append(f"hits: {', '.join(terms)}")
        if kept := verdicts[-1].kept:
            notes.append(f"kept: {to_json(kept).decode()}")
        indent = " " * (self._id_width + 2)
        return [Text(f"{indent}- {printable(_shortened(note))}", "dim") for note in notes]


def _in_words(reason: Reason) -> str:
    if reason.kind == "model":
        cause = f"the model gives {reason.score:.3f}, threshold {reason.threshold:g}"
    else:
        cause = "a listed term" if reason.kind == "term" else "a rule"
        cause += f" ({reason.rule})" if reason.rule else ""
    category = f" for {reason.category}" if reason.category else ""
    field = f" in {reason.field}" if reason.field else ""
    return f"{reason.action}{category}{field}: {cause}{'; quoted words' * reason.quoted}"


def _highlighted(verdict: Verdict) -> Text:
    shown = verdict.masked or verdict.text or ""
    if isinstance(shown, str):
        return _marked(verdict, None, shown)
    return Text("  ").join(
        Text.assemble((f"{printable(field)}: ", "cyan"), _marked(verdict, field, text))
        for field, text in shown.items()
        if text
    )


def _shortened(text: str) -> str:
    return text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)


def _marked(verdict: Verdict, field: str | None, whole: str) -> Text:
    text = Text(printable(_shortened(whole)))
    for style, marks in (("underline", verdict.spans or ()), ("reverse", verdict.hits)):
        for mark in marks:
            if mark.field == field:
                text.stylize(style, mark.start, mark.end)
    return text
