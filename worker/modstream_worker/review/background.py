"""Runs the console's background tasks, and restarts each after any failure."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from threading import Event, Thread

from modstream_worker.review.database import describe
from modstream_worker.telemetry.health import Dependency, Pulse

Task = Callable[[], Generator[None]]  # endless; it yields at least once a second when all is well

_RETRY_SECONDS = 2
_STOP_SECONDS = 5


@contextmanager
def running(tasks: Mapping[str, Task]) -> Iterator[Callable[[], bool]]:
    """Yields a liveness check. Tasks must be safe to kill: a stuck one is left behind on exit."""
    stopping, pulses = Event(), {name: Pulse() for name in tasks}
    threads = [
        Thread(target=_repeat, args=(task, Dependency(name), pulses[name], stopping), daemon=True)
        for name, task in tasks.items()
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


def _repeat(task: Task, health: Dependency, pulse: Pulse, stopping: Event) -> None:
    while not stopping.is_set():
        try:
            with closing(task()) as steps:
                for _ in steps:
                    pulse.beat()
                    health.succeeded()
                    if stopping.is_set():
                        return
        except Exception as error:
            pulse.beat()
            health.failed(describe(error))
            stopping.wait(_RETRY_SECONDS)
