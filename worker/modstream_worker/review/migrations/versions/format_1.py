"""Format 1. A released migration never changes: add the next format beside it."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text, text

revision = "1"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "review_items",
        Column("id", serial, primary_key=True),
        Column("record", LargeBinary, nullable=False),
        Column("record_time", BigInteger),
        Column("key", LargeBinary),
        Column("time", BigInteger, nullable=False),
        Column("verdict", LargeBinary, nullable=False),
        Column("verdict_time", BigInteger, nullable=False),
        Column("doubtful", Boolean, nullable=False),
        *(Column(name, LargeBinary) for name in ("sampled_as", "text", "text_digest", "kept")),
        Column("missing", Text),
        Column("emptied", Boolean, nullable=False),
        *(Column(name, Text) for name in ("action", "category", "reviewer")),
        Column("note", LargeBinary),
        *(Column(name, BigInteger) for name in ("decided", "follows")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "review_lanes",
        Column("item", BigInteger, primary_key=True),
        Column("category", Text, primary_key=True),
        Column("surface", Text, nullable=False),
        Column("priority", Integer, nullable=False),
        Column("time", BigInteger, nullable=False),
    )
    op.create_table(
        "review_holds",
        Column("item", BigInteger, primary_key=True, autoincrement=False),
        Column("holder", Text, nullable=False),
        Column("until", BigInteger, nullable=False),
    )
    op.create_table(
        "review_outbox",
        Column("id", serial, primary_key=True),
        Column("key", LargeBinary),
        Column("decision", LargeBinary, nullable=False),
    )
    for table, name, columns in [
        ("review_items", "by_record", "record"),
        ("review_items", "by_text", "text_digest decided"),
        ("review_items", "by_decision", "follows decided"),
        ("review_items", "by_age", "emptied time"),
        ("review_lanes", "in_order", "category priority time item"),
        ("review_lanes", "by_surface", "category surface priority time item"),
    ]:
        op.create_index(f"{table}_{name}", table, columns.split())
    sampled = text("sampled_as IS NOT NULL")
    op.create_index(
        "review_items_in_sample",
        "review_items",
        ["time"],
        sqlite_where=sampled,
        postgresql_where=sampled,
    )
