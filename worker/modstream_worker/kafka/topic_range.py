"""Reading part of a topic, between two times or offsets, without joining any group."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError

from modstream.errors import InputError
from modstream_worker.kafka.clients import open_consumer, reporting_kafka_errors
from modstream_worker.kafka.times import parse_time
from modstream_worker.kafka.topics import wait_for_topics
from modstream_worker.settings import KafkaSettings

Bound = datetime | int | None  # a time, an offset, or the topic's edge

_POLL_MS = 200


def parse_bound(word: str) -> datetime | int:
    try:
        return int(word) if word.isdecimal() else parse_time(word)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{word!r} is not an offset (1200), an age (90m, 2h, 7d) or a time (2025-03-01T08:00)"
        ) from None


@dataclass(frozen=True)
class TopicRange:
    start: Bound = None
    end: Bound = None  # exclusive
    partition: int | None = None

    def __post_init__(self) -> None:
        with suppress(TypeError):  # a time and an offset have no order
            if self.start > self.end:  # type: ignore[operator]
                raise InputError("--from is later than --to")

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group(
            "range",
            "WHEN is an offset (1200), an age (90m, 2h, 7d) or a time (2025-03-01T08:00, local "
            "unless it names a zone).",
        )
        bound: dict[str, Any] = {"type": parse_bound, "metavar": "WHEN"}
        group.add_argument("--from", dest="start", help="default: the oldest record", **bound)
        group.add_argument("--to", dest="end", help="exclusive; default: the present end", **bound)
        group.add_argument("--partition", type=int, metavar="N", help="default: all")

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Self:
        return cls(arguments.start, arguments.end, arguments.partition)


class RangeReader:
    """`total` and `done` count offsets; transactions and compaction leave some without a record."""

    def __init__(
        self, consumer: KafkaConsumer, spans: dict[TopicPartition, range], stall_seconds: float
    ) -> None:
        self._consumer = consumer
        self.spans = spans
        self._stall_seconds = stall_seconds
        self.total = sum(map(len, spans.values()))
        self.done = 0

    def batches(self, size: int = 512) -> Iterator[list[ConsumerRecord]]:
        left = {partition: span for partition, span in self.spans.items() if span}
        self._consumer.assign(list(left))
        for partition, span in left.items():
            self._consumer.seek(partition, span.start)
        progressed = time.monotonic()
        while left:
            polled = self._consumer.poll(_POLL_MS, max_records=size)
            records = [r for each, found in polled.items() for r in found if r.offset in left[each]]
            before, left = self.done, self._advance(left)
            if records:
                yield records
            if self.done > before:
                progressed = time.monotonic()
            elif time.monotonic() - progressed > self._stall_seconds:
                raise KafkaTimeoutError("reading has stalled")

    def _advance(self, spans: dict[TopicPartition, range]) -> dict[TopicPartition, range]:
        left = {}
        for partition, span in spans.items():
            position = self._consumer.position(partition, _POLL_MS) or span.start
            if position < span.stop:
                left[partition] = range(position, span.stop)
            else:
                self._consumer.pause(partition)
        self.done = self.total - sum(map(len, left.values()))
        return left


@contextmanager
def open_range(settings: KafkaSettings, topic: str, wanted: TopicRange) -> Iterator[RangeReader]:
    """The end is fixed on opening. Kafka's errors inside the block become `ModstreamError`."""
    numbers = range(wait_for_topics(settings, [topic])[topic].partitions)
    if wanted.partition is not None:
        if wanted.partition not in numbers:
            raise InputError(f"{topic} has partitions 0 to {numbers[-1]}, not {wanted.partition}")
        numbers = range(wanted.partition, wanted.partition + 1)
    partitions = [TopicPartition(topic, number) for number in numbers]
    with reporting_kafka_errors(settings), open_consumer(settings) as consumer:
        first, last = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        starts = first if wanted.start is None else offsets_at(consumer, wanted.start, last)
        ends = last if wanted.end is None else offsets_at(consumer, wanted.end, last)
        spans = {p: range(max(starts[p], first[p]), min(ends[p], last[p])) for p in partitions}
        yield RangeReader(consumer, spans, settings.connect_timeout_seconds)


def offsets_at(
    consumer: KafkaConsumer, bound: datetime | int, last: dict[TopicPartition, int]
) -> dict[TopicPartition, int]:
    """The first offset at or after the bound, in each partition that has its end in `last`."""
    if isinstance(bound, int):
        return dict.fromkeys(last, bound)
    found = consumer.offsets_for_times(dict.fromkeys(last, max(0, int(bound.timestamp() * 1000))))
    return {each: found[each].offset if found[each] else end for each, end in last.items()}
