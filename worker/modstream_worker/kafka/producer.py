"""A producer that takes records a batch at a time."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, Self

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError, MessageSizeTooLargeError
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from modstream_worker.kafka.clients import REQUEST_SECONDS, connect
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.settings import KafkaSettings

Parcel = tuple[Topic, int, Sequence[Message]]

ACKNOWLEDGE_SECONDS = 30
_RECORD_FORMAT = 2


class BulkProducer(KafkaProducer):
    """Hands whole record batches to kafka-python's sender, which does the rest as usual.

    `send` spends five times as long on each record, on checks and a future of its own, and
    refuses headers with null values. The price is a tie to the library's minor version.
    """

    @classmethod
    def open(cls, settings: KafkaSettings, **options: Any) -> Self:
        return connect(
            cls,
            settings,
            enable_idempotence=True,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_block_ms=REQUEST_SECONDS * 1000,
            retry_backoff_ms=20,  # back-to-back transactions wait this long for each other
            # A batch that expired could be overtaken by a later one; callers give up instead.
            delivery_timeout_ms=2**31 - 1,
            **options,
        )

    def write(self, parcels: Iterable[Parcel]) -> None:
        """Send each parcel in order, and return only when the broker has acknowledged all.

        A parcel's number, such as its source partition, picks the partition. Every message must
        fit its topic. After an error, the producer is not to be used again.
        """
        batches = [batch for parcel in parcels for batch in self._pack(*parcel)]
        # One future stands for a whole batch, which the broker takes or refuses as one.
        futures = [FutureRecordMetadata(each.produce_future, 0, *[None] * 5) for each in batches]
        for batch, future in zip(batches, futures, strict=True):
            batch._record_futures.append(future)
            self._enqueue(batch)
        self._sender.wakeup()
        deadline = time.monotonic() + ACKNOWLEDGE_SECONDS
        for batch, future in zip(batches, futures, strict=True):
            if not batch.produce_future.wait(deadline - time.monotonic()):
                raise KafkaTimeoutError(f"no acknowledgement in {ACKNOWLEDGE_SECONDS} seconds")
            if not batch.produce_future.is_done:  # the sender has split it into untracked halves
                raise MessageSizeTooLargeError("lower MODSTREAM_KAFKA__MAX_MESSAGE_BYTES")
            future.get()

    def close(self, *_: object, **__: object) -> None:
        """Drop whatever is unacknowledged, without the library's unbounded wait for it."""
        self._unregister_cleanup()
        if hasattr(self, "_sender"):  # also called on a producer that failed to connect
            self._sender.force_close()

    def _pack(self, topic: Topic, number: int, messages: Sequence[Message]) -> list[ProducerBatch]:
        self.partitions_for(topic.name)  # the sender needs the topic's leaders
        now_ms = int(time.time() * 1000)
        builders: list[MemoryRecordsBuilder] = []
        for message in messages:
            if not builders or builders[-1].append(now_ms, *message) is None:
                builders.append(MemoryRecordsBuilder(_RECORD_FORMAT, 0, topic.max_bytes))
                builders[-1].append(now_ms, *message)
        partition = TopicPartition(topic.name, number % topic.partitions)
        return [ProducerBatch(partition, builder) for builder in builders]

    def _enqueue(self, batch: ProducerBatch) -> None:
        if self._transaction_manager.is_transactional():
            self._transaction_manager.maybe_add_partition_to_transaction(batch.topic_partition)
        accumulator = self._accumulator
        with accumulator._tp_lock(batch.topic_partition):
            accumulator._incomplete.add(batch)
            accumulator._batches[batch.topic_partition].append(batch)
