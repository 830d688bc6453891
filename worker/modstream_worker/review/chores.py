"""The console's background work. Each chore is started again after any failure."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from threading import Event, Thread

from modstream_worker.review import metrics
from modstream_worker.review.database import Database, describe
from modstream_worker.review.figures import backlog
from modstream_worker.review.retention import delete_older_than
from modstream_worker.review.tables import days_ago
from modstream_worker.settings import ReviewSettings
from modstream_worker.telemetry.health import Dependency, Pulse

Chore = Callable[[], Generator[None]]  # endless; it yields at least once a second when all is well

_RETRY_SECONDS = 2
_STOP_SECONDS = 5
_UPKEEP_SECONDS = 10


@contextmanager
def running(chores: Mapping[str, Chore]) -> Iterator[Callable[[], bool]]:
    """Gives a check that none has hung. Chores must be safe to kill: a stuck one is left behind."""
    stopping, pulses = Event(), {name: Pulse() for name in chores}
    threads = [
        Thread(target=_repeat, args=(chore, Dependency(name), pulses[name], stopping), daemon=True)
        for name, chore in chores.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield lambda: all(pulse.alive() for pulse in pulses.values())
    finally:
        stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _repeat(chore: Chore, health: Dependency, pulse: Pulse, stopping: Event) -> None:
    while not stopping.is_set():
        try:
            with closing(chore()) as steps:
                for _ in steps:
                    pulse.beat()
                    health.succeeded()
                    if stopping.is_set():
                        return
        except Exception as error:
            pulse.beat()
            health.failed(describe(error))
            stopping.wait(_RETRY_SECONDS)


def upkeep(database: Database, settings: ReviewSettings) -> Generator[None]:
    """Deletes old texts, and measures the backlog for the metrics."""
    while True:
        while delete_older_than(database, days_ago(settings.retention_days)):
            yield
            time.sleep(0.02)  # lets a waiting reviewer write
        database.erase_deleted()
        if settings.metrics_port is not None:
            figures = backlog(database)
            metrics.WAITING.set(figures["waiting"])
            metrics.OLDEST.set(figures["oldest_seconds"])
            metrics.UNPUBLISHED.set(figures["unpublished"])
        for _ in range(_UPKEEP_SECONDS):
            yield
            time.sleep(1)
