"""A worker that is reading nothing must still notice that Kafka is down."""

from itertools import count
from unittest.mock import Mock

import pytest

from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.settings import Settings
from modstream_worker.stream import member, worker
from modstream_worker.telemetry.health import Health


@pytest.fixture
def consumer(monkeypatch):
    consumer = Mock(spec=Consumer, assignment=set, seconds_since_metadata=lambda: 0)
    consumer.poll.return_value = {}
    monkeypatch.setattr(member, "open_consumer", lambda *_, **__: consumer)
    return consumer


def test_a_worker_without_partitions_notices_dead_brokers(consumer):
    idle = member.Member(consumer, Settings(), None, Mock())
    assert idle.problem() is None
    consumer.seconds_since_metadata = lambda: 20
    assert idle.problem() == "no broker answers"


@pytest.mark.parametrize(("reachable", "problem"), [(True, None), (False, "cannot commit offsets")])
def test_a_worker_with_nothing_to_commit_notices_a_missing_coordinator(
    consumer, monkeypatch, reachable, problem
):
    monkeypatch.setattr(member, "time", Mock(monotonic=count().__next__))
    consumer.has_coordinator.return_value = reachable
    idle = member.Member(consumer, Settings(), None, Mock())
    for _ in range(20):
        idle.commit({})
        found = idle.problem()
    assert found == problem


@pytest.mark.parametrize(("seconds", "up"), [(20, True), (40, False)])
def test_a_join_that_outlasts_any_rebalance_is_an_outage(consumer, monkeypatch, seconds, up):
    monkeypatch.setattr(worker, "time", Mock(monotonic=count().__next__))
    monkeypatch.setattr(worker, "describe_topics", Mock())
    monkeypatch.setattr(worker, "Router", Mock())
    monkeypatch.setattr(worker, "Processor", Mock())
    health = Health()
    health.kafka.succeeded()
    joining = worker.Worker(Settings(), Mock(), health, None)

    def poll(*_, **__):
        if consumer.poll.call_count == seconds:
            joining.stop()
        return {}

    consumer.poll.side_effect = poll
    joining.run()
    assert health.kafka.up == up
