"""How far behind the stream is, measured about once a second."""

import time
from collections import Counter, defaultdict

from kafka import TopicPartition
from kafka.future import Future

from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.stream.member import OVERDUE_SECONDS
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.records import ages
from modstream_worker.telemetry import metrics


class LagMonitor:
    """Reports the lag of one assignment. Never blocks, so a silent leader holds nothing up.

    It asks each leader for its end offsets, since a paused consumer hears nothing of new records.
    """

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._ends: dict[TopicPartition, int] = {}
        self._answered_at = dict.fromkeys(consumer.assignment(), time.monotonic())
        self._requests: dict[int | None, Future] = {}  # by leader

    def report(self, pipeline: Pipeline) -> None:
        self._collect_answers()
        self._ask_leaders()
        records = pipeline.unpublished()
        metrics.BATCHES_IN_FLIGHT.set(pipeline.batches_in_flight())
        metrics.OLDEST_RECORD_AGE.set(ages(records).max(initial=0))
        overdue = time.monotonic() - OVERDUE_SECONDS
        metrics.UNREADABLE_PARTITIONS.set(sum(at < overdue for at in self._answered_at.values()))
        in_flight = Counter((record.topic, record.partition) for record in records)
        for partition, position in self._consumer.known_positions().items():
            unread = max(self._ends.get(partition, 0) - position, 0)
            metrics.LAG.labels(*partition).set(unread + in_flight[partition])

    def _collect_answers(self) -> None:
        for leader, request in list(self._requests.items()):
            if request.is_done:
                del self._requests[leader]
            if request.succeeded():
                self._ends |= request.value
                self._answered_at |= dict.fromkeys(request.value, time.monotonic())

    def _ask_leaders(self) -> None:
        led = defaultdict(list)
        for partition in self._answered_at:
            led[self._consumer.cluster.leader_for_partition(partition)].append(partition)
        for leader in led.keys() - self._requests.keys():
            self._requests[leader] = self._consumer.ask_for_end_offsets(led[leader])


def reset_lag_metrics() -> None:
    """Partitions are about to move, and their next owner will report them."""
    metrics.LAG.clear()
    for gauge in (
        metrics.BATCHES_IN_FLIGHT,
        metrics.OLDEST_RECORD_AGE,
        metrics.PAUSED,
        metrics.UNREADABLE_PARTITIONS,
    ):
        gauge.set(0)
