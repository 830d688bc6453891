"""The console's tables. A change here needs a migration.

Times are milliseconds since 1970. Whatever a sender or reviewer wrote is stored as JSON bytes,
since a database's text type refuses NUL and lone surrogates.
"""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Table,
    Text,
    TypeDecorator,
)

from modstream.json_codec import from_json, to_json
from modstream.verdict import iso_time

EVERY_CATEGORY = ""  # the lane that every waiting item is in
URGENT, ORDINARY, TEXTLESS = range(3)  # priorities

AnyRow = Row[*tuple[Any, ...]]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def days_ago(days: float) -> int:
    return now_ms() - int(days * 86_400_000)


def format_time(milliseconds: int) -> str:
    return iso_time(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds))


class Json(TypeDecorator[Any]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, _: object) -> bytes | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: Any, _: object) -> Any:
        return None if value is None else from_json(value)


_Serial = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only INTEGER keys

metadata = MetaData()

items = Table(
    "review_items",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("record", LargeBinary, nullable=False),  # a digest of the source's place and id
    Column("record_time", BigInteger),  # tells apart the records of a recreated topic
    Column("key", LargeBinary),
    Column("time", BigInteger, nullable=False),  # of the first verdict
    Column("verdict", Json, nullable=False),  # the newest, without its texts and kept fields
    Column("verdict_time", BigInteger, nullable=False),
    Column("doubtful", Boolean, nullable=False),  # its action is `review`
    Column("sampled_as", Json),  # in the sample: the first verdict's action and categories
    Column("text", Json),
    Column("text_digest", LargeBinary),
    Column("kept", Json),
    Column("missing", Text),  # why there is no text
    Column("emptied", Boolean, nullable=False),  # by the retention limit
    Column("action", Text),  # from here on, the decision
    Column("category", Text),
    Column("note", Json),
    Column("reviewer", Text),
    Column("decided", BigInteger),
    Column("follows", BigInteger),  # the item with the same text that it was decided along with
    Index("review_items_by_record", "record"),
    Index("review_items_by_text", "text_digest", "decided"),
    Index("review_items_by_decision", "follows", "decided"),
    Index("review_items_by_age", "emptied", "time"),
    sqlite_autoincrement=True,  # a deleted item's number may still be on a reviewer's screen
)
IN_SAMPLE = items.c.sampled_as.is_not(None)
Index("review_items_in_sample", items.c.time, sqlite_where=IN_SAMPLE, postgresql_where=IN_SAMPLE)

# A row for each waiting item and category, so that the head of any filtered queue is one look-up.
lanes = Table(
    "review_lanes",
    metadata,
    Column("item", BigInteger, primary_key=True),
    Column("category", Text, primary_key=True),
    Column("surface", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Index("review_lanes_in_order", "category", "priority", "time", "item"),
    Index("review_lanes_by_surface", "category", "surface", "priority", "time", "item"),
)

# The items that reviewers have on screen.
holds = Table(
    "review_holds",
    metadata,
    Column("item", BigInteger, primary_key=True, autoincrement=False),
    Column("holder", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
)

# Decisions that Kafka has not yet acknowledged.
outbox = Table(
    "review_outbox",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("key", LargeBinary),
    Column("decision", Json, nullable=False),
)
