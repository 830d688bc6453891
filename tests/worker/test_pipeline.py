"""Order, bounds and the commit steps, with a producer that can fail at each."""

import threading
from contextlib import closing
from unittest.mock import Mock

import pytest
from kafka.errors import KafkaError, KafkaTimeoutError

from modstream.errors import ScorerUnavailableError
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.settings import BatchSettings, KafkaSettings
from modstream_worker.stream import pipeline as pipeline_module
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.publisher import Publisher, TransactionalPublisher
from tests.waiting import eventually


@pytest.fixture
def producer(monkeypatch):
    producer = Mock(spec=BulkProducer)
    monkeypatch.setattr(BulkProducer, "open", lambda *_, **__: producer)
    return producer


class Record(str):
    serialized_key_size = serialized_value_size = serialized_header_size = 0


def open_pipeline(process=lambda records: records, transactional=False, max_records=1):
    processor = Mock(process=process, parcels=lambda batches: [r for b in batches for r in b])
    settings = KafkaSettings()
    publisher = (
        TransactionalPublisher(settings, "id", "generation")
        if transactional
        else Publisher(settings)
    )
    return closing(
        Pipeline(processor, publisher, BatchSettings(max_records=max_records, in_flight=2))
    )


def written(producer):
    return [record for call in producer.write.call_args_list for record in call.args[0]]


def test_a_fast_batch_waits_for_a_slow_one_before_it_and_work_is_bounded(producer):
    fast_is_scored, release = threading.Event(), threading.Event()

    def process(records):
        release.wait() if records == ["slow"] else fast_is_scored.set()
        return records

    with open_pipeline(process) as pipeline:
        pipeline.submit([Record("slow")], {"partition": 1})
        pipeline.submit([Record("fast")], {"partition": 2})
        overlapped = fast_is_scored.wait(10)
        before = (pipeline.wait_for_room(0.05), written(producer), pipeline.publisher.committable)
        release.set()
        assert overlapped
        assert before == (0, [], {})
        assert pipeline.drain(10)
        assert written(producer) == ["slow", "fast"]
        assert pipeline.publisher.committable == {"partition": 2}


def test_an_idle_model_gets_a_record_at_once_and_a_busy_one_gets_the_rest_together(producer):
    release, batches = threading.Event(), []

    def process(records):
        batches.append(records)
        release.wait()
        return records

    with open_pipeline(process, max_records=10) as pipeline:
        for name in "abcd":
            pipeline.submit([Record(name)], {})
        room = pipeline.wait_for_room(0)
        release.set()
        assert pipeline.drain(10)
    assert room == 7
    assert batches == [["a"], ["b", "c", "d"]]


def test_an_outage_is_retried_and_a_bug_is_raised(producer):
    process = Mock(side_effect=[ScorerUnavailableError(), ["scored"], ZeroDivisionError()])
    with open_pipeline(process) as pipeline:
        pipeline.submit([], {"partition": 1})
        assert pipeline.drain(10)
        pipeline.submit([], {"partition": 2})
        with pytest.raises(ZeroDivisionError):
            pipeline.drain(10)
        assert pipeline.publisher.committable == {"partition": 1}


@pytest.mark.parametrize(
    ("transactional", "step"),
    [(False, "write"), (True, "write"), (True, "send_offsets_to_transaction")],
)
def test_after_a_failed_step_nothing_is_committed_for_it_or_behind_it(
    producer, transactional, step
):
    getattr(producer, step).side_effect = [KafkaError(), None]
    with open_pipeline(transactional=transactional) as pipeline:
        pipeline.submit([Record("first")], {"partition": 1})
        pipeline.submit([Record("second")], {"partition": 2})
        with pytest.raises(KafkaError):
            pipeline.drain(10)
        assert pipeline.publisher.committable == {}
        producer.commit_transaction.assert_not_called()


def test_a_transaction_that_hangs_is_noticed(producer, monkeypatch):
    monkeypatch.setattr(pipeline_module, "_PUBLISH_SECONDS", 0.01)
    release = threading.Event()
    producer.commit_transaction.side_effect = release.wait
    with open_pipeline(transactional=True) as pipeline:
        pipeline.submit([Record("record")], {"partition": 1})
        with pytest.raises(KafkaTimeoutError):
            eventually(lambda: pipeline.drain(0.05), 10)
    release.set()
