"""Topics that are recreated, trimmed or grown under a worker, and where a new group starts."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from harness.rig import DELIVERIES, Rig
from harness.waiting import eventually

OLD, NEW = 20, 60  # so that the old position is a valid one in the new topic


@pytest.fixture
def rig(kafka, triton):
    with Rig(kafka, 2, triton__url=triton.address) as rig:
        yield rig


def send(rig, name, count, topic=None, **options):
    """To each partition. Returns the ids."""
    ids = [f"{name}{number}" for number in range(2 * count)]
    producer = rig.open_producer()  # an older one may hold a deleted topic's sequence numbers
    values = (json.dumps({"id": id, "text": id}).encode() for id in ids)
    sending = [
        producer.send(topic or rig.input, value, partition=number % 2, **options)
        for number, value in enumerate(values)
    ]
    for future in sending:
        future.get(60)
    return ids


def answered(rig):
    return sorted(verdict["id"] for verdict in rig.verdicts())


def wait_for_verdicts(rig, ids):
    eventually(lambda: set(ids) <= set(answered(rig)))
    rig.wait_until_committed()


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_topic_recreated_while_the_worker_is_frozen_is_read_from_its_start(rig, delivery):
    worker = rig.worker(kafka__delivery=delivery)
    wait_for_verdicts(rig, send(rig, "old", OLD))
    worker.freeze()
    rig.recreate(rig.input)
    new = send(rig, "new", NEW)
    worker.thaw()
    wait_for_verdicts(rig, new)
    assert "was deleted and created again" in worker.log_text()


def test_a_topic_recreated_while_the_worker_is_paused_is_read_from_its_start(rig, triton):
    worker = rig.worker(batch__max_records=2).ready()
    triton.pause()
    try:
        send(rig, "old", OLD)
        eventually(lambda: worker.metric("paused"))
        rig.recreate(rig.input)
        new = send(rig, "new", NEW)
    finally:
        triton.resume()
    wait_for_verdicts(rig, new)


@pytest.mark.parametrize("late_commit", [False, True])
def test_a_topic_recreated_while_the_worker_is_stopped_is_read_from_its_start(rig, late_commit):
    worker = rig.worker()
    old = send(rig, "old", OLD)
    wait_for_verdicts(rig, old)
    worker.stop()
    partitions = [TopicPartition(rig.input, number) for number in range(2)]
    offsets = rig.group_reader.committed_offsets(partitions, 30_000)
    rig.recreate(rig.input)
    new = send(rig, "new", NEW)
    if late_commit:  # as a worker makes that stops before it has heard of the new topic
        rig.group_reader.commit(offsets)
    rig.worker()
    wait_for_verdicts(rig, new)
    assert answered(rig) == sorted(old + new)


def test_a_worker_outlives_a_deleted_input_topic(rig):
    worker = rig.worker().ready()
    rig.admin.delete_topics([rig.input])
    worker.wait_for_log(f"no topic {rig.input}")
    assert not worker.passes("readyz")
    rig.kafka.create_topics(rig.input, partitions=2)
    wait_for_verdicts(rig, send(rig, "new", 3))


def test_records_lost_to_retention_are_counted_and_logged_once(rig):
    ids = send(rig, "id", 10)
    first, second = (TopicPartition(rig.input, number) for number in range(2))
    # Without a topic's id, as release 0.1.0 and Kafka's own tools commit.
    rig.group_reader.commit({first: OffsetAndMetadata(3), second: OffsetAndMetadata(3)})
    rig.admin.delete_records({first: 10})
    worker = rig.worker()
    rig.wait_until_committed()
    assert answered(rig) == sorted(ids[7::2])
    assert worker.metric("lost_records_total", topic=rig.input) == 7
    [line] = (json.loads(each) for each in worker.log_text().splitlines() if "deleted" in each)
    assert (line["partition"], line["first_offset"], line["last_offset"]) == (0, 3, 9)


def test_a_running_worker_routes_as_a_new_one_would_after_an_output_topic_grows(rig):
    rig.recreate(rig.output, rig.kafka.brokers)
    rig.worker()
    wait_for_verdicts(rig, send(rig, "old", 1))
    rig.admin.create_partitions({rig.output: 2})

    def routes_by_the_new_count():
        wait_for_verdicts(rig, send(rig, f"at {time.monotonic()} ", 1))
        return any(record.partition == 1 for record in rig.read(rig.output))

    eventually(routes_by_the_new_count)


def test_a_worker_reads_several_topics(rig):
    other = f"{rig.name}.posts"
    rig.kafka.create_topics(other, partitions=2)
    sent = {rig.input: send(rig, "comment", 20), other: send(rig, "post", 20, other)}
    worker = rig.worker(kafka__input_topic=f"{rig.input}, {other}")
    wait_for_verdicts(rig, sent[rig.input] + sent[other])
    assert all(each["id"] in sent[each["source"]["topic"]] for each in rig.verdicts())
    worker.stop()
    assert rig.group_reader.committed(TopicPartition(other, 1)) == 20


@pytest.mark.parametrize("start", ["now", "a time"])
def test_a_new_group_starts_where_it_is_told_and_only_once(rig, start):
    def hours_ago(count):
        return datetime.now(UTC) - timedelta(hours=count)

    def send_dated(name, hours):
        return send(rig, name, 5, timestamp_ms=int(hours_ago(hours).timestamp() * 1000))

    send_dated("old", 3)
    recent = send_dated("recent", 1)
    setting, expected = ("now", []) if start == "now" else (hours_ago(2).isoformat(), recent)
    workers = [rig.worker(kafka__start_from=setting) for _ in range(2)]
    rig.wait_until_committed()
    for worker in workers:
        worker.stop()

    expected = [*expected, *send_dated("meanwhile", 3), "added"]
    rig.admin.create_partitions({rig.input: 3})
    eventually(lambda: len(rig.leaders(rig.input)) == 3)
    rig.send({"id": "added", "text": "hi"}, partition=2, timestamp_ms=1)
    rig.worker(kafka__start_from=setting)
    wait_for_verdicts(rig, expected)
    assert answered(rig) == sorted(expected)
