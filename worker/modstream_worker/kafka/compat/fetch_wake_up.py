"""Mends a lost wake-up in kafka-python's consumer, which would hold records for 100 ms."""

from functools import cache

from kafka.consumer.fetcher import Fetcher

_forget_done_fetches = Fetcher._clean_done_fetch_futures


@cache
def read_promptly() -> None:
    """Applies to every consumer in this process."""
    Fetcher._clean_done_fetch_futures = _forget_once_read


async def _forget_once_read(fetcher: Fetcher) -> None:
    """A fetch can land just after `poll` found nothing. Forgotten then, it would not wake it."""
    if not fetcher._completed_fetches:
        await _forget_done_fetches(fetcher)
