"""A producer that takes records a batch at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any, Self

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from modstream_worker.kafka.clients import REQUEST_SECONDS, connect
from modstream_worker.kafka.compat.network_client import ProducerNetworkClient
from modstream_worker.kafka.compat.producer import ACKNOWLEDGE_SECONDS, Producer, pack
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.settings import KafkaSettings

# The number, such as the source partition's, picks the partition. Every message must fit the topic.
Parcel = tuple[Topic, int, Sequence[Message]]


class BulkProducer(Producer):
    """After any error, close it and open another."""

    @classmethod
    def open(cls, settings: KafkaSettings, **options: Any) -> Self:
        return connect(
            cls,
            settings,
            ProducerNetworkClient,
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
        """Send each parcel in order, and return only when the brokers have acknowledged all."""
        [written] = self.start_writing([parcels])
        try:
            written.result(ACKNOWLEDGE_SECONDS)
        except TimeoutError:
            raise KafkaTimeoutError(f"no acknowledgement in {ACKNOWLEDGE_SECONDS} s") from None

    def start_writing(self, groups: Iterable[Iterable[Parcel]]) -> list[Future[None]]:
        """Like `write` for each group, without waiting. A future may never be done."""
        return self.send_batches([self._pack(parcels) for parcels in groups])

    def is_leaderless(self, topic: Topic, number: int) -> bool:
        """Whether a parcel's partition is known to have no leader. Asks no broker."""
        count = len(self.cluster.partitions_for_topic(topic.name) or ())
        partition = TopicPartition(topic.name, number % (count or 1))
        return self.cluster.leader_for_partition(partition) == -1

    def _pack(self, parcels: Iterable[Parcel]) -> list[Any]:
        merged: defaultdict[tuple[Topic, int], list[Message]] = defaultdict(list)
        for topic, number, messages in parcels:
            # The present count, so that all workers route alike after a topic has grown.
            merged[topic, number % len(self.partitions_for(topic.name))] += messages
        return [
            batch
            for (topic, number), messages in merged.items()
            for batch in pack(TopicPartition(topic.name, number), messages, topic.max_bytes)
        ]
