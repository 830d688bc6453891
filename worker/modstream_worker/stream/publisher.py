"""The two ways of delivering outputs: at least once, or exactly once in a transaction."""

from collections.abc import Iterable

from kafka import ConsumerGroupMetadata, OffsetAndMetadata, TopicPartition

from modstream_worker.kafka.producer import BulkProducer, Parcel
from modstream_worker.settings import KafkaSettings

Offsets = dict[TopicPartition, OffsetAndMetadata]


class Publisher:
    """At least once: offsets become fit to commit when their outputs are acknowledged."""

    def __init__(self, settings: KafkaSettings, **producer_options: object) -> None:
        self._producer = BulkProducer.open(settings, **producer_options)
        self.committable: Offsets = {}

    def publish(self, parcels: Iterable[Parcel], offsets: Offsets) -> None:
        self._producer.write(parcels)
        self.committable = self.committable | offsets  # replaced whole: another thread reads it

    def close(self) -> None:
        """Drops whatever is unacknowledged."""
        self._producer.close()


class TransactionalPublisher(Publisher):
    """Exactly once: outputs and offsets commit together, so nothing is left to commit.

    It serves one generation of the group, and the broker refuses it in any later one. Opening it
    also settles the last transaction under the same id, so committed offsets can then be trusted.
    """

    def __init__(
        self, settings: KafkaSettings, transactional_id: str, generation: ConsumerGroupMetadata
    ) -> None:
        super().__init__(
            settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(settings.session_timeout_seconds * 1000),
        )
        self._generation = generation
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def publish(self, parcels: Iterable[Parcel], offsets: Offsets) -> None:
        self._producer.begin_transaction()
        self._producer.write(parcels)
        self._producer.send_offsets_to_transaction(offsets, self._generation)
        self._producer.commit_transaction()
