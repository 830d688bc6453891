"""Gathers records into batches, scores several at once, and publishes them in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError

from modstream.errors import ScorerUnavailableError
from modstream_worker.kafka.producer import ACKNOWLEDGE_SECONDS
from modstream_worker.settings import BatchSettings
from modstream_worker.stream.processor import Outputs, Processor
from modstream_worker.stream.publisher import Offsets, Publisher
from modstream_worker.telemetry import metrics

_FULL_BYTES = 4 << 20
_PUBLISH_SECONDS = 1.5 * ACKNOWLEDGE_SECONDS  # kafka-python's transaction calls never time out
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 2.0


@dataclass
class _Batch:
    records: list[ConsumerRecord] = field(default_factory=list)
    offsets: Offsets = field(default_factory=dict)
    size_bytes: int = 0
    outputs: Outputs | None = None


class Pipeline:
    """A batch closes when it is full, or as soon as no other is being scored.

    So an idle model gets each record at once, and a busy one gets few, large requests.
    After a failure, close the pipeline and read again from the last commit.
    """

    def __init__(self, processor: Processor, publisher: Publisher, settings: BatchSettings) -> None:
        self.publisher = publisher
        self._processor = processor
        self._settings = settings
        self._scorers = ThreadPoolExecutor(settings.in_flight, "score")
        self._changed = threading.Condition()  # guards all that follows
        self._batches: deque[_Batch] = deque()  # each leaves when its outputs are acknowledged
        self._open: _Batch | None = None  # the last of them, while it still takes records
        self._scoring = 0
        self._closed = False
        self._failure: Exception | None = None
        self._publish_deadline: float | None = None
        threading.Thread(target=self._publish_in_order, name="publish", daemon=True).start()

    def wait_for_room(self, seconds: float) -> int:
        """How many records `submit` may be given; 0 if there is still no room."""
        with self._changed:
            if not self._wait(self._has_room, seconds):
                return 0
            return self._settings.max_records - (len(self._open.records) if self._open else 0)

    def submit(self, records: Sequence[ConsumerRecord], offsets: Offsets) -> None:
        """`offsets` are where to resume once these records, and all before them, are published."""
        size_bytes = sum(
            r.serialized_key_size + r.serialized_value_size + r.serialized_header_size
            for r in records
        )
        with self._changed:
            if not self._open:
                self._open = _Batch()
                self._batches.append(self._open)
            self._open.records += records
            self._open.offsets |= offsets
            self._open.size_bytes += size_bytes
            self._score_if_due()

    def drain(self, seconds: float) -> bool:
        with self._changed:
            return self._wait(lambda: not self._batches, seconds)

    def unpublished(self) -> list[list[ConsumerRecord]]:
        """The batches in flight, oldest first."""
        with self._changed:
            return [batch.records for batch in self._batches]

    def close(self) -> None:
        """Abandon whatever is in flight."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._scorers.shutdown(wait=False, cancel_futures=True)
        self.publisher.close()

    def _has_room(self) -> bool:
        return self._open is not None or len(self._batches) < self._settings.in_flight

    def _wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Raises what went wrong in the other threads, if anything did."""
        met = self._changed.wait_for(lambda: self._failure or condition(), seconds)
        if self._failure:
            raise self._failure
        if self._publish_deadline and time.monotonic() > self._publish_deadline:
            raise KafkaTimeoutError("a transaction has stalled")
        return bool(met)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _score_if_due(self) -> None:
        batch = self._open
        if batch is None or self._closed:
            return
        full = len(batch.records) >= self._settings.max_records or batch.size_bytes >= _FULL_BYTES
        if full or not self._scoring:
            self._open = None
            self._scoring += 1
            self._scorers.submit(self._score, batch)

    def _score(self, batch: _Batch) -> None:
        with self._reporting_failure():
            outputs = self._process_through_outages(batch.records)
            with self._changed:
                batch.outputs = outputs
                self._scoring -= 1
                self._score_if_due()
                self._changed.notify_all()

    def _process_through_outages(self, records: Sequence[ConsumerRecord]) -> Outputs:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                return self._processor.process(records)
            except ScorerUnavailableError:
                with self._changed:
                    if self._changed.wait_for(lambda: self._closed, delay):
                        raise
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)

    def _publish_in_order(self) -> None:
        with self._reporting_failure():
            while batches := self._wait_for_scored():
                self._publish(batches)
                with self._changed:
                    for _ in batches:
                        self._batches.popleft()
                    self._publish_deadline = None
                    self._changed.notify_all()

    def _wait_for_scored(self) -> list[_Batch]:
        """The oldest batch and the scored ones right behind it, which share a round trip."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._scored())
            if self._closed:
                return []
            self._publish_deadline = time.monotonic() + _PUBLISH_SECONDS
            return self._scored()

    def _scored(self) -> list[_Batch]:
        return list(takewhile(lambda batch: batch.outputs, self._batches))

    def _publish(self, batches: Sequence[_Batch]) -> None:
        outputs = [batch.outputs for batch in batches if batch.outputs]
        offsets = {partition: at for batch in batches for partition, at in batch.offsets.items()}
        with metrics.STAGE.labels("publish").time():
            self.publisher.publish(self._processor.parcels(outputs), offsets)
        for batch, published in zip(batches, outputs, strict=True):
            self._processor.observe(batch.records, published)
