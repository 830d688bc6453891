"""Decided texts as CSV files that `modstream-train` reads."""

import csv
import io
from collections.abc import Iterable, Sequence

from sqlalchemy import select

from modstream.files.formulas import escape_formula
from modstream_worker.review import categories
from modstream_worker.review.database import Database
from modstream_worker.review.figures import finished_sample
from modstream_worker.review.tables import IN_SAMPLE, AnyRow, format_time, items

COLUMNS = ("id", "text", "label", "surface", "reviewer", "time", "note")
_WITH_TEXT = select(items).where(items.c.text.is_not(None)).execution_options(yield_per=500)


def corrections(database: Database) -> bytes:
    """Decisions outside the sample, which must stay unseen to measure the next model fairly.

    Each text comes once, with its latest decision.
    """
    chosen = items.c.follows.is_(None) & items.c.decided.is_not(None) & ~IN_SAMPLE
    with database.reading() as connection:
        rows = connection.execute(_WITH_TEXT.where(chosen).order_by(items.c.decided))
        return _csv(
            {text: _cells(row, text) for row in rows for text in _training_texts(row)}.values()
        )


def sample(database: Database) -> bytes:
    """One row for each item, repeats included, as traffic has them."""
    with database.reading() as connection:
        query = _WITH_TEXT.where(finished_sample(connection, 0)).order_by(items.c.time)
        return _csv(_cells(row, _joined(row.text)) for row in connection.execute(query))


def _training_texts(row: AnyRow) -> list[str]:
    """The model scores each field alone, so a harmless title must not learn its body's label."""
    if isinstance(row.text, str):
        return [row.text]
    harmless = _label(row) == categories.NORMAL
    named = {
        reason.get("field")
        for reason in row.verdict["reasons"]
        if harmless or reason.get("category") == row.category
    }
    return [text for field, text in row.text.items() if field in named] or [_joined(row.text)]


def _joined(text: str | dict[str, str]) -> str:
    return text if isinstance(text, str) else "\n".join(text.values())


def _label(row: AnyRow) -> str:
    """A category that only the policy names would mean nothing to the trainer."""
    label = categories.label(row.action, row.category)
    known = (categories.NORMAL, *categories.BUNDLED, *row.verdict["scores"])
    return label if label in known else categories.SENSITIVE


def _cells(row: AnyRow, text: str) -> Sequence[object]:
    identifier, surface = row.verdict["id"], row.verdict.get("surface")
    return identifier, text, _label(row), surface, row.reviewer, format_time(row.decided), row.note


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows(map(_as_text, row) for row in rows)
    return file.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel garbles Chinese


def _as_text(value: object) -> str:
    return escape_formula("" if value is None else str(value).replace("\0", ""))
