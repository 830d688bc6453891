"""What reviewers do: take items, decide on them, and look back at decisions."""

from collections.abc import Sequence
from threading import Event
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection, Select, exists, func, select

from modstream.errors import InputError, ModstreamError
from modstream_worker.review import categories, metrics
from modstream_worker.review.arrivals import lane_name
from modstream_worker.review.database import Database
from modstream_worker.review.tables import (
    EVERY_CATEGORY,
    AnyRow,
    format_time,
    holds,
    items,
    lanes,
    now_ms,
    outbox,
)

HOLD_MS = 5 * 60_000
MOST_AT_ONCE = 500  # identical texts in one decision
_HISTORY_PAGE = 50

Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
ItemView = dict[str, Any]  # an item as the API gives it


class NoSuchItemError(ModstreamError):
    """The item never existed, or has been withdrawn or deleted."""


class AlreadyDecidedError(ModstreamError):
    """Another reviewer was first."""


class QueueQuery(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=0, le=100)] = 20
    category: str = EVERY_CATEGORY
    surface: str | None = None
    skip: Annotated[list[Number], Meta(max_length=200)] = []
    tab: Annotated[str, Meta(pattern=r"^\w{0,40}$")] = ""  # tells apart one reviewer's windows


class Decision(Struct, forbid_unknown_fields=True):
    item: Number
    action: Literal["pass", "block"]
    category: str | None = None
    note: Annotated[str, Meta(max_length=1000)] | None = None
    identical: bool = False  # also decide the waiting items with the same text
    overrule: bool = False  # replace another reviewer's decision


class Queue:
    """Thread-safe, and safe beside other replicas on the same database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.decided = Event()

    def take(self, reviewer: str, query: QueueQuery) -> list[ItemView]:
        """The head of the queue, held for this reviewer in place of what they held before."""
        holder, now = f"{query.tab}:{reviewer}", now_ms()
        head = (
            select(lanes.c.item)
            .where(lanes.c.category == lane_name(query.category))
            .where(lanes.c.item.not_in(query.skip), ~exists().where(holds.c.item == lanes.c.item))
            .order_by(lanes.c.priority, lanes.c.time, lanes.c.item)
            .limit(query.limit)
        )
        if query.surface is not None:
            head = head.where(lanes.c.surface == lane_name(query.surface))
        with self._database.writing() as connection:
            connection.execute(
                holds.delete().where((holds.c.holder == holder) | (holds.c.until < now))
            )
            if ids := connection.scalars(head).all():
                hold = {"holder": holder, "until": now + HOLD_MS}
                connection.execute(holds.insert(), [hold | {"item": each} for each in ids])
            return [_view(connection, _row(connection, each)) for each in ids]

    def item(self, number: int) -> ItemView:
        with self._database.reading() as connection:
            return _view(connection, _row(connection, number))

    def history(self, before: int | None) -> list[ItemView]:
        """A page of decisions, newest first, that are older than the one on item `before`."""
        query = (
            select(items)
            .where(items.c.follows.is_(None), items.c.decided.is_not(None))
            .order_by(items.c.follows.desc(), items.c.decided.desc())  # as the index has them
            .limit(_HISTORY_PAGE)
        )
        with self._database.reading() as connection:
            if before is not None:
                query = query.where(items.c.decided < (_row(connection, before).decided or 0))
            return [_view(connection, row) for row in connection.execute(query).all()]

    def decide(self, reviewer: str, decision: Decision) -> list[int]:
        """Stores the decision and its records for Kafka together. Returns the items decided.

        Changing a decision changes it for every item that was decided along with this one.
        """
        with self._database.writing() as connection:
            row = _row(connection, decision.item)
            if row.reviewer not in (None, reviewer) and not decision.overrule:
                raise AlreadyDecidedError(f"{row.reviewer} has already decided on this item")
            others = (
                connection.scalars(_same_text(row)).all()
                if row.action or decision.identical
                else []
            )
            outcome = {
                "action": decision.action,
                "category": _category(decision, row),
                "reviewer": reviewer,
            }
            _store_decision(connection, [row.id, *others], outcome, decision.note)
        self.decided.set()
        metrics.DECISIONS.labels(decision.action).inc(1 + len(others))
        return [row.id, *others]


def _row(connection: Connection, number: int) -> AnyRow:
    if row := connection.execute(select(items).where(items.c.id == number)).first():
        return row
    raise NoSuchItemError(f"there is no item {number}; it may have been withdrawn or deleted")


def _same_text(row: AnyRow) -> Select[Any]:
    """For a decided item, those decided with it; for a waiting one, others with the same text."""
    if row.action:
        return select(items.c.id).where(items.c.follows == row.id)
    return (
        select(items.c.id)
        .where(items.c.text_digest == (row.text_digest or b""), items.c.decided.is_(None))
        .where(items.c.id != row.id)
        .limit(MOST_AT_ONCE - 1)
    )


def _category(decision: Decision, row: AnyRow) -> str | None:
    if decision.category is None:
        flagged = categories.flagged(row.verdict)
        return flagged[0] if flagged and decision.action == "block" else None
    known = dict.fromkeys([*categories.choices(row.verdict), *categories.BUNDLED])
    if decision.category not in known:
        raise InputError(f"the category is not one of {', '.join(known)}")
    return decision.category


def _store_decision(
    connection: Connection, ids: Sequence[int], outcome: dict[str, Any], note: str | None
) -> None:
    """The first of `ids` is the item that the reviewer saw."""
    now, chosen = now_ms(), items.c.id.in_(ids)
    # Clearing `emptied` lets retention delete an expired item, which it kept only while undecided.
    columns = outcome | {"note": note, "decided": now, "follows": ids[0], "emptied": False}
    connection.execute(items.update().where(chosen), columns)
    connection.execute(items.update().where(items.c.id == ids[0]), {"follows": None})
    connection.execute(lanes.delete().where(lanes.c.item.in_(ids)))
    published = outcome | {"time": format_time(now)}
    records = [
        {"key": key, "decision": {"id": verdict["id"], "source": verdict["source"]} | published}
        for key, verdict in connection.execute(select(items.c.key, items.c.verdict).where(chosen))
    ]
    connection.execute(outbox.insert(), records)


def _view(connection: Connection, row: AnyRow) -> ItemView:
    decision = row.action and {
        **{name: getattr(row, name) for name in ("action", "category", "note", "reviewer")},
        "time": format_time(row.decided),
    }
    return {
        "item": row.id,
        "time": format_time(row.time),
        "text": row.text,
        "missing": row.missing,
        "verdict": row.verdict | ({"kept": row.kept} if row.kept else {}),
        "sampled": row.sampled_as is not None,
        "categories": categories.choices(row.verdict),
        "identical": connection.scalar(
            select(func.count()).select_from(_same_text(row).subquery())
        ),
        "decision": decision,
    }
