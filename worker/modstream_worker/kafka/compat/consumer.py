"""kafka-python's consumer, repaired, and able to say what it knows without asking a broker."""

import time
from collections.abc import Collection
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.cluster import ClusterMetadata
from kafka.future import Future
from kafka.protocol.consumer import OffsetSpec

from modstream_worker.kafka.compat.fetcher import Fetcher


class Consumer(KafkaConsumer):
    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._fetcher = Fetcher(self._client, self._subscription, **self.config)

    @property
    def cluster(self) -> ClusterMetadata:
        """The latest metadata, which is refreshed in the background."""
        return self._cluster

    def seconds_since_metadata(self) -> float:
        return time.monotonic() - self._cluster._last_successful_refresh_ms / 1000

    def has_coordinator(self) -> bool:
        return self._coordinator.coordinator_id is not None

    def known_positions(self) -> dict[TopicPartition, int]:
        """The next offset to read in each assigned partition that has one yet."""
        positions = (
            (each, state.position) for each, state in self._subscription.assignment.items()
        )
        return {each: position.offset for each, position in positions if position}

    def expanded_bytes(self) -> dict[TopicPartition, int]:
        """Of the batch that each partition is partway through. Pausing it keeps that in memory."""
        return self._fetcher.expanded_bytes()

    def committed_offsets(
        self, partitions: Collection[TopicPartition], timeout_ms: int
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        """Like `committed`, but all from one moment. Raises `KafkaTimeoutError`."""
        return self._coordinator.fetch_committed_offsets(list(partitions), timeout_ms)

    def ask_for_end_offsets(self, partitions: Collection[TopicPartition]) -> Future:
        """Does not wait or retry. The future's value has the offsets that were answered."""

        async def ask() -> dict[TopicPartition, int]:
            wanted = dict.fromkeys(partitions, OffsetSpec.LATEST)
            found, _ = await self._fetcher._send_list_offsets_requests(wanted)
            return {partition: each.offset for partition, each in found.items()}

        return self._manager.call_soon(ask)
