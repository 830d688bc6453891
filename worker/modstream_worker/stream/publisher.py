"""The two ways of delivering outputs: at least once, or exactly once in a transaction."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from kafka import ConsumerGroupMetadata, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, MessageSizeTooLargeError

from modstream_worker.kafka.clients import raising_settings_errors
from modstream_worker.kafka.producer import BulkProducer, Parcel
from modstream_worker.settings import KafkaSettings

Offsets = dict[TopicPartition, OffsetAndMetadata]


class Write(NamedTuple):
    """One input partition's next outputs, and where to resume once they are acknowledged."""

    parcels: list[Parcel]
    offsets: Offsets


class WriteError(KafkaError):
    """The publisher has failed and must be replaced. The consumer may be fine."""


@contextmanager
def raising_write_errors() -> Iterator[None]:
    try:
        with raising_settings_errors():
            yield
    except MessageSizeTooLargeError as error:
        raise WriteError(f"{error}; lower MODSTREAM_KAFKA__MAX_MESSAGE_BYTES") from error
    except KafkaError as error:
        raise WriteError(str(error)) from error


class Publisher:
    """At least once: offsets become committable once their outputs are acknowledged."""

    def __init__(self, settings: KafkaSettings, **producer_options: object) -> None:
        self._producer = BulkProducer.open(settings, **producer_options)
        self.committable: Offsets = {}

    def accepts(self, parcels: Iterable[Parcel]) -> bool:
        """False for parcels that would hold up the others."""
        return True

    def publish(self, writes: Sequence[Write]) -> list[Future[None]]:
        """For each write, a future that is done when it is acknowledged or has failed."""
        return self._producer.start_writing(write.parcels for write in writes)

    def note_acknowledged(self, write: Write) -> None:
        self.committable = self.committable | write.offsets  # a new dict: a thread reads it

    def close(self) -> None:
        """Drops whatever is unacknowledged."""
        self._producer.close()


class TransactionalPublisher(Publisher):
    """Exactly once: outputs and offsets commit together, so nothing is left to commit.

    It serves one generation of the group, and the broker refuses it in any later one. Opening it
    also settles the last transaction under the same id, so readers need not wait for its timeout.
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

    def accepts(self, parcels: Iterable[Parcel]) -> bool:
        return not any(self._producer.is_leaderless(topic, number) for topic, number, _ in parcels)

    def publish(self, writes: Sequence[Write]) -> list[Future[None]]:
        offsets = {partition: at for write in writes for partition, at in write.offsets.items()}
        self._producer.begin_transaction()
        self._producer.write(chain.from_iterable(write.parcels for write in writes))
        self._producer.send_offsets_to_transaction(offsets, self._generation)
        self._producer.commit_transaction()
        committed = Future[None]()
        committed.set_result(None)
        return [committed] * len(writes)

    def note_acknowledged(self, write: Write) -> None:
        pass
