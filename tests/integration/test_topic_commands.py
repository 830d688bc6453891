"""`modstream backfill` and `modstream dead-letters`."""

import base64
import json
import time

import pytest

from tests.models import distinct_texts
from tests.rig import Rig

HOUR_MS = 3_600_000


@pytest.fixture
def rig(kafka, triton):
    with Rig(kafka, 2, triton__url=triton.address) as rig:
        yield rig


def test_backfill_moderates_only_its_range_and_leaves_the_group_alone(rig):
    now_ms = int(time.time() * 1000)
    for age_hours in (30, 20, 10):
        texts = distinct_texts(10) * 30
        values = [{"id": f"{age_hours}h", "text": text} for text in texts]
        rig.send(*values, partition=age_hours // 30, timestamp_ms=now_ms - age_hours * HOUR_MS)
    rig.send(b"junk", partition=1)

    rig.command("backfill", "--from", "25h", "--to", "15h")
    assert [verdict["id"] for verdict in rig.verdicts()] == ["20h"] * 300

    summary = rig.command("backfill", "--partition", "1", "--from", "295").stdout
    assert [v["source"]["offset"] for v in rig.verdicts() if v["id"] == "30h"] == [*range(295, 300)]
    assert summary.endswith("dead letters: 1\n")
    empty = rig.command("backfill", "--from", "5000")
    assert empty.stdout.startswith("pass: 0, review: 0")
    assert "ERROR" not in empty.stderr, empty.stderr
    assert rig.lag() == 901


def test_dead_letters_are_summarised_listed_and_replayed_as_they_came(rig):
    headers = [("trace", b"7")]
    rig.send({"id": "small", "body": "你好"}, key=b"k", headers=headers)
    rig.send({"id": "large", "body": "你好", "padding": "x" * 2_000_000}, b"\xff")
    worker = rig.worker()
    rig.wait_until_committed()
    worker.stop()

    summary = [line.split()[:2] for line in rig.command("dead-letters").stdout.splitlines()[1:]]
    assert summary == [["no_text", "2"], ["not_utf8", "1"], ["total", "3"]]
    assert "你好" not in rig.command("dead-letters", "list").stdout
    listed = json.loads(rig.command("dead-letters", "list", "--values", "--reason=not_utf8").stdout)
    assert base64.b64decode(listed["value_base64"]) == b"\xff"

    refused = rig.command("dead-letters", "replay", "--reason=no_text", "--partition=7", status=2)
    assert "partitions 0 to 1" in refused.stderr
    other = f"{rig.name}.other"
    rig.kafka.create_topics(other)
    foreign = rig.command("dead-letters", "replay", status=1, kafka__input_topic=other)
    assert foreign.stderr.count(f"it came from {rig.input}") == 3
    assert rig.read(other) == []
    rig.command("dead-letters", "replay", "--reason=no_text", kafka__max_message_bytes=3_000_000)
    rig.worker(input__text_field="body")
    rig.wait_until_committed()
    verdicts = {json.loads(record.value)["id"]: record for record in rig.read(rig.output)}
    assert verdicts.keys() == {"small", "large"}
    assert (verdicts["small"].key, verdicts["small"].headers) == (b"k", headers)

    rig.producer.send(rig.dead, b"a stray record", partition=0).get(timeout=60)
    stray = rig.command("dead-letters", "replay", "--reason=tombstone", status=1)
    assert "is not a dead letter" in stray.stderr
