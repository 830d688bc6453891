"""Policy snapshots in a compacted topic, in parts under the keys `DIGEST/0`, `DIGEST/1` and on."""

from contextlib import closing, suppress
from itertools import count, takewhile

from kafka import KafkaAdminClient
from kafka.errors import TopicAlreadyExistsError

from modstream_worker.kafka.clients import connect, reporting_kafka_errors
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.kafka.topics import Message, MissingTopicError, Topic, describe_topics
from modstream_worker.settings import KafkaSettings, SettingsError

_PART_BYTES = 65_536  # fixed, so that every writer puts the same bytes under a key


class TopicStore:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._name = settings, settings.policy_topic

    def __str__(self) -> str:
        return f"topic {self._name}"

    def write(self, digest: str, snapshot: bytes) -> None:
        parts: list[Message] = [
            (_key(digest, number), snapshot[start : start + _PART_BYTES], [])
            for number, start in enumerate(range(0, len(snapshot), _PART_BYTES))
        ]
        with reporting_kafka_errors(self._settings):
            topic = self._created()
            if not topic.fits(parts[0]):
                raise SettingsError("the topic and MAX_MESSAGE_BYTES must allow 66,000 bytes")
            with closing(BulkProducer.open(self._settings)) as producer:
                producer.write([(topic, 0, parts)])

    def read(self, digest: str) -> bytes | None:
        with open_range(self._settings, self._name, TopicRange()) as reader:
            records = (record for batch in reader.batches() for record in batch)
            parts = {r.key: r.value for r in records if r.key and r.key.startswith(digest.encode())}
        return b"".join(takewhile(bool, (parts.get(_key(digest, n), b"") for n in count()))) or None

    def _created(self) -> Topic:
        with suppress(MissingTopicError):
            return describe_topics(self._settings, [self._name])[self._name]
        options = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
        with connect(KafkaAdminClient, self._settings) as admin:
            with suppress(TopicAlreadyExistsError):  # another worker was quicker
                admin.create_topics({self._name: options})
            admin.wait_for_topics([self._name])
        return describe_topics(self._settings, [self._name])[self._name]


def _key(digest: str, number: int) -> bytes:
    return f"{digest}/{number}".encode()
