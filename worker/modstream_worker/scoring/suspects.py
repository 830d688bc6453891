"""Remembers the texts that were in flight when Triton died, to find the one that kills it."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

_CAPACITY = 65_536


class Suspects:
    """Thread-safe. Holds hashes, not texts, and forgets the oldest first."""

    def __init__(self) -> None:
        self._crashes: OrderedDict[int, int] = OrderedDict()
        self._lock = Lock()

    def crashes(self, texts: Sequence[str]) -> list[int]:
        """For each text, how many crashes it has been in since it was last scored."""
        return [self._crashes.get(hash(text), 0) for text in texts]

    def add_crash(self, texts: Sequence[str]) -> None:
        with self._lock:
            for key in set(map(hash, texts)):
                self._crashes[key] = self._crashes.pop(key, 0) + 1
            while len(self._crashes) > _CAPACITY:
                self._crashes.popitem(last=False)

    def clear(self, texts: Sequence[str]) -> None:
        with self._lock:
            for text in texts:
                self._crashes.pop(hash(text), None)
