"""Sending dead letters back to their input topic, as they first came, where that harms nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

from kafka.consumer.fetcher import ConsumerRecord

from modstream.errors import InputError
from modstream.failure import Cause
from modstream.verdict import Source
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.kafka.topics import Message, Topic, wait_for_topics
from modstream_worker.settings import KafkaSettings, Settings
from modstream_worker.stream.dead_letters import DeadLetter, LetterWithRecord
from modstream_worker.stream.records import position

_LETTERS_PER_WRITE = 100
_INSTEAD = "`modstream backfill --changed` moderates it where it is"


def replay(
    settings: Settings, letters: Iterable[LetterWithRecord]
) -> tuple[Counter[str], list[str]]:
    """Returns how many went to each topic, and a line for each that could not be sent.

    Tombstones are skipped: they hold no text, and their readers would delete something.
    """
    topics = wait_for_topics(settings.kafka, settings.kafka.input_topics)
    sent, problems = Counter(dict.fromkeys(topics, 0)), []
    remaining = (found for found in letters if found[0].reason != Cause.TOMBSTONE)
    with BulkProducer.open(settings.kafka) as producer:
        while some := list(islice(remaining, _LETTERS_PER_WRITE)):
            parcels = defaultdict(list)
            for letter, record in some:
                topic = topics.get(letter.source.topic)
                try:
                    if topic is None:  # several groups of workers may share the dead letters
                        raise InputError(f"it came from {letter.source.topic}")
                    message = _message(settings, topic, letter, record)
                except InputError as error:
                    problems.append(f"{position(record)}: {error}")
                else:
                    parcels[topic, letter.source.partition].append(message)
                    sent[topic.name] += 1
            producer.write((*place, messages) for place, messages in parcels.items())
    return sent, problems


def _message(
    settings: Settings, topic: Topic, letter: DeadLetter, record: ConsumerRecord
) -> Message:
    """Raises `InputError` if the record cannot be sent, or must not be."""
    if settings.input.envelope != "none":
        raise InputError(f"other readers would apply the old change again; {_INSTEAD}")
    copy = (record.key, record.value, record.headers[:-1])
    message = key, _, _ = copy if letter.whole else _original(settings.kafka, letter.source)
    # Checking for a newer value would not help: one can arrive between the check and the write.
    if key is not None and topic.may_compact:
        state = "is compacted" if topic.needs_keys else "may be compacted (its config is hidden)"
        raise InputError(f"{topic.name} {state}, so it could replace a newer value; {_INSTEAD}")
    if not topic.fits(message):
        raise InputError(f"over {topic.max_bytes:,} bytes")
    return message


def _original(settings: KafkaSettings, source: Source) -> Message:
    wanted = TopicRange(source.offset, source.offset + 1, source.partition)
    with open_range(settings, source.topic, wanted) as reader:
        for [record] in reader.batches():
            return record.key, record.value, record.headers
    raise InputError("the original has left its topic")
