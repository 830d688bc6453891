"""Order, fair shares, bounds and the commit steps, with a producer that can fail at each."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.errors import KafkaError

from harness.waiting import eventually
from modstream.errors import ScorerUnavailableError
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.settings import BatchSettings, KafkaSettings
from modstream_worker.stream import pipeline as pipeline_module
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.publisher import Publisher, TransactionalPublisher, WriteError

FIRST, SECOND = TopicPartition("texts", 0), TopicPartition("texts", 1)
OTHER_TOPIC = TopicPartition("posts", 0)
LONG = 300_000


class Record(NamedTuple):
    topic: str
    partition: int
    name: object
    serialized_value_size: int
    serialized_key_size: int = 0
    serialized_header_size: int = 0
    headers: tuple = ()


class Bench(ExitStack):
    """A pipeline whose outputs are its records.

    Scoring a record named "slow" waits for `scorer_free`. Writes to `stuck` get no answer.
    """

    def __init__(self, transactional=False, max_records=1):
        super().__init__()
        self.scorer_free, self.batches, self.written, self.stuck = threading.Event(), [], [], set()
        self.producer = Mock(spec=BulkProducer)
        self.producer.start_writing.side_effect = lambda groups: list(map(self._write, groups))
        self.producer.write.side_effect = self._write
        self.producer.is_leaderless.side_effect = lambda _, number: number in self.stuck
        self.processor = Mock(parcels=self._parcels)
        self.processor.process.side_effect = self._process
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(BulkProducer, "open", lambda *_, **__: self.producer)
            kafka = KafkaSettings()
            publisher = (
                TransactionalPublisher(kafka, "id", 1) if transactional else Publisher(kafka)
            )
        batch = BatchSettings(max_records=max_records)
        self.on_published = Mock()
        self.pipeline = Pipeline(self.processor, publisher, batch, self.on_published)
        self.callback(self.pipeline.close)
        self.callback(self.scorer_free.set)

    def submit(self, partition, *names, size=100):
        """The offset after a record is its name."""
        records = [Record(*partition, name, size) for name in names]
        self.pipeline.submit(records, {partition: names[-1]})

    @property
    def committable(self):
        return self.pipeline.publisher.committable

    def _process(self, records):
        self.batches.append([record.name for record in records])
        if "slow" in self.batches[-1]:
            self.scorer_free.wait()
        return records

    @staticmethod
    def _parcels(records):
        by_number = groupby(records, lambda record: record.partition)
        return [("verdicts", number, list(some)) for number, some in by_number]

    def _write(self, parcels):
        future, records = Future(), [record for *_, some in parcels for record in some]
        if not any(record.partition in self.stuck for record in records):
            self.written += [record.name for record in records]
            future.set_result(None)
        return future


def test_a_fast_batch_waits_for_a_slow_one_of_its_own_partition_only():
    with Bench() as bench:
        bench.submit(FIRST, "slow")
        bench.submit(FIRST, "behind")
        bench.submit(SECOND, "beside")
        eventually(lambda: len(bench.batches) == 3 and bench.committable)
        assert (bench.written, bench.committable) == (["beside"], {SECOND: "beside"})
        bench.scorer_free.set()
        assert bench.pipeline.drain(10)
        assert bench.written == ["beside", "slow", "behind"]
        assert bench.committable == {FIRST: "behind", SECOND: "beside"}


def test_an_idle_model_gets_a_record_at_once_and_a_busy_one_gets_the_rest_together():
    with Bench(max_records=10) as bench:
        for partition, name in [(FIRST, "slow"), (FIRST, "b"), (SECOND, "c"), (FIRST, "d")]:
            bench.submit(partition, name)
        assert bench.pipeline.wait_for_room(0) == 7
        bench.scorer_free.set()
        assert bench.pipeline.drain(10)
        assert bench.batches == [["slow"], ["b", "d", "c"]]


def test_one_partitions_backlog_leaves_a_batch_for_the_others_and_work_is_bounded():
    with Bench(max_records=4) as bench:
        while not bench.pipeline.full_partitions():
            bench.submit(FIRST, *["slow"] * 4)
        assert bench.pipeline.wait_for_room(0) == 4
        bench.submit(SECOND, "beside")
        eventually(lambda: bench.written == ["beside"])
        bench.submit(SECOND, *["slow"] * 4)
        assert bench.pipeline.wait_for_room(0.05) == 0


def test_long_texts_are_scored_one_batch_at_a_time_and_hold_up_no_other_partition():
    with Bench(max_records=512) as bench:
        bench.submit(FIRST, *["slow"] * 8, size=LONG)
        bench.submit(SECOND, "long", size=LONG)
        bench.submit(OTHER_TOPIC, "short")
        eventually(lambda: sorted(bench.written) == ["long", "short"] and ["slow"] in bench.batches)
        assert sorted(bench.batches) == [["long"], ["short"], ["slow"]]
        assert bench.pipeline.full_partitions() == {FIRST}


@pytest.mark.parametrize("transactional", [False, True])
def test_outputs_that_cannot_be_written_hold_up_only_their_partition(transactional, monkeypatch):
    with Bench(transactional) as bench:
        bench.stuck.add(FIRST.partition)
        bench.submit(FIRST, "a", "b", "c")
        bench.submit(SECOND, "beside")
        eventually(lambda: bench.written == ["beside"])
        eventually(lambda: str(bench.pipeline.stalled(0.1)).endswith("outputs of texts:0"))
        assert bench.pipeline.full_partitions() == {FIRST}
        assert FIRST not in bench.committable
        monkeypatch.setattr(pipeline_module, "ACKNOWLEDGE_SECONDS", 0.1)
        with pytest.raises(WriteError, match="texts:0"):
            bench.pipeline.drain(0)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([FIRST, SECOND, OTHER_TOPIC]),
            st.integers(1, 5),
            st.sampled_from([10, 5000, LONG]),
        )
    )
)
def test_any_mix_of_records_is_published_once_and_in_each_partitions_order(submissions):
    with Bench(max_records=32) as bench:
        bench.submit(TopicPartition("busy", 9), "slow")  # so that short records gather
        sent = []
        for partition, count, size in submissions:
            sent += [(partition, len(sent) + step) for step in range(count)]
            bench.submit(partition, *sent[-count:], size=size)
        bench.scorer_free.set()
        assert bench.pipeline.drain(10)
        bench.written.remove("slow")
        assert sorted(bench.written, key=lambda name: name[0]) == sorted(sent)
        assert bench.committable.items() >= {name[0]: name for name in sent}.items()
        assert bench.on_published.call_count == len(bench.batches)


def test_an_outage_is_retried_and_a_bug_is_raised():
    with Bench() as bench:
        bench.processor.process.side_effect = [ScorerUnavailableError(), [], ZeroDivisionError()]
        bench.submit(FIRST, "skipped")
        assert bench.pipeline.drain(10)
        bench.submit(FIRST, "fails")
        with pytest.raises(ZeroDivisionError):
            bench.pipeline.drain(10)
        assert bench.committable == {FIRST: "skipped"}


@pytest.mark.parametrize(
    ("transactional", "step"),
    [(False, "start_writing"), (True, "write"), (True, "send_offsets_to_transaction")],
)
def test_after_a_failed_step_nothing_is_committed_for_it_or_behind_it(transactional, step):
    refused = Future()
    refused.set_exception(KafkaError())
    with Bench(transactional) as bench:
        getattr(bench.producer, step).side_effect = [KafkaError() if transactional else [refused]]
        bench.submit(FIRST, "first")
        bench.submit(FIRST, "second")
        with pytest.raises(WriteError):
            bench.pipeline.drain(10)
        assert bench.committable == {}
        bench.producer.commit_transaction.assert_not_called()
