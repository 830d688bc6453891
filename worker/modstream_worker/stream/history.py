"""What was published earlier for a range of an input topic, read back from the output topics."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

import msgspec
from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from modstream.errors import InputError
from modstream.item import Name
from modstream.json_codec import from_json
from modstream.verdict import Action, Source
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.settings import KafkaSettings
from modstream_worker.stream.dead_letters import DeadLetter

# An output is written after its record, but the sender's clock may be ahead. Kafka 4 allows this.
_CLOCK_SKEW = timedelta(hours=1)


class Sent(NamedTuple):
    """One verdict on one topic. Later ones sort last."""

    offset: int  # of its source
    timestamp: int
    topic: str
    action: Action


class _Published(msgspec.Struct):
    """The part of a verdict that every release has written."""

    id: Name
    action: Action
    source: Source


class History:
    """`spans` are the input's offsets, and `wanted` is how they were asked for.

    The dead letters are read at once, and the verdicts by `read_verdicts`.
    """

    def __init__(
        self, settings: KafkaSettings, wanted: TopicRange, spans: Mapping[TopicPartition, range]
    ) -> None:
        self._settings = settings
        self._spans = {(each.topic, each.partition): span for each, span in spans.items() if span}
        since = wanted.start - _CLOCK_SKEW if isinstance(wanted.start, datetime) else None
        self._written = TopicRange(since)
        self._verdicts: dict[tuple[int, Name | None], tuple[Sent, ...]] = {}
        self.dead_letters: set[Source] = set()
        for record in self._records(settings.dead_letter_topic):
            with suppress(InputError):
                if self._is_relevant(source := DeadLetter.read(record).source):
                    self.dead_letters.add(source)

    def read_verdicts(self) -> None:
        for topic in self._settings.written_topics - {self._settings.dead_letter_topic}:
            for record in self._records(topic):
                with suppress(ValueError):  # not a verdict
                    verdict = msgspec.convert(from_json(record.value or b""), _Published)
                    if self._is_relevant(verdict.source):
                        sent = Sent(verdict.source.offset, record.timestamp, topic, verdict.action)
                        self._remember((verdict.source.partition, verdict.id), sent)

    def verdicts(self, partition: int, id: Name | None) -> tuple[Sent, ...]:
        """Each topic's latest verdict on the newest record with this id, oldest first."""
        return self._verdicts.get((partition, id), ())

    def _remember(self, key: tuple[int, Name], sent: Sent) -> None:
        known = sorted((*self._verdicts.get(key, ()), sent), key=lambda each: each[:2])
        latest = {each.topic: each for each in known if each.offset == known[-1].offset}
        self._verdicts[key] = tuple(sorted(latest.values()))

    def _is_relevant(self, source: Source) -> bool:
        """Records after the range count too: they may be edits of those in it."""
        span = self._spans.get((source.topic, source.partition))
        return span is not None and source.offset >= span.start

    def _records(self, topic: str) -> Iterator[ConsumerRecord]:
        with open_range(self._settings, topic, self._written) as reader:
            yield from chain.from_iterable(reader.batches())
