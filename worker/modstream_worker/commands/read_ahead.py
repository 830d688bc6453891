"""Batches that are large when input is plentiful, and never wait for more of it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Queue
from threading import Condition, Semaphore, Thread
from typing import TypeVar

from modstream.failure import Failure
from modstream.item import Item

BATCH_RECORDS = 2_048
BATCH_CHARACTERS = 1_000_000
_BATCHES_AT_ONCE = 2

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class ReadAhead:
    """Reads one batch ahead in a thread, starting at once."""

    def __init__(self, records: Iterable[Item | Failure]) -> None:
        self._changed = Condition()
        self._batch: list[Item | Failure] = []
        self._characters = 0
        self._ended = False
        self._error: Exception | None = None
        Thread(target=self._read, args=[records], daemon=True).start()

    def __iter__(self) -> Iterator[list[Item | Failure]]:
        while batch := self._take():
            yield batch
        if self._error:
            raise self._error

    def _take(self) -> list[Item | Failure]:
        with self._changed:
            self._changed.wait_for(lambda: self._batch or self._ended)
            batch, self._batch, self._characters = self._batch, [], 0
            self._changed.notify()
        return batch

    def _read(self, records: Iterable[Item | Failure]) -> None:
        try:
            for record in records:
                self._add(record)
        except Exception as error:  # raised in the consumer's thread, after the records before it
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()

    def _add(self, record: Item | Failure) -> None:
        with self._changed:
            while len(self._batch) >= BATCH_RECORDS or self._characters >= BATCH_CHARACTERS:
                self._changed.wait()
            if isinstance(record, Item):
                # Other columns are not needed, and may be far larger than the text.
                record = Item(record.text, record.id, record.surface, record.kept)
                self._characters += record.characters
            self._batch.append(record)
            if len(self._batch) == 1:
                self._changed.notify()


def overlapped(work: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """Like `map`, but the model runs on one batch while Python prepares or finishes another."""
    started: Queue[Future[Result] | Exception | None] = Queue()
    slots = Semaphore(_BATCHES_AT_ONCE)
    threads = ThreadPoolExecutor(_BATCHES_AT_ONCE, "modstream-batch")

    def start_each() -> None:
        try:
            for batch in batches:
                slots.acquire()
                started.put(threads.submit(work, batch))
            started.put(None)
        except Exception as error:  # raised in the consumer's thread, after the results before it
            started.put(error)

    Thread(target=start_each, daemon=True).start()
    with threads:
        while job := started.get():
            if isinstance(job, Exception):
                raise job
            result = job.result()
            slots.release()
            yield result
