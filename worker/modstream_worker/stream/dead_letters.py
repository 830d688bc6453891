"""The stored form of a dead letter: the record as it came, plus one header that says why."""

from typing import Self

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.verdict import Source
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.stream.records import key_for, position, source

HEADER = "modstream.dead-letter"
FORMAT_VERSION = 1


class DeadLetter(msgspec.Struct, frozen=True):
    version: int
    reason: str
    detail: str
    source: Source
    whole: bool  # False if the record was too large to copy; it is then found at `source`

    @classmethod
    def read(cls, record: ConsumerRecord) -> Self:
        # The last one is ours; an earlier one would be the sender's.
        name, note = record.headers[-1] if record.headers else (None, None)
        if name != HEADER or note is None:
            raise InputError(f"{position(record)} is not a dead letter")
        try:
            letter = msgspec.json.decode(note, type=cls)
        except ValueError:
            raise InputError(f"{position(record)} has a damaged {HEADER} header") from None
        if letter.version > FORMAT_VERSION:
            raise InputError(f"{position(record)} was written by a later release of modstream")
        return letter


LetterWithRecord = tuple[DeadLetter, ConsumerRecord]


def dead_letter(record: ConsumerRecord, failure: Failure, topic: Topic) -> Message:
    """As much of the record as the topic takes: all of it, all but its value, or none of it."""

    def note(whole: bool) -> tuple[str, bytes]:
        letter = DeadLetter(FORMAT_VERSION, failure.cause, failure.error, source(record), whole)
        return HEADER, msgspec.json.encode(letter)

    key = key_for(record, topic)
    for value, whole in ((record.value, True), (b"", False)):
        message = (key, value, [*record.headers, note(whole)])
        if topic.fits(message):
            return message
    return position(record).encode(), b"", [note(whole=False)]
