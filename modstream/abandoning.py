"""Lets long work stop once nobody waits for its result, through any layers between the two."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)


class AbandonedError(Exception):
    """Says nothing about the texts or the model."""


@contextmanager
def abandoned_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Scoring that this thread starts within the block asks `condition` between its steps."""
    token = _is_abandoned.set(condition)
    try:
        yield
    finally:
        _is_abandoned.reset(token)


def stop_if_abandoned() -> None:
    if _is_abandoned.get()():
        raise AbandonedError
