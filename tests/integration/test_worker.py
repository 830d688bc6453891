"""`modstream run` between real Kafka, Redis and Triton."""

import gzip
import json

import pytest
from kafka.record import default_records
from kafka.record.util import encode_varint
from redis import Redis

from harness.rig import DELIVERIES, Rig, metric, scrape
from harness.waiting import eventually
from modstream import Moderator
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream_worker.stream.dead_letters import DeadLetter
from tests.models import distinct_texts


@pytest.fixture
def rig(kafka, redis, triton):
    with Rig(kafka, triton__url=f"dns:///{triton.address}", redis__url=redis.url) as rig:
        yield rig


def reasons(rig):
    return sorted(DeadLetter.read(record).reason for record in rig.read(rig.dead))


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_every_record_is_answered_and_texts_sent_again_never_reach_triton(
    rig, redis, triton, delivery
):
    texts = [*distinct_texts(300, seed=rig.name), "", " ", "\0", "a\udc00b"]
    junk = [b'{"text": "', b"\xff\xfe", b'{"id": "c1"}']
    rig.send_texts(texts)
    rig.send(*junk)
    worker = rig.worker(kafka__delivery=delivery, output__text=True)
    rig.wait_until_committed()

    verdicts = sorted(rig.verdicts(), key=lambda verdict: verdict["id"])
    assert [verdict["text"] for verdict in verdicts] == texts
    in_process = [verdict.score for verdict in Moderator().moderate_many(texts)]
    assert [verdict["score"] for verdict in verdicts] == pytest.approx(in_process, abs=0.01)
    assert {record.value for record in rig.read(rig.dead)} == set(junk)
    assert reasons(rig) == ["no_text", "not_json", "not_utf8"]

    requests = metric(triton.metrics_port, "nv_inference_request_success")
    rig.send_texts(texts)
    rig.wait_until_committed()
    assert len(rig.verdicts()) == 2 * len(texts)
    assert metric(triton.metrics_port, "nv_inference_request_success") == requests > 0
    assert worker.metric("cache_lookups_total", result="hit") >= len(texts)
    with Redis.from_url(redis.url) as client:
        assert client.ttl(client.randomkey()) != -1
    worker.stop()


def test_sigterm_under_load_drains_and_a_second_worker_takes_over_without_repeats(rig):
    texts = distinct_texts(100, seed=rig.name) * 60
    first = rig.worker().ready()
    second = rig.worker(batch__max_records=16).ready()
    sending = [rig.producer.send(rig.input, json.dumps({"text": t}).encode()) for t in texts]
    eventually(lambda: second.metric("records_total"))
    second.stop()
    positions = {f"{rig.input}:{at.partition}:{at.offset}" for at in (s.get(60) for s in sending)}
    rig.wait_until_committed()
    assert sorted(verdict["id"] for verdict in rig.verdicts()) == sorted(positions)
    assert first.metric("rebalances_total") <= 3  # its own start, and the other's start and end


def test_odd_records_never_stop_the_stream(rig, monkeypatch):
    rig.worker()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        value = json.dumps({"id": codec, "text": "好" * 300}).encode()
        rig.open_producer(compression_type=codec).send(rig.input, value).get(30)
    monkeypatch.setattr(default_records, "gzip_encode", lambda data: gzip.compress(data) + b"junk")
    rig.open_producer(compression_type="gzip").send(rig.input, value, partition=2).get(30)

    transactional = rig.open_producer(transactional_id=rig.name)
    transactional.init_transactions()
    for name, end in [("committed", "commit_transaction"), ("aborted", "abort_transaction")]:
        transactional.begin_transaction()
        value = json.dumps({"id": name, "text": "好"}).encode()
        transactional.send(rig.input, value, partition=1).get(30)
        getattr(transactional, end)()

    class NotUtf8(str):
        def encode(self, *_):
            return b"caf\xe9"

    headers = [("trace", b"1"), ("null", None), (NotUtf8(), b"2")]
    rig.write([(b"k", b'{"id": "headers", "text": "hi"}', headers)])
    rig.write([(None, None, [])])
    rig.send(
        b"[" * 100_000,
        {"text": 5},
        {"text": "x" * (MAX_TEXT_CHARACTERS + 1)},
        b"x" * 5_000_000,
        {"id": "long", "text": "好         " * 10_000},
        partition=2,
    )
    rig.wait_until_committed()  # which also means that transaction markers count as done

    records = {json.loads(record.value)["id"]: record for record in rig.read(rig.output)}
    assert records.keys() == {"gzip", "snappy", "lz4", "zstd", "committed", "headers", "long"}
    assert records["headers"].key == b"k"
    assert records["headers"].headers == [("trace", b"1"), ("null", None), ("caf\ufffd", b"2")]
    assert reasons(rig) == [
        "malformed_batch",
        "not_json",
        "tombstone",
        "too_long",
        "value_too_large",
        "wrong_type",
    ]


def test_junk_that_expands_enormously_does_not_exhaust_memory(rig):
    producer = rig.open_producer(compression_type="zstd")
    for size in [70_000_000] + [3_000_000] * 150:
        producer.send(rig.input, b"x" * size, partition=0).get(30)
    rig.send({"text": "hi"}, partition=0)
    worker = rig.worker()
    rig.wait_until_committed()
    assert reasons(rig) == ["not_json"] * 150 + ["value_too_large"]
    assert len(rig.verdicts()) == 1
    assert worker.peak_megabytes() < 400


def test_large_batches_in_many_partitions_are_not_all_expanded_at_once(kafka, triton):
    with Rig(kafka, 8, {"max.message.bytes": "2000"}, triton__url=triton.address) as rig:
        options = {"batch_size": 70_000_000, "linger_ms": 60_000}
        producer = rig.open_producer(compression_type="zstd", **options)
        for partition in range(8):
            for _ in range(20):
                producer.send(rig.input, b"x" * 3_000_000, partition=partition)
            producer.flush()
        worker = rig.worker()
        rig.wait_until_committed()
        assert reasons(rig) == ["not_json"] * 160
        print(f"peak: {worker.peak_megabytes():.0f} MB")
        assert worker.peak_megabytes() < 400


def test_a_record_with_ten_million_headers_does_not_exhaust_memory(rig, monkeypatch):
    record = bytearray(b"\0\0\0\x01\x01")  # no attributes, deltas, key or value
    encode_varint(10_000_000, record.append)
    record += b"\0\x01" * 10_000_000  # an empty name and a null value
    framed = bytearray()
    encode_varint(len(record), framed.append)
    bomb = gzip.compress(framed + record)
    rig.send({"text": "before"}, partition=0)
    monkeypatch.setattr(default_records, "gzip_encode", lambda _: bomb)
    producer = rig.open_producer(compression_type="gzip")
    producer.send(rig.input, bytes(2 * len(bomb)), partition=0).get(60)
    rig.send({"text": "after"}, partition=0)
    worker = rig.worker()
    rig.wait_until_committed()
    assert reasons(rig) == ["value_too_large"]
    assert len(rig.verdicts()) == 2
    print(f"peak: {worker.peak_megabytes():.0f} MB")
    assert worker.peak_megabytes() < 400


def test_long_texts_in_one_partition_hold_up_neither_another_nor_the_probe(rig):
    worker = rig.worker().ready()
    texts = [f"{rig.name}{number}".ljust(MAX_TEXT_CHARACTERS, "㍿") for number in range(14)]
    rig.send(*({"text": text} for text in texts), partition=0)
    eventually(lambda: worker.metric("batches_in_flight"))
    for count in range(1, 4):
        rig.send({"text": f"{rig.name} short {count}"}, partition=1)
        eventually(lambda count=count: worker.metric("records_total") >= count)
        assert worker.passes("healthz")
    eventually(lambda: rig.committed(1) == 3)
    assert rig.committed(0) < len(texts)


def test_topics_with_low_limits_or_compaction_never_wedge_a_partition(kafka, triton):
    config = {"max.message.bytes": "2000", "cleanup.policy": "compact"}
    with Rig(kafka, 1, config, triton__url=triton.address, output__text=True) as rig:
        rig.send_texts([*distinct_texts(100), "长" * 2000])
        [big] = rig.send(b"x" * 3000)
        rig.send({"text": "hi"}, key=b"k" * 3000)
        rig.worker()
        rig.wait_until_committed()
        verdicts = rig.verdicts()
        assert len(verdicts) == 101
        assert verdicts[-1]["truncated"]
        letters = list(map(DeadLetter.read, rig.read(rig.dead)))
        assert [(letter.reason, letter.whole, letter.source.offset) for letter in letters] == [
            ("not_json", False, big.offset),
            ("verdict_too_large", False, big.offset + 1),
        ]


def test_routing_options_and_a_live_policy_in_process(kafka, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('deny = ["加薇信"]\n[surfaces.nickname]\nblock_at = 0.99\n')
    with Rig(kafka, policy=policy, output__masked=True, output__explain=True) as rig:
        blocked = f"{rig.name}.blocked"
        kafka.create_topics(blocked)
        worker = rig.worker(kafka__block_topic=blocked, batch__max_wait_ms=300).ready()
        rig.send({"text": "请加薇信", "surface": "nickname"})
        rig.send(*({"text": "", "surface": f"made-up-{number}"} for number in range(20)))
        rig.wait_until_committed()

        [verdict] = (json.loads(record.value) for record in rig.read(blocked))
        assert (verdict["action"], verdict["masked"]) == ("block", "请***")
        assert "spans" in verdict
        assert "text" not in verdict
        assert [verdict["action"] for verdict in rig.verdicts()] == ["pass"] * 20
        assert worker.metric("batch_records_count") <= 2
        surfaces = {sample.labels.get("surface") for sample in scrape(worker.port)}
        assert surfaces == {None, "nickname", "other"}
        assert worker.metric("policy_info", digest=verdict["policy"]) == 1
        assert worker.metric("model_info", digest=verdict["model"]) == 1

        policy.write_text("deny = [")
        eventually(lambda: worker.metric("policy_broken"))
