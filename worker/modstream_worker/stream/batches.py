"""Records in flight. They are scored by batch, and published in order by partition.

Work is measured in slots: a record takes one, or one for each 512 of its bytes. Bytes are known
before a record is decoded, and they bound its tokens.
"""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from modstream_worker.kafka.compat.fetcher import BYTES_PER_SLOT
from modstream_worker.kafka.compat.record_limits import MAX_VALUE_BYTES
from modstream_worker.kafka.producer import Parcel
from modstream_worker.stream.publisher import Offsets, Write
from modstream_worker.stream.routing import Outputs

LONG_BYTES = 8 << 10
_BYTES_PER_HEADER = 64  # of memory, however short it is


@dataclass(eq=False)
class Part:
    """Consecutive records of one partition, and where to resume after them."""

    partition: TopicPartition
    records: list[ConsumerRecord] = field(default_factory=list)
    size_bytes: int = 0
    offsets: Offsets = field(default_factory=dict)
    scored: "Scored | None" = None
    parcels: list[Parcel] = field(default_factory=list)

    @property
    def slots(self) -> float:
        return max(len(self.records), self.size_bytes / BYTES_PER_SLOT)

    def extend(self, later: "Part") -> None:
        self.records += later.records
        self.size_bytes += later.size_bytes
        self.offsets |= later.offsets


@dataclass(eq=False)
class Scored:
    """What the parts of one batch share: it is counted when the last of them is published."""

    records: list[ConsumerRecord]
    outputs: Outputs
    unpublished_parts: int
    at: float = field(default_factory=time.monotonic)


class Lane:
    """One partition's unpublished parts, oldest first. At most one write is in flight."""

    def __init__(self) -> None:
        self.parts: deque[Part] = deque()
        self.long_parts: deque[Part] = deque()  # not yet scored; the first is being scored
        self._writing = 0
        self._last_acknowledged = 0.0

    @property
    def slots(self) -> float:
        return sum(part.slots for part in self.parts)

    def next_write(self) -> tuple[Write, int] | None:
        """The scored parts at the front, as one write, and how many they are."""
        if self._writing or not (ready := list(takewhile(lambda part: part.scored, self.parts))):
            return None
        parcels = [parcel for part in ready for parcel in part.parcels]
        offsets = {partition: at for part in ready for partition, at in part.offsets.items()}
        return Write(parcels, offsets), len(ready)

    def start_write(self, count: int) -> list[Part]:
        self._writing = count
        return [self.parts[index] for index in range(count)]

    def finish_write(self) -> None:
        for _ in range(self._writing):
            self.parts.popleft()
        self._writing, self._last_acknowledged = 0, time.monotonic()

    def seconds_stalled(self) -> float:
        """For how long outputs have been ready, with none acknowledged."""
        if not self.parts or not (scored := self.parts[0].scored):
            return 0
        return time.monotonic() - max(scored.at, self._last_acknowledged)


def sizes_of(records: Sequence[ConsumerRecord]) -> list[int]:
    """In bytes. The stand-in for a value that was not read has none."""
    return [
        record.serialized_key_size
        + (record.serialized_value_size if record.serialized_value_size <= MAX_VALUE_BYTES else 0)
        + record.serialized_header_size
        + _BYTES_PER_HEADER * len(record.headers)
        for record in records
    ]


def cut(whole: Part, sizes: Sequence[int], max_slots: int) -> Iterator[Part]:
    """Parts that fit a batch, or that hold one record. The last one takes the offsets."""
    part = Part(whole.partition)
    for record, size in zip(whole.records, sizes, strict=True):
        if part.records and part.size_bytes + size > max_slots * BYTES_PER_SLOT:
            yield part
            part = Part(whole.partition)
        part.records.append(record)
        part.size_bytes += size
    part.offsets = whole.offsets
    yield part
