"""Fetches from the input topics the texts that verdicts refer to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import LeaderNotAvailableError, UnknownTopicOrPartitionError

from modstream.item import Item
from modstream.verdict import Source
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.clients import REQUEST_SECONDS
from modstream_worker.kafka.topic_range import RangeReader
from modstream_worker.review.arrivals import Arrival

GONE = "gone"  # removed by the topic's retention or compaction
UNREADABLE = "unreadable"  # the console's input settings are not the workers'
_READ_THROUGH = 2000  # offsets; a shorter gap costs less to read than to seek over


class Sources:
    def __init__(self, consumer: KafkaConsumer, topics: Sequence[str], decoder: Decoder) -> None:
        self._consumer = consumer
        self._topics = topics
        self._decoder = decoder

    def with_texts(self, arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
        """Every arrival, with its text or the reason for having none, in batches of bounded size.

        An outage raises, so that it is never taken for a record that is gone.
        """
        wanted: defaultdict[Source, list[Arrival]] = defaultdict(list)
        for arrival in arrivals:
            wanted[arrival.source].append(arrival)
        for records in self._read([each for each in wanted if each.topic in self._topics]):
            yield [
                self._filled(arrival, record)
                for record in records
                for arrival in wanted.pop(Source(record.topic, record.partition, record.offset), ())
            ]
        yield [
            _without_text(arrival, GONE if source.topic in self._topics else UNREADABLE)
            for source, unfound in wanted.items()
            for arrival in unfound
        ]

    def _filled(self, arrival: Arrival, record: ConsumerRecord) -> Arrival:
        item = self._decoder.decode(record)
        if not isinstance(item, Item) or item.id != arrival.verdict["id"]:
            return _without_text(arrival, UNREADABLE)
        arrival.text, arrival.record_time = item.text, record.timestamp
        return arrival

    def _read(self, sources: Sequence[Source]) -> Iterator[list[ConsumerRecord]]:
        offsets = defaultdict(list)
        for source in sources:
            offsets[TopicPartition(source.topic, source.partition)].append(source.offset)
        # A recreated topic may have fewer partitions, and may end before these offsets.
        partitions = [each for each in offsets if each.partition in self._numbers(each)]
        ends = self._consumer.end_offsets(partitions)
        if len(ends) < len(partitions):
            raise LeaderNotAvailableError("an input partition has no leader")
        runs = [_runs(o for o in offsets[each] if 0 <= o < end) for each, end in ends.items()]
        for together in zip_longest(*runs):
            spans = {each: run for each, run in zip(ends, together, strict=True) if run}
            self._consumer.unsubscribe()  # forgets which partitions the last reader paused
            yield from RangeReader(self._consumer, spans, REQUEST_SECONDS).batches()

    def _numbers(self, wanted: TopicPartition) -> set[int]:
        """The partitions of its topic."""
        if wanted.partition not in self._consumer.partitions_for_topic(wanted.topic):
            self._consumer.topics()  # refreshes the counts, in case the topic has grown
        if numbers := self._consumer.partitions_for_topic(wanted.topic):
            return numbers
        raise UnknownTopicOrPartitionError(wanted.topic)


def _without_text(arrival: Arrival, why: str) -> Arrival:
    if arrival.text is None:  # a verdict may have echoed it
        arrival.missing = why
    return arrival


def _runs(offsets: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for offset in sorted(offsets):
        near = runs and offset - runs[-1].stop < _READ_THROUGH
        runs.append(range(runs.pop().start if near else offset, offset + 1))
    return runs
