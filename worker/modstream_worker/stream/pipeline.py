"""Gathers records into batches, scores several at once, and publishes each partition in order."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from modstream.abandoning import abandoned_when
from modstream.errors import ScorerUnavailableError
from modstream_worker.kafka.compat.producer import ACKNOWLEDGE_SECONDS
from modstream_worker.settings import BatchSettings
from modstream_worker.stream.batches import LONG_BYTES, Lane, Part, Scored, cut, sizes_of
from modstream_worker.stream.processor import Processor
from modstream_worker.stream.publisher import (
    Offsets,
    Publisher,
    Write,
    WriteError,
    raising_write_errors,
)
from modstream_worker.stream.routing import Outputs
from modstream_worker.telemetry import metrics

_MOST_BYTES = 96 << 20
_MOST_FULL_LANES = 32
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 2.0
_RECHECK_SECONDS = 0.5  # of writes that the publisher did not accept


class _PendingWrite(NamedTuple):
    lane: Lane
    parts: list[Part]
    write: Write
    started: float


class Pipeline:
    """Keeps each partition's long texts, backlog and stalled writes from holding up the others.

    Short records of all partitions share a batch, which closes when it is full or as soon as no
    other small one is being scored. So an idle model gets each record at once, and a busy one gets
    few, large requests. Long records are scored apart, one batch at a time for each partition.

    `on_published` is called from one thread, for each batch whose outputs are all acknowledged.
    After a failure, close the pipeline and read again from the last commit.
    """

    def __init__(
        self,
        processor: Processor,
        publisher: Publisher,
        settings: BatchSettings,
        on_published: Callable[[Sequence[ConsumerRecord], Outputs], None],
    ) -> None:
        self.publisher = publisher
        self._processor = processor
        self._settings = settings
        self._on_published = on_published
        # One partition never fills every batch in flight.
        self._lane_slots = settings.max_records * max(settings.in_flight - 1.5, 1)
        self._scorers = ThreadPoolExecutor(settings.in_flight, "score")
        self._long_scorers = ThreadPoolExecutor(settings.in_flight, "score-long")
        self._changed = threading.Condition()  # guards all that follows
        self._lanes: defaultdict[TopicPartition, Lane] = defaultdict(Lane)
        self._open: dict[TopicPartition, Part] = {}  # the batch that still takes records
        self._scoring = 0  # batches of short records
        self._scoring_small = 0  # those of them that are less than half full
        self._completed: list[tuple[_PendingWrite, Future[None]]] = []
        self._closed = False
        self._failure: Exception | None = None
        threading.Thread(target=self._publish, name="publish", daemon=True).start()

    def wait_for_room(self, seconds: float) -> int:
        """How many records `submit` may be given; 0 if there is still no room."""
        with self._changed:
            if not self._wait(self._has_room, seconds):
                return 0
            return math.ceil(self._settings.max_records - self._open_slots())

    def full_partitions(self) -> set[TopicPartition]:
        """The partitions to pause, since they have their share of records in flight."""
        with self._changed:
            return {each for each, lane in self._lanes.items() if lane.slots >= self._lane_slots}

    def submit(self, records: Sequence[ConsumerRecord], offsets: Offsets) -> None:
        """`offsets` are where to resume once these records, and all before them, are published."""
        parts = {each: Part(each, offsets={each: at}) for each, at in offsets.items()}
        for place, consecutive in groupby(records, attrgetter("topic", "partition")):
            partition = TopicPartition(*place)
            parts.setdefault(partition, Part(partition)).records += consecutive
        measured = [(part, sizes_of(part.records)) for part in parts.values()]
        with self._changed:
            for part, sizes in measured:
                part.size_bytes = sum(sizes)
                if max(sizes, default=0) > LONG_BYTES:
                    self._add_long(part, sizes)
                elif part.partition in self._open:
                    self._open[part.partition].extend(part)
                else:
                    self._open[part.partition] = part
                    self._lanes[part.partition].parts.append(part)
            self._score_if_due()

    def drain(self, seconds: float) -> bool:
        with self._changed:
            return self._wait(lambda: not any(self._parts()), seconds)

    def unpublished(self) -> list[ConsumerRecord]:
        with self._changed:
            return [record for part in self._parts() for record in part.records]

    def batches_in_flight(self) -> int:
        with self._changed:
            scored = {part.scored for part in self._parts() if part.scored}
            long = sum(len(lane.long_parts) for lane in self._lanes.values())
            return bool(self._open) + self._scoring + long + len(scored)

    def stalled(self, seconds: float) -> str | None:
        """Names the partitions whose outputs have gone unacknowledged for that long, if any."""
        with self._changed:
            late = [each for each, lane in self._lanes.items() if lane.seconds_stalled() > seconds]
        names = ", ".join(f"{topic}:{number}" for topic, number in sorted(late))
        return f"no acknowledgement of the outputs of {names}" if late else None

    def close(self) -> None:
        """Abandon whatever is in flight."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for scorers in (self._scorers, self._long_scorers):
            scorers.shutdown(wait=False, cancel_futures=True)
        self.publisher.close()

    def _parts(self) -> Iterator[Part]:
        return (part for lane in self._lanes.values() for part in lane.parts)

    def _open_slots(self) -> float:
        return sum(part.slots for part in self._open.values())

    def _has_room(self) -> bool:
        parts = list(self._parts())
        return (
            (bool(self._open) or self._scoring < self._settings.in_flight)
            and sum(len(part.records) for part in parts) < _MOST_FULL_LANES * self._lane_slots
            and sum(part.size_bytes for part in parts) < _MOST_BYTES
        )

    def _wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Raises what went wrong in the other threads, if anything did."""
        met = self._changed.wait_for(lambda: self._failure or condition(), seconds)
        if self._failure:
            raise self._failure
        if stalled := self.stalled(ACKNOWLEDGE_SECONDS):
            raise WriteError(stalled)
        return bool(met)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _add_long(self, whole: Part, sizes: Sequence[int]) -> None:
        if whole.partition in self._open:  # later records must not join the earlier ones
            self._score_open()
        lane = self._lanes[whole.partition]
        idle = not lane.long_parts
        for part in cut(whole, sizes, self._settings.max_records):
            lane.parts.append(part)
            lane.long_parts.append(part)
        if idle:
            self._score_next_long(lane)

    def _score_next_long(self, lane: Lane) -> None:
        def on_scored() -> None:
            lane.long_parts.popleft()
            self._score_next_long(lane)

        if lane.long_parts and not self._closed:
            self._long_scorers.submit(self._score, [lane.long_parts[0]], on_scored)

    def _score_if_due(self) -> None:
        if not self._scoring_small or self._open_slots() >= self._settings.max_records:
            self._score_open()

    def _score_open(self) -> None:
        def on_scored() -> None:
            self._scoring -= 1
            self._scoring_small -= small
            self._score_if_due()

        if self._closed:
            return
        small = self._open_slots() < self._settings.max_records / 2
        by_topic = defaultdict(list)  # parcels tell their source partition only by its number
        for partition, part in self._open.items():
            by_topic[partition.topic].append(part)
        self._open = {}
        for parts in by_topic.values():
            self._scoring += 1
            self._scoring_small += small
            self._scorers.submit(self._score, parts, on_scored)

    def _score(self, parts: Sequence[Part], on_scored: Callable[[], None]) -> None:
        with self._reporting_failure():
            records = [record for part in parts for record in part.records]
            outputs = self._process_through_outages(records)
            by_number = {part.partition.partition: part for part in parts}
            for parcel in self._processor.parcels(outputs):
                by_number[parcel[1]].parcels.append(parcel)
            with self._changed:
                scored = Scored(records, outputs, len(parts))
                for part in parts:
                    part.scored = scored
                on_scored()
                self._changed.notify_all()

    def _process_through_outages(self, records: Sequence[ConsumerRecord]) -> Outputs:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                with abandoned_when(lambda: self._closed):
                    return self._processor.process(records)
            except ScorerUnavailableError:
                with self._changed:
                    if self._changed.wait_for(lambda: self._closed, delay):
                        raise
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)

    def _publish(self) -> None:
        with self._reporting_failure(), raising_write_errors():
            while not self._closed:
                with self._changed:
                    completed, self._completed = self._completed, []
                    starting = [] if completed else list(self._start_writes())
                    if not (completed or starting or self._closed):
                        self._changed.wait(_RECHECK_SECONDS)
                if completed:
                    self._finish_writes(completed)
                if starting:
                    futures = self.publisher.publish([each.write for each in starting])
                    for each, future in zip(starting, futures, strict=True):
                        future.add_done_callback(partial(self._on_write_done, each))

    def _start_writes(self) -> Iterator[_PendingWrite]:
        for lane in self._lanes.values():
            if (ready := lane.next_write()) and self.publisher.accepts(ready[0].parcels):
                write, count = ready
                yield _PendingWrite(lane, lane.start_write(count), write, time.monotonic())

    def _on_write_done(self, pending: _PendingWrite, future: Future[None]) -> None:
        with self._changed:
            self._completed.append((pending, future))
            self._changed.notify_all()

    def _finish_writes(self, completed: Sequence[tuple[_PendingWrite, Future[None]]]) -> None:
        for pending, future in completed:
            future.result()
            self.publisher.note_acknowledged(pending.write)
            for scored in filter(None, (part.scored for part in pending.parts)):
                scored.unpublished_parts -= 1
                if not scored.unpublished_parts:
                    metrics.STAGE.labels("publish").observe(time.monotonic() - pending.started)
                    self._on_published(scored.records, scored.outputs)
        with self._changed:
            for pending, _ in completed:
                pending.lane.finish_write()
            self._changed.notify_all()
