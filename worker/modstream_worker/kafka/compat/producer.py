"""kafka-python's producer, taking whole record batches, and with every wait bounded."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from kafka import ConsumerGroupMetadata, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.cluster import ClusterMetadata
from kafka.errors import KafkaTimeoutError
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

ACKNOWLEDGE_SECONDS = 30
_RECORD_FORMAT = 2


class Producer(KafkaProducer):
    """Hands record batches to the library's sender, which does the rest as usual.

    `send` spends five times as long on each record, on checks and a future of its own, and
    refuses headers with null values. The price is a tie to the library's minor version.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._sender._can_split = lambda *_: False  # the halves would not complete our futures

    @property
    def cluster(self) -> ClusterMetadata:
        """The latest metadata, which is refreshed in the background."""
        return self._metadata

    def send_batches(self, groups: Iterable[Sequence[ProducerBatch]]) -> list[Future[None]]:
        """For each group, a future that is done when all its batches are, or when one fails."""
        futures = []
        for batches in groups:
            futures.append(_acknowledgement(batches))
            for batch in batches:
                self._enqueue(batch)
        self._sender.wakeup()
        return futures

    def send_offsets_to_transaction(
        self, offsets: Mapping[TopicPartition, OffsetAndMetadata], group: ConsumerGroupMetadata
    ) -> None:
        self._wait(self._transaction_manager.send_offsets_to_transaction(offsets, group))

    def commit_transaction(self) -> None:
        self._wait(self._transaction_manager.begin_commit())

    def close(self, *_: object, **__: object) -> None:
        """Drop whatever is unacknowledged."""
        self._unregister_cleanup()
        if hasattr(self, "_sender"):  # also called on a producer that failed to connect
            self._sender.force_close()

    def _wait(self, result: Any) -> None:
        self._sender.wakeup()
        if not result.wait(ACKNOWLEDGE_SECONDS * 1000):
            raise KafkaTimeoutError("a transaction has stalled")

    def _enqueue(self, batch: ProducerBatch) -> None:
        if self._transaction_manager.is_transactional():
            self._transaction_manager.maybe_add_partition_to_transaction(batch.topic_partition)
        accumulator = self._accumulator
        with accumulator._tp_lock(batch.topic_partition):
            accumulator._incomplete.add(batch)
            accumulator._batches[batch.topic_partition].append(batch)


def pack(partition: TopicPartition, messages: Iterable[Any], max_bytes: int) -> list[ProducerBatch]:
    """Each message is a key, a value and headers."""
    now_ms = int(time.time() * 1000)
    builders: list[MemoryRecordsBuilder] = []
    for message in messages:
        if not builders or builders[-1].append(now_ms, *message) is None:
            builders.append(MemoryRecordsBuilder(_RECORD_FORMAT, 0, max_bytes))
            builders[-1].append(now_ms, *message)
    return [ProducerBatch(partition, builder) for builder in builders]


def _acknowledgement(batches: Sequence[ProducerBatch]) -> Future[None]:
    future, waiting = Future[None](), len(batches)

    def note(result: tuple[int, int, Any]) -> None:  # only ever on the sender's thread
        nonlocal waiting
        waiting -= 1
        *_, error_of_record = result
        if future.done():
            return
        if error_of_record:
            future.set_exception(error_of_record(0))
        elif not waiting:
            future.set_result(None)

    for batch in batches:
        batch.produce_future.add_callback(note)
    if not batches:
        future.set_result(None)
    return future
