"""A worker that is reading nothing must still notice that Kafka is down."""

from itertools import count
from unittest.mock import Mock

import pytest
from kafka import KafkaConsumer
from kafka.errors import KafkaTimeoutError

from modstream_worker.settings import Settings
from modstream_worker.stream import member, worker
from modstream_worker.stream.lag import survey
from modstream_worker.telemetry.health import Health


@pytest.fixture
def consumer(monkeypatch):
    consumer = Mock(spec=KafkaConsumer, assignment=set)
    monkeypatch.setattr(member, "open_consumer", lambda *_, **__: consumer)
    return consumer


@pytest.fixture
def health():
    health = Health()
    health.kafka.succeeded()
    return health


def test_a_worker_without_partitions_notices_a_dead_broker(consumer, health):
    def end_offsets(partitions, _timeout_ms):
        if partitions:
            raise KafkaTimeoutError
        return {}

    consumer.end_offsets = end_offsets
    survey(member.Member(Settings(), Mock()), Mock(unpublished=list), health.kafka)
    assert not health.kafka.up


@pytest.mark.parametrize(("seconds", "up"), [(20, True), (40, False)])
def test_a_join_that_outlasts_any_rebalance_is_an_outage(
    consumer, health, monkeypatch, seconds, up
):
    monkeypatch.setattr(worker, "time", Mock(monotonic=count().__next__))
    monkeypatch.setattr(worker, "describe_topics", Mock())
    monkeypatch.setattr(worker, "Processor", Mock())
    joining = worker.Worker(Settings(), Mock(), health)
    consumer.poll.side_effect = lambda *_, **__: (
        consumer.poll.call_count == seconds and joining.stop()
    )
    joining.run()
    assert health.kafka.up == up
