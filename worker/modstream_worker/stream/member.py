"""This worker's place in the consumer group: its partitions, its reading and its commits."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from kafka import (
    AsyncConsumerRebalanceListener,
    ConsumerGroupMetadata,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, KafkaTimeoutError

from modstream_worker.kafka.clients import open_consumer
from modstream_worker.settings import Settings
from modstream_worker.stream.publisher import Offsets
from modstream_worker.telemetry import metrics

log = logging.getLogger(__name__)

_IDLE_POLL_MS = 200
_ASK_MS = 2000


class Member(AsyncConsumerRebalanceListener):
    """`release(still_ours)` is called before partitions move, and returns offsets to commit.

    It runs on kafka-python's I/O thread, while the caller's thread waits in `poll` or `close`.
    """

    def __init__(self, settings: Settings, release: Callable[[bool], Offsets]) -> None:
        self._linger_seconds = settings.batch.max_wait_ms / 1000
        self._first_partition = TopicPartition(settings.kafka.input_topic, 0)
        self._release = release
        self._committed: Offsets = {}
        self._read_to: Offsets = {}
        self.generation: ConsumerGroupMetadata | None = None  # None between assignments
        session_ms = int(settings.kafka.session_timeout_seconds * 1000)
        self._consumer = open_consumer(
            settings.kafka,
            group_id=settings.kafka.group_id,
            session_timeout_ms=session_ms,
            # Heartbeats also bring news of a rebalance, for which the whole group waits.
            heartbeat_interval_ms=min(1000, session_ms // 6),
            metadata_max_age_ms=30_000,  # how soon new partitions are found
        )
        self._consumer.subscribe([settings.kafka.input_topic], listener=self)
        # A leader that joins before it has seen the topic assigns no partitions to anyone.
        self._consumer.partitions_for_topic(settings.kafka.input_topic)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.generation = None
        if offsets := self._release(True):
            with suppress(KafkaError):  # the next owner repeats these records
                await self._consumer.commit_async(offsets)

    async def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.generation = None
        self._release(False)

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.generation = self._consumer.group_metadata()
        self._committed, self._read_to = {}, {}
        metrics.REBALANCES.inc()
        log.info("assigned", extra={"partitions": sorted(each.partition for each in assigned)})

    def join(self) -> ConsumerGroupMetadata | None:
        """Call back to back: kafka-python discards a join that ends between two polls."""
        self._consumer.poll(_IDLE_POLL_MS, max_records=1)  # `rewind` brings the record back
        return self.generation

    def rewind(self) -> bool:
        """Go to the committed offsets; a partition handed straight back keeps its position.

        False while the broker cannot tell, as when a dead worker's transaction is still open.
        """
        for partition in self._consumer.assignment():
            try:
                offset = self._consumer.committed(partition, timeout_ms=_ASK_MS)
            except KafkaTimeoutError:
                return False
            if offset is None:
                self._consumer.seek_to_beginning(partition)
            else:
                self._consumer.seek(partition, offset)
        return True

    def read(self, limit: int) -> tuple[list[ConsumerRecord], Offsets]:
        """The next records and the offsets after them. Nothing if partitions moved meanwhile."""
        generation = self.generation
        if paused := self._consumer.paused():
            self._consumer.resume(*paused)
        records: list[ConsumerRecord] = []
        offsets: Offsets = {}
        wait_ms, closes_at = float(_IDLE_POLL_MS), None
        while wait_ms > 0 and len(records) < limit:
            polled = self._consumer.poll(wait_ms, max_records=limit - len(records))
            if self.generation is not generation:
                return [], {}
            for partition, found in polled.items():
                records += found
                offsets[partition] = OffsetAndMetadata(found[-1].offset + 1)
            if not records:
                offsets = self._skipped()
                break
            closes_at = closes_at or time.monotonic() + self._linger_seconds
            wait_ms = (closes_at - time.monotonic()) * 1000
        self._read_to |= offsets
        return records, offsets

    def _skipped(self) -> Offsets:
        """Offsets past trailing transaction markers, which would otherwise count as lag."""
        return {
            partition: OffsetAndMetadata(position)
            for partition, read_to in self._read_to.items()
            if (position := self._consumer.position(partition, 0) or 0) > read_to.offset
        }

    def hold(self) -> None:
        """Stay in the group without reading."""
        self._consumer.pause(*self._consumer.assignment())
        self._consumer.poll(0)

    def commit(self, offsets: Offsets) -> None:
        """Does not wait. A commit that fails is made up for by the next call."""
        if offsets and offsets != self._committed:
            self._consumer.commit_async(offsets, self._note_commit)

    def _note_commit(self, offsets: Offsets, result: object) -> None:
        if not isinstance(result, Exception):
            self._committed = offsets

    def positions(self) -> dict[TopicPartition, tuple[int, int]]:
        """Each partition's next offset to read, and its end. Raises `KafkaTimeoutError`."""
        ours = self._consumer.assignment()
        # A worker without partitions asks too, or it would report a dead broker as up.
        ends = self._consumer.end_offsets(ours or [self._first_partition], _ASK_MS)
        positions = {each: self._consumer.position(each, _ASK_MS) for each in ours}
        return {each: (at, ends[each]) for each, at in positions.items() if at is not None}

    def close(self) -> None:
        """Releases the partitions and leaves the group, so that they move at once."""
        self._consumer.close(autocommit=False, timeout_ms=_ASK_MS)
