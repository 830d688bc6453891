"""Where reading starts, and where it goes on when the log has changed under the reader."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, LogTruncationError, OffsetOutOfRangeError

from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.kafka.topic_range import offsets_at
from modstream_worker.stream.publisher import Offsets
from modstream_worker.telemetry import metrics

log = logging.getLogger(__name__)

ASK_MS = 2000


class TopicRecreatedError(KafkaError):
    """The consumer's positions and fetched records belong to a topic that is gone."""


class Positions:
    """Each offset is committed with its topic's id, since a new topic can take an old one's name.

    The consumer must know the topics already.
    """

    def __init__(self, consumer: Consumer, topics: Collection[str], start: datetime | None) -> None:
        self._consumer = consumer
        self._start = start
        self._ids = {topic: consumer.cluster.topic_id(topic) for topic in topics}
        # Offsets that were copied from another cluster rightly come with another id.
        self._cluster_mark = f"{consumer.cluster.cluster_id}/"
        self._marks = {
            topic: f"{self._cluster_mark}{id}" if id else "" for topic, id in self._ids.items()
        }

    def marked(self, partition: TopicPartition, offset: int) -> OffsetAndMetadata:
        return OffsetAndMetadata(offset, self._marks[partition.topic])

    def check_topics(self) -> None:
        for topic, known in self._ids.items():
            if known and self._consumer.cluster.topic_id(topic) not in (known, None):
                raise TopicRecreatedError(f"{topic} was deleted and created again")

    def rewind(self, published: Offsets) -> dict[TopicPartition, int]:
        """Seeks to the `published` or committed offsets, and returns them.

        Raises `KafkaTimeoutError` while the broker cannot tell, as when a dead worker's
        transaction is still open.
        """
        ours = self._consumer.assignment()
        committed = self._consumer.committed_offsets(ours, ASK_MS)
        if self._start and (new := {each.topic for each in ours if each not in committed}):
            committed = self._after_starting(new, self._start)
        offsets = {
            each: at.offset
            for each, at in (committed | published).items()
            if each in ours and not self._is_outdated(each, at)
        }
        for partition in ours:
            if partition in offsets:
                self._consumer.seek(partition, offsets[partition])
            else:
                self._consumer.seek_to_beginning(partition)
        return offsets

    def recover(self, error: OffsetOutOfRangeError | LogTruncationError) -> None:
        """Go to the first record that is still there and may be unread."""
        if isinstance(error, LogTruncationError):
            for partition, diverged in error.divergent_offsets.items():
                self._go_back(partition, diverged and diverged.offset)
            return
        [wanted] = error.args
        with suppress(KafkaTimeoutError):  # the next fetch meets the same error
            for partition, first in self._consumer.beginning_offsets(wanted, ASK_MS).items():
                if wanted[partition] < first:
                    self._skip(partition, range(wanted[partition], first))
                else:
                    self._go_back(partition, first)

    def _skip(self, partition: TopicPartition, lost: range) -> None:
        metrics.LOST_RECORDS.labels(partition.topic).inc(len(lost))
        where = partition._asdict() | {"first_offset": lost[0], "last_offset": lost[-1]}
        log.error("records were deleted before they were read", extra=where)
        self._consumer.seek(partition, lost.stop)

    def _go_back(self, partition: TopicPartition, offset: int | None) -> None:
        log.warning("the partition's log was cut short; reading again", extra=partition._asdict())
        if offset is None:
            self._consumer.seek_to_beginning(partition)
        else:
            self._consumer.seek(partition, offset)

    def _is_outdated(self, partition: TopicPartition, committed: OffsetAndMetadata) -> bool:
        mark, present = committed.metadata or "", self._marks[partition.topic]
        return bool(present) and mark.startswith(self._cluster_mark) and mark != present

    def _after_starting(self, topics: Collection[str], start: datetime) -> Offsets:
        """The committed offsets, once each of these topics has been given its start.

        The owner of a topic's partition 0 commits the start of all its partitions at once, and
        other workers wait for that. So a partition that has no offset afterwards was added later.
        """
        ours = self._consumer.assignment()
        firsts = {TopicPartition(topic, 0) for topic in topics}
        committed = self._consumer.committed_offsets(ours | firsts, ASK_MS)
        for first in (firsts & ours) - committed.keys():
            committed |= self._commit_start(first.topic, start)
        if firsts - committed.keys():
            raise KafkaTimeoutError("another worker has yet to commit the group's start")
        return committed

    def _commit_start(self, topic: str, start: datetime) -> Offsets:
        numbers = self._consumer.cluster.partitions_for_topic(topic) or ()
        partitions = {TopicPartition(topic, number) for number in numbers}
        partitions -= self._consumer.committed_offsets(partitions, ASK_MS).keys()
        ends = self._consumer.end_offsets(partitions, ASK_MS)
        found = offsets_at(self._consumer, start, ends)
        offsets = {partition: self.marked(partition, at) for partition, at in found.items()}
        self._consumer.commit(offsets, ASK_MS)
        log.info("a new group skips older records", extra={"topic": topic, "before": start})
        return offsets
