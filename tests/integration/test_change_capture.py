"""Changes in a real PostgreSQL, as Debezium writes them."""

import random

import psycopg
import pytest

from harness.rig import Rig
from harness.waiting import eventually
from tests.debezium import CapturedPostgres, Debezium

SETTINGS = {"input__envelope": "debezium", "input__text_field": "title,body", "output__text": True}
# Too long, even when compressed, to be stored in its row.
LONG_BODY = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9000), k=1500)))


@pytest.fixture(scope="module")
def changes():
    """Runs statements, and gives the events that they cause."""
    with (
        CapturedPostgres() as postgres,
        psycopg.connect(f"postgresql://postgres@{postgres.address}", autocommit=True) as database,
    ):
        for table in ("posts", "drafts"):
            columns = "id bigint PRIMARY KEY, title text, body text, likes int DEFAULT 0"
            database.execute(f"CREATE TABLE {table} ({columns})")
        database.execute("ALTER TABLE posts REPLICA IDENTITY FULL")
        with Debezium(postgres) as debezium:

            def run(*statements, events):
                seen = len(debezium.events())
                for statement in statements:
                    database.execute(statement)
                eventually(lambda: len(debezium.events()) == seen + events)
                return debezium.events()[seen:]

            yield run


@pytest.fixture
def rig(kafka, triton):
    with Rig(kafka, 1, triton__url=triton.address, **SETTINGS) as rig:
        yield rig


def moderate(rig, events):
    rig.write([(key, value, []) for key, value in events])
    worker = rig.worker()
    rig.wait_until_committed()
    return worker


def test_an_insert_a_text_edit_a_like_and_a_delete_give_two_verdicts(rig, changes):
    events = changes(
        "INSERT INTO posts VALUES (7, '周末', '今天天气不错')",
        "UPDATE posts SET title = '你就是个蠢货'",
        "UPDATE posts SET likes = 1",
        "DELETE FROM posts",
        events=5,
    )
    worker = moderate(rig, events)
    inserted, edited = rig.verdicts()
    assert (inserted["id"], inserted["action"]) == (7, "pass")
    assert (edited["id"], edited["reasons"][0]["field"]) == (7, "title")
    assert rig.read(rig.dead) == []
    for reason in ("unchanged", "delete", "tombstone"):
        eventually(lambda reason=reason: worker.metric("skipped_records_total", reason=reason) == 1)


def test_a_long_text_that_an_event_leaves_out_never_reads_as_harmless(rig, changes):
    statements = [
        f"INSERT INTO {{}} VALUES (8, '周末', '{LONG_BODY}')",
        "UPDATE {} SET title = '周日'",
    ]
    events = changes(*(s.format(t) for t in ("posts", "drafts") for s in statements), events=4)
    moderate(rig, events)
    assert [verdict["text"]["body"] for verdict in rig.verdicts()] == [LONG_BODY] * 3
    assert "REPLICA IDENTITY FULL" in rig.command("dead-letters", "list").stdout
    refused = rig.command("dead-letters", "replay", status=1)
    assert "backfill --changed" in refused.stderr
    assert len(rig.read(rig.input)) == 4
