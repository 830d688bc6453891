"""Cooperative cancellation: scoring stops early once nobody waits for its result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)


class AbandonedError(Exception):
    """The caller gave up. Neither the texts nor the model are at fault."""


@contextmanager
def abandoned_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Within the block, this thread's scoring raises `AbandonedError` once `condition` holds."""
    token = _is_abandoned.set(condition)
    try:
        yield
    finally:
        _is_abandoned.reset(token)


def stop_if_abandoned() -> None:
    if _is_abandoned.get()():
        raise AbandonedError
