"""The queue's size and age, and precision and recall as the random sample measures them."""

from collections import Counter, defaultdict
from math import sqrt
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from modstream_worker.review import categories
from modstream_worker.review.database import Database
from modstream_worker.review.tables import EVERY_CATEGORY, IN_SAMPLE, items, lanes, now_ms, outbox

_SURFACES_LISTED = 50  # senders choose them, so there can be any number
_Z = 1.96  # for 95% confidence


def backlog(database: Database) -> dict[str, Any]:
    """What waits, in all, by category and on the busiest surfaces."""
    count = func.count()
    by_category = select(lanes.c.category, count, func.min(lanes.c.time)).group_by(lanes.c.category)
    by_surface = (
        select(lanes.c.surface, count)
        .where(lanes.c.category == EVERY_CATEGORY)
        .group_by(lanes.c.surface)
        .order_by(count.desc())
        .limit(_SURFACES_LISTED)
    )
    with database.reading() as connection:
        waiting = {
            name: {"waiting": size, "oldest_seconds": max(0, now_ms() - oldest) // 1000}
            for name, size, oldest in connection.execute(by_category)
        }
        return waiting.pop(EVERY_CATEGORY, {"waiting": 0, "oldest_seconds": 0}) | {
            "categories": waiting,
            "surfaces": {name: size for name, size in connection.execute(by_surface) if name},
            "unpublished": connection.scalar(select(count).select_from(outbox)),
        }


def finished_sample(connection: Connection, since_ms: int) -> ColumnElement[bool]:
    """Picks the sampled items from `since_ms` up to the oldest one that still waits.

    Later ones are decided sooner or later according to what they are: self-harm comes first,
    reviewers filter and skip, and repeated texts go together. Counting those would be biased.
    """
    recent = IN_SAMPLE & (items.c.time >= since_ms)
    waiting = select(items.c.time).where(recent, items.c.action.is_(None)).order_by(items.c.time)
    end = connection.scalar(waiting.limit(1))
    decided = recent & items.c.action.is_not(None)
    return decided if end is None else decided & (items.c.time < end)


def accuracy(database: Database, since_ms: int) -> dict[str, Any]:
    """For all categories together, and for each.

    `precision`: of the texts flagged for it, those that were harmful. `block_precision`: the same,
    of those that were blocked. `recall`: of the texts that reviewers put in it, those flagged.
    """
    outcome = items.c["sampled_as", "action", "category"]
    with database.reading() as connection:
        finished = finished_sample(connection, since_ms)
        query = select(*outcome, func.count().label("size")).where(finished).group_by(*outcome)
        groups = connection.execute(query).all()
        drawn = connection.scalar(select(func.count()).where(IN_SAMPLE, items.c.time >= since_ms))
    tallies: defaultdict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for row in groups:
        (action, flagged), count = row.sampled_as, row.size
        label = categories.label(row.action, row.category)
        harmful = label != categories.NORMAL
        for name in {EVERY_CATEGORY, *flagged} if action != "pass" else ():
            tallies[name]["precision", harmful] += count
            tallies[name]["block_precision", harmful] += count * (action == "block")
        for name in {EVERY_CATEGORY, label} if harmful else ():
            tallies[name]["recall", action != "pass"] += count
    overall = tallies.pop(EVERY_CATEGORY, Counter())
    return {
        "drawn": drawn,
        "counted": sum(row.size for row in groups),
        "all": _shares(overall),
        "categories": {name: _shares(tallies[name]) for name in sorted(tallies)},
    }


def _shares(tally: Counter[tuple[str, bool]]) -> dict[str, Any]:
    measures = ("precision", "block_precision", "recall")
    return {
        name: _share(tally[name, True], tally[name, True] + tally[name, False]) for name in measures
    }


def _share(right: int, total: int) -> dict[str, float] | None:
    """With Wilson's interval, which holds for small samples too."""
    if not total:
        return None
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    bounds = {"low": round(centre - margin, 4), "high": round(centre + margin, 4)}
    return {"share": round(right / total, 4), "right": right, "of": total} | bounds
