"""Sending dead letters back to the input topic, as they first came."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from modstream.verdict import Source
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.kafka.topics import Message, wait_for_topics
from modstream_worker.settings import KafkaSettings
from modstream_worker.stream.dead_letters import Found
from modstream_worker.stream.records import position

_LETTERS_PER_WRITE = 100


def replay(settings: KafkaSettings, letters: Iterable[Found]) -> tuple[int, list[str]]:
    """Returns how many were sent, and a line for each that could not be."""
    topic = wait_for_topics(settings, [settings.input_topic])[settings.input_topic]
    sent, problems = 0, []
    remaining = iter(letters)
    with BulkProducer.open(settings) as producer:
        while some := list(islice(remaining, _LETTERS_PER_WRITE)):
            by_partition = defaultdict(list)
            for letter, record in some:
                if letter.source.topic != topic.name:  # several inputs share the dead letters
                    problems.append(f"{position(record)}: it came from {letter.source.topic}")
                    continue
                copy = (record.key, record.value, record.headers[:-1])
                message = copy if letter.whole else _original(settings, letter.source)
                if message is None:
                    problems.append(f"{position(record)}: the original has left its topic")
                elif not topic.fits(message):
                    problems.append(f"{position(record)}: over {topic.max_bytes:,} bytes")
                else:
                    by_partition[letter.source.partition].append(message)
                    sent += 1
            producer.write((topic, *each) for each in by_partition.items())
    return sent, problems


def _original(settings: KafkaSettings, source: Source) -> Message | None:
    wanted = TopicRange(source.offset, source.offset + 1, source.partition)
    with open_range(settings, source.topic, wanted) as reader:
        for [record] in reader.batches():
            return record.key, record.value, record.headers
    return None
