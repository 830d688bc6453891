"""Scores several batches at once and publishes them in order, with bounded work in flight."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile
from typing import NamedTuple

from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError

from modstream.errors import ScorerUnavailableError
from modstream_worker import metrics
from modstream_worker.broker.producer import ACKNOWLEDGE_SECONDS
from modstream_worker.stream.processor import Outputs, Processor
from modstream_worker.stream.publisher import Offsets, Publisher

_PUBLISH_SECONDS = 1.5 * ACKNOWLEDGE_SECONDS  # kafka-python's transaction calls never time out
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 2.0


class _Job(NamedTuple):
    records: Sequence[ConsumerRecord]
    offsets: Offsets
    outputs: Future[Outputs]


class Pipeline:
    """Driven from one thread. After a failure, close it and read again from the last commit."""

    def __init__(self, processor: Processor, publisher: Publisher, capacity: int) -> None:
        self.publisher = publisher
        self._processor = processor
        self._capacity = capacity
        self._scorers = ThreadPoolExecutor(capacity, "score")
        self._jobs: deque[_Job] = deque()  # a job leaves when its outputs are acknowledged
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._publish_deadline: float | None = None
        threading.Thread(target=self._publish_in_order, name="publish", daemon=True).start()

    def submit(self, records: Sequence[ConsumerRecord], offsets: Offsets) -> None:
        """`offsets` are where to resume once these records, and all before them, are published."""
        job = _Job(records, offsets, self._scorers.submit(self._process, records))
        with self._changed:
            self._jobs.append(job)
            self._changed.notify_all()

    def wait_for_room(self, seconds: float) -> bool:
        return self._wait_until_below(self._capacity, seconds)

    def drain(self, seconds: float) -> bool:
        return self._wait_until_below(1, seconds)

    def unpublished(self) -> list[Sequence[ConsumerRecord]]:
        """The batches in flight, oldest first."""
        with self._changed:
            return [job.records for job in self._jobs]

    def close(self) -> None:
        """Abandon whatever is in flight."""
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        self._scorers.shutdown(wait=False, cancel_futures=True)
        self.publisher.close()

    def _wait_until_below(self, count: int, seconds: float) -> bool:
        """Raises what went wrong in the other threads, if anything did."""
        with self._changed:
            self._changed.wait_for(lambda: self._failure or len(self._jobs) < count, seconds)
            if self._failure:
                raise self._failure
            if self._publish_deadline and time.monotonic() > self._publish_deadline:
                raise KafkaTimeoutError("a transaction has stalled")
            return len(self._jobs) < count

    def _process(self, records: Sequence[ConsumerRecord]) -> Outputs:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                return self._processor.process(records)
            except ScorerUnavailableError:
                if self._closed.wait(delay):
                    raise
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)

    def _publish_in_order(self) -> None:
        try:
            while jobs := self._wait_for_scored():
                self._publish(jobs)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _wait_for_scored(self) -> list[_Job]:
        """The oldest job and the scored ones right behind it, which then share a round trip."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed.is_set())
            if self._closed.is_set():
                return []
            oldest = self._jobs[0]
        oldest.outputs.result()
        with self._changed:
            if self._closed.is_set():
                return []
            self._publish_deadline = time.monotonic() + _PUBLISH_SECONDS
            return list(takewhile(lambda job: job.outputs.done(), self._jobs))

    def _publish(self, jobs: Sequence[_Job]) -> None:
        outputs = [job.outputs.result() for job in jobs]
        offsets = {partition: at for job in jobs for partition, at in job.offsets.items()}
        with metrics.STAGE.labels("publish").time():
            self.publisher.publish(self._processor.parcels(outputs), offsets)
        for job, published in zip(jobs, outputs, strict=True):
            self._processor.observe(job.records, published)
        with self._changed:
            for _ in jobs:
                self._jobs.popleft()
            self._publish_deadline = None
            self._changed.notify_all()
