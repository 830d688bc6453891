"""The score cache. It holds no text and no decision."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from threading import Lock
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from modstream.scoring import Floats, ModelInfo

_STAMP_BYTES = 4  # of its key start each entry, to tell it from garbage of the same size
_PROBABILITY = np.dtype("<f4")


class ScoreCache(Protocol):
    """Thread-safe. It never raises: while it is down, reads miss and writes are dropped."""

    def get(self, digest: str, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        """One entry or None for each key."""

    def put(self, digest: str, entries: Mapping[bytes, bytes]) -> None: ...


class MemoryCache:
    """Keeps the most recently used entries, at about 250 bytes each."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = Lock()

    def get(self, digest: str, keys: Sequence[bytes]) -> list[bytes | None]:
        prefix = digest.encode()
        names = [prefix + key for key in keys]
        with self._lock:
            found = list(map(self._entries.get, names))
            for name, entry in zip(names, found, strict=True):
                if entry is not None:
                    self._entries.move_to_end(name)
        return found

    def put(self, digest: str, entries: Mapping[bytes, bytes]) -> None:
        prefix = digest.encode()
        with self._lock:
            self._entries.update((prefix + key, entry) for key, entry in entries.items())
            while len(self._entries) > self._capacity:
                self._entries.popitem(last=False)


def text_keys(texts: Sequence[str]) -> list[bytes]:
    return [sha256(text.encode("utf-8", "surrogatepass")).digest() for text in texts]


def read_scores(cache: ScoreCache, model: ModelInfo, keys: Sequence[bytes]) -> Floats:
    """Probabilities, [keys, labels]; a row is NaN where the cache has no valid entry."""
    absent = np.full(len(model.labels), np.nan, _PROBABILITY).tobytes()
    size = _STAMP_BYTES + len(absent)
    rows = [
        entry[_STAMP_BYTES:]
        if entry and len(entry) == size and key.startswith(entry[:_STAMP_BYTES])
        else absent
        for key, entry in zip(keys, cache.get(model.digest, keys), strict=True)
    ]
    return np.frombuffer(bytearray().join(rows), _PROBABILITY).reshape(len(keys), -1)


def write_scores(cache: ScoreCache, model: ModelInfo, keys: Sequence[bytes], rows: Floats) -> None:
    as_bytes = np.dtype((np.void, _PROBABILITY.itemsize * len(model.labels)))
    packed: NDArray[Any] = np.ascontiguousarray(rows, _PROBABILITY).view(as_bytes)
    entries = zip(keys, packed.ravel().tolist(), strict=True)
    cache.put(model.digest, {key: key[:_STAMP_BYTES] + row for key, row in entries})
