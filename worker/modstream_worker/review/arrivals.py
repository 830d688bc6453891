"""Which verdicts the console wants, and how they enter its tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import zip_longest
from typing import Any

import msgspec
from kafka.consumer.fetcher import ConsumerRecord
from sqlalchemy import Connection, select

from modstream.item import Name
from modstream.json_codec import from_json, to_json
from modstream.verdict import Action, Hit, Reason, Source
from modstream_worker.review import categories, metrics
from modstream_worker.review.categories import StoredVerdict
from modstream_worker.review.database import Database
from modstream_worker.review.tables import (
    EVERY_CATEGORY,
    ORDINARY,
    TEXTLESS,
    URGENT,
    AnyRow,
    items,
    lanes,
)

_SURFACE_CHARACTERS = 100
_BULK = ("text", "masked", "kept")

Text = str | dict[str, str]


class _Essentials(msgspec.Struct):
    """What the console relies on in a verdict. Those of release 0.1.0 have no reasons."""

    action: Action
    source: Source
    id: Name | None = None
    reasons: list[Reason] = []
    hits: list[Hit] = []
    scores: dict[str, float] = {}
    text: Text | None = None
    kept: dict[str, Any] | None = None
    changed: bool = False


@dataclass
class Arrival:
    verdict: StoredVerdict
    source: Source
    record: bytes  # the same for every verdict on one input record
    key: bytes | None
    time: int
    sampled: bool
    kept: dict[str, Any] | None
    text: Text | None
    record_time: int | None = None
    missing: str | None = None  # why there is no text

    @property
    def doubtful(self) -> bool:
        return self.verdict["action"] == "review"


def read_arrival(record: ConsumerRecord, sample_share: float) -> Arrival | None:
    """None for a verdict that the console does not need. Raises `ValueError` for a non-verdict.

    The sample is drawn from the source alone: it cannot depend on the action, and a verdict that
    comes again is drawn alike. Changed verdicts are no random part of traffic, so they stay out.
    """
    document = from_json(record.value or b"")
    try:
        verdict = msgspec.convert(document, _Essentials)
    except msgspec.ValidationError:
        raise ValueError("not a verdict") from None
    source = verdict.source
    digest = _digest([source.topic, source.partition, source.offset, verdict.id])
    sampled = not verdict.changed and int.from_bytes(digest[:6]) < sample_share * 2**48
    if not (sampled or verdict.changed or verdict.action == "review"):
        return None
    stored: dict[str, Any] = {"id": None, "reasons": [], "hits": [], "scores": {}}
    stored |= {name: value for name, value in document.items() if name not in _BULK}
    return Arrival(
        stored, source, digest, record.key, record.timestamp, sampled, verdict.kept, verdict.text
    )


def store(database: Database, arrivals: Sequence[Arrival]) -> None:
    """Safe to repeat. A newer verdict replaces that of a waiting item, never a decided one's."""
    by_record = defaultdict(list)
    for arrival in sorted(arrivals, key=lambda each: each.time):
        by_record[arrival.record].append(arrival)
    results = Counter[str]()
    with database.writing() as connection:
        for together in zip_longest(*by_record.values()):  # a record's verdicts go in turn
            results.update(_store_distinct(connection, list(filter(None, together))))
    for result, count in results.items():
        metrics.INTAKE.labels(result).inc(count)


def _store_distinct(connection: Connection, arrivals: Sequence[Arrival]) -> list[str]:
    """Stores arrivals of distinct records, and returns their `result` labels for the metrics."""
    columns = items.c["id", "record", "record_time", "time", "verdict_time", "sampled_as"]
    query = select(*columns, items.c.missing, items.c.action)
    known = defaultdict(list)
    for row in connection.execute(query.where(items.c.record.in_(a.record for a in arrivals))):
        known[row.record].append(row)
    new, results = [], []
    for arrival in arrivals:
        rows = (row for row in known[arrival.record] if _same_record(row, arrival))
        if found := next(rows, None):
            results.append(_revise(connection, found, arrival))
        elif arrival.doubtful or (arrival.sampled and not arrival.missing):
            new.append(arrival)
            results.append("queued_without_text" if arrival.missing else "queued")
        elif arrival.sampled:
            results.append("sample_without_text")
    if new:
        _insert(connection, new)
    return results


def _same_record(row: AnyRow, arrival: Arrival) -> bool:
    """Whether both concern the same input record. One that could not be read has no time."""
    return row.record_time is None or arrival.record_time in (None, row.record_time)


def _insert(connection: Connection, arrivals: Sequence[Arrival]) -> None:
    insert = items.insert().returning(items.c.record, items.c.id)
    ids = {row.record: row.id for row in connection.execute(insert, list(map(_item_row, arrivals)))}
    rows = [row for a in arrivals for row in _lanes(ids[a.record], a.verdict, a.time, a.missing)]
    connection.execute(lanes.insert(), rows)


def _revise(connection: Connection, row: AnyRow, arrival: Arrival) -> str:
    readable_now = row.record_time is None and arrival.record_time is not None
    if row.action or not (arrival.time > row.verdict_time or readable_now):
        return "repeated"
    connection.execute(lanes.delete().where(lanes.c.item == row.id))
    if not (arrival.doubtful or row.sampled_as):
        connection.execute(items.delete().where(items.c.id == row.id))
        return "withdrawn"
    first = arrival if readable_now else row
    columns = _item_row(arrival) if readable_now else _verdict_columns(arrival)
    connection.execute(items.update().where(items.c.id == row.id), columns)
    connection.execute(lanes.insert(), _lanes(row.id, arrival.verdict, first.time, first.missing))
    return "revised"


def _item_row(arrival: Arrival) -> dict[str, Any]:
    outcome = [arrival.verdict["action"], sorted(categories.flagged(arrival.verdict))]
    return _verdict_columns(arrival) | {
        "record": arrival.record,
        "record_time": arrival.record_time,
        "key": arrival.key,
        "time": arrival.time,
        "sampled_as": outcome if arrival.sampled and not arrival.missing else None,
        "text": arrival.text,
        "text_digest": None if arrival.missing else _digest(arrival.text),
        "kept": arrival.kept,
        "missing": arrival.missing,
        "emptied": False,
    }


def _verdict_columns(arrival: Arrival) -> dict[str, Any]:
    return {"verdict": arrival.verdict, "verdict_time": arrival.time, "doubtful": arrival.doubtful}


def _lanes(
    item: int, verdict: StoredVerdict, time: int, missing: str | None
) -> list[dict[str, Any]]:
    flagged = categories.flagged(verdict)
    priority = URGENT if categories.SELF_HARM in flagged else TEXTLESS if missing else ORDINARY
    surface = lane_name(verdict.get("surface"))
    row = {"item": item, "surface": surface, "priority": priority, "time": time}
    return [row | {"category": name} for name in {EVERY_CATEGORY, *map(lane_name, flagged)}]


def lane_name(name: Name | None) -> str:
    """A surface or category as any database can store and index it."""
    start = "" if name is None else str(name)[:_SURFACE_CHARACTERS]
    return start.encode(errors="replace").decode().replace("\0", "?")


def _digest(value: object) -> bytes:
    return blake2b(to_json(value), digest_size=16).digest()
