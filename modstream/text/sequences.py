"""Many token sequences in one flat array, so that no step loops over tokens in Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def starts_of(lengths: Ints) -> Ints:
    """Where each run begins when runs of these lengths lie end to end."""
    return np.cumsum(lengths) - lengths


def positions_in(lengths: Ints) -> Ints:
    """0, 1, 2, ... starting again with each run."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The `lengths` numbers from each of `starts`, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - starts_of(lengths), lengths)


@dataclass(frozen=True)
class Sequences:
    ids: NDArray[np.int32]  # [tokens]
    lengths: Ints  # [sequences]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.lengths)

    def take(self, rows: Ints) -> "Sequences":
        lengths = self.lengths[rows]
        return Sequences(self.ids.take(ranges(self.starts[rows], lengths)), lengths)

    def padded(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Ids and a mask of real tokens, both [sequences, longest]."""
        mask = np.arange(self.lengths.max()) < self.lengths[:, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = self.ids
        return ids, mask

    def similar_lengths(self, token_budget: int) -> Iterator[Ints]:
        """Rows in groups, longest first, that each pad to at most `token_budget` tokens."""
        order = np.argsort(-self.lengths, kind="stable")
        while len(order):
            count = max(1, token_budget // int(self.lengths[order[0]]))
            yield order[:count]
            order = order[count:]
