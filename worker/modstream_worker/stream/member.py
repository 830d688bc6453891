"""This worker's membership of the consumer group: its partitions, its reading and its commits."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime

from kafka import AsyncConsumerRebalanceListener, ConsumerGroupMetadata, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import (
    CommitFailedError,
    KafkaError,
    KafkaTimeoutError,
    LogTruncationError,
    OffsetOutOfRangeError,
)

from modstream_worker.kafka.clients import open_consumer
from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.settings import KafkaSettings, Settings
from modstream_worker.stream.positions import Positions
from modstream_worker.stream.publisher import Offsets
from modstream_worker.telemetry import metrics

log = logging.getLogger(__name__)

OVERDUE_SECONDS = 10.0
_STALE_SECONDS = 5.0  # of metadata, which is asked for every second
_RECONNECT_SECONDS = 30.0
_MOST_EXPANDED_BYTES = 32 << 20
_IDLE_POLL_MS = 200
_SHORT_POLL_MS = 10
_SILENCE = "no broker answers"


def open_group_consumer(settings: KafkaSettings) -> Consumer:
    session_ms = int(settings.session_timeout_seconds * 1000)
    return open_consumer(
        settings,
        group_id=settings.group_id,
        session_timeout_ms=session_ms,
        # Heartbeats also bring news of a rebalance, for which the whole group waits.
        heartbeat_interval_ms=min(1000, session_ms // 6),
        # The first spreads several topics evenly; the second is for workers that lack the first.
        partition_assignment_strategy=(RoundRobinPartitionAssignor, RangePartitionAssignor),
        auto_offset_reset="none",  # a jump to the earliest offset would hide a loss
    )


class Member(AsyncConsumerRebalanceListener):
    """`release(still_ours)` is called before partitions move, and returns offsets to commit.

    It runs on kafka-python's I/O thread, while the caller's thread waits in a poll or closes the
    consumer. After a `KafkaError`, the consumer is to be closed.
    """

    def __init__(
        self,
        consumer: Consumer,
        settings: Settings,
        start: datetime | None,
        release: Callable[[bool], Offsets],
    ) -> None:
        self._consumer = consumer
        self._topics = settings.kafka.input_topics
        self._linger_seconds = settings.batch.max_wait_ms / 1000
        self._release = release
        self._paused: set[TopicPartition] = set()
        self._read_to: dict[TopicPartition, int] = {}
        self._published: Offsets = {}
        self._committed: Offsets = {}
        self._last_synced_at = time.monotonic()  # when the coordinator last had all our offsets
        self.generation: ConsumerGroupMetadata | None = None  # None between assignments
        consumer.subscribe(self._topics, listener=self)
        # A leader that joins before it has seen a topic assigns none of its partitions.
        deadline = time.monotonic() + _STALE_SECONDS
        while missing := self._missing_topics():
            if time.monotonic() > deadline:
                raise KafkaTimeoutError(missing)
            time.sleep(_SHORT_POLL_MS / 1000)
        self._positions = Positions(consumer, self._topics, start)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.generation = None
        if offsets := self._published | self._release(True):
            with suppress(KafkaError):  # the next owner repeats these records
                await self._consumer.commit_async(offsets)

    async def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.generation = None
        self._release(False)

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.generation = self._consumer.group_metadata()
        self._published, self._committed, self._last_synced_at = {}, {}, time.monotonic()
        self._paused = set()
        self._pause(assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # until `rewind`; a poll fails without a position
        metrics.REBALANCES.inc()
        names = [f"{topic}:{number}" for topic, number in sorted(assigned)]
        log.info("assigned", extra={"partitions": names})

    def join(self) -> ConsumerGroupMetadata | None:
        """Call back to back: kafka-python discards a join that ends between two polls."""
        self._pause(self._consumer.assignment())
        self._poll(_IDLE_POLL_MS, 1)
        return self.generation

    def rewind(self) -> bool:
        """Go to the first unpublished records. False while the broker cannot tell."""
        try:
            self._read_to = self._positions.rewind(self._published)
        except (KafkaTimeoutError, CommitFailedError):
            return False
        return True

    def read(
        self, limit: int, full: Collection[TopicPartition]
    ) -> tuple[list[ConsumerRecord], Offsets]:
        """The next records of partitions that are not `full`, and the offsets after them.

        Nothing if partitions moved meanwhile.
        """
        self._pause({*full, *self._unsafe_to_read()})
        generation = self.generation
        records: list[ConsumerRecord] = []
        wait_ms, closes_at = float(_SHORT_POLL_MS if full else _IDLE_POLL_MS), None
        while wait_ms > 0 and len(records) < limit:
            records += self._poll(wait_ms, limit - len(records))
            if self.generation is not generation:
                return [], {}
            if not records:
                break
            closes_at = closes_at or time.monotonic() + self._linger_seconds
            wait_ms = (closes_at - time.monotonic()) * 1000
        # Positions also pass transaction markers, which would otherwise count as lag.
        moved = dict(self._consumer.known_positions().items() - self._read_to.items())
        self._read_to |= moved
        return records, {each: self._positions.marked(each, at) for each, at in moved.items()}

    def hold(self) -> None:
        """Stay in the group without reading."""
        self._pause(self._consumer.assignment())
        self._poll(0, 1)

    def commit(self, offsets: Offsets) -> None:
        """Does not wait. The next call retries a commit that failed."""
        self._published = self._published | offsets
        if self._published != self._committed:
            self._consumer.commit_async(self._published, self._note_commit)
        elif self._consumer.has_coordinator():
            self._last_synced_at = time.monotonic()

    def problem(self) -> str | None:
        """Why reading or committing is down; None if both work."""
        if self._consumer.seconds_since_metadata() > _STALE_SECONDS:
            return _SILENCE
        if missing := self._missing_topics():
            return missing
        if time.monotonic() - self._last_synced_at > OVERDUE_SECONDS:
            return "cannot commit offsets"
        return None

    def _unsafe_to_read(self) -> set[TopicPartition]:
        # After a freeze, the positions may be those of a topic that has since been recreated.
        if self._consumer.seconds_since_metadata() > _STALE_SECONDS:
            return self._consumer.assignment()
        begun = self._consumer.expanded_bytes()
        if sum(begun.values()) > _MOST_EXPANDED_BYTES:  # finish those before expanding more
            return self._consumer.assignment() - begun.keys()
        return set()

    def _note_commit(self, offsets: Offsets, result: object) -> None:
        if not isinstance(result, Exception):
            self._committed, self._last_synced_at = offsets, time.monotonic()

    def _missing_topics(self) -> str | None:
        known = self._consumer.cluster.partitions_for_topic
        missing = [topic for topic in self._topics if not known(topic)]
        return f"there is no topic {', '.join(missing)}" if missing else None

    def _pause(self, partitions: Collection[TopicPartition]) -> None:
        """Pauses these, and resumes all others."""
        wanted = set(partitions)
        if wanted != self._paused:
            self._consumer.resume(*self._consumer.assignment() - wanted)
            self._consumer.pause(*wanted)
            self._paused = wanted

    def _poll(self, wait_ms: float, limit: int) -> list[ConsumerRecord]:
        silent_before = self._consumer.seconds_since_metadata()
        try:
            polled = self._consumer.poll(wait_ms, max_records=limit)
        except (OffsetOutOfRangeError, LogTruncationError) as error:
            self._positions.recover(error)
            polled = {}
        self._positions.check_topics()
        if min(silent_before, self._consumer.seconds_since_metadata()) > _RECONNECT_SECONDS:
            raise KafkaTimeoutError(_SILENCE)  # the bootstrap addresses may lead to other brokers
        return [record for found in polled.values() for record in found]
