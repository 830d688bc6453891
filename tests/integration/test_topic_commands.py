"""`modstream backfill` and `modstream dead-letters`."""

import base64
import json
import re
import shlex
import time
from pathlib import Path

import pytest

from harness.rig import Rig, variables
from tests.models import distinct_texts

HOUR_MS = 3_600_000
DOCS = Path(__file__).parents[2] / "docs"
LISTS_ONLY = "review_at = inf\nblock_at = inf\n"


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
    again = rig.command("backfill", "--partition", "1", "--from", "300").stdout
    assert again.endswith("dead letters: 0\nnot sent: already_dead: 1\n")
    assert len(rig.read(rig.dead)) == 1
    empty = rig.command("backfill", "--from", "5000")
    assert empty.stdout.startswith("pass: 0, review: 0")
    assert "ERROR" not in empty.stderr, empty.stderr
    assert rig.lag() == 901


def undo_command():
    """The one that the runbook gives, as words."""
    runbook = (DOCS / "runbook.md").read_text(encoding="utf-8")
    return shlex.split(re.search(r"modstream (backfill --changed[^`\n]*)", runbook)[1])


def test_blocks_by_a_bad_policy_are_undone_for_a_reader_of_the_block_topic(rig, tmp_path):
    blocks, policy = f"{rig.name}.blocks", tmp_path / "policy.toml"
    rig.kafka.create_topics(blocks, partitions=2)
    rig.environment |= variables(kafka__block_topic=blocks, policy=policy)
    policy.write_text(LISTS_ONLY + 'deny = ["刷单", "天气"]', encoding="utf-8")
    posts = [
        ("innocent", "天气不错"),
        ("guilty", "刷单"),
        ("both", "天气好，来刷单"),
        ("harmless", "你好"),
        ("edited", "天气不错"),
        ("edited", "刷单"),
    ]
    rig.send(*({"id": id, "text": text} for id, text in posts), b"junk", partition=0)
    worker = rig.worker()
    rig.wait_until_committed()
    worker.stop()
    rig.send({"id": "still to come", "text": "刷单"})
    before = len(rig.read(blocks))
    assert before == 5

    policy.write_text(LISTS_ONLY + 'deny = ["刷单"]', encoding="utf-8")
    summary = rig.command(*undo_command()).stdout
    [correction] = [json.loads(record.value) for record in rig.read(blocks)[before:]]
    assert (correction["id"], correction["action"]) == ("innocent", "pass")
    assert (correction["changed"], correction["previous_action"]) == (True, "block")
    assert rig.verdicts()[1:] == [correction]
    assert len(rig.read(rig.dead)) == 1
    sent, skipped = summary.splitlines()
    assert sent == "pass: 1, review: 0, block: 0, dead letters: 0"
    counts = set(skipped.removeprefix("not sent: ").split(", "))
    assert counts == {"same_action: 4", "superseded: 1", "failed: 1", "never_moderated: 1"}

    assert rig.command(*undo_command()).stdout.startswith("pass: 0, review: 0, block: 0")


def test_corrections_reach_the_topic_that_an_interrupted_run_missed(rig):
    blocks = f"{rig.name}.blocks"
    rig.kafka.create_topics(blocks, partitions=2)
    [sent] = rig.send({"id": 1, "text": "今天天气不错"}, partition=0)
    source = {"topic": rig.input, "partition": 0, "offset": sent.offset}
    for topic, action in [(blocks, "block"), (rig.output, "pass")]:
        verdict = json.dumps({"id": 1, "action": action, "source": source}).encode()
        for value in (verdict, b"not a verdict", None):
            rig.producer.send(topic, value, key=b"k", partition=0).get(timeout=60)
    rig.command("backfill", "--changed", kafka__block_topic=blocks)
    assert json.loads(rig.read(blocks)[-1].value)["previous_action"] == "block"
    assert len(rig.read(rig.output)) == 3


def test_backfill_reads_every_input_topic_no_faster_than_its_rate(rig):
    other = f"{rig.name}.other"
    rig.kafka.create_topics(other)
    rig.producer.send(other, b'{"text": ""}').get(timeout=60)
    rig.send_texts(["你好"] * 41)
    rig.command("backfill", "--rate=10", kafka__input_topic=f"{rig.input},{other}")
    times = [r.timestamp for r in rig.read(rig.output) if other.encode() not in r.value]
    assert len(times) == 41 == len(rig.verdicts()) - 1
    assert max(times) - min(times) > 1000


def test_replay_leaves_a_compacted_topic_alone_and_backfill_moderates_in_place(rig):
    compacted = f"{rig.name}.compacted"
    rig.kafka.create_topics(compacted, partitions=1, config={"cleanup.policy": "compact"})
    rig.environment |= variables(kafka__input_topic=compacted)
    records = [
        (b"edited", b'{"id": 1, "body": "old"}'),
        (b"edited", b'{"id": 1, "text": "new"}'),
        (b"restored", None),
        (b"restored", b'{"id": 2, "text": "back"}'),
        (b"missed", b'{"id": 3, "body": "only"}'),
    ]
    for key, value in records:
        rig.producer.send(compacted, value, key=key).get(timeout=60)
    rig.command("backfill")

    refused = rig.command("dead-letters", "replay", status=1)
    assert refused.stderr.count("is compacted") == 2
    assert [(record.key, record.value) for record in rig.read(compacted)] == records
    rig.command("backfill", "--changed", input__text_field="text,body")
    assert [(v["id"], v.get("changed")) for v in rig.verdicts()] == [
        (1, None),
        (2, None),
        (3, True),
    ]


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
