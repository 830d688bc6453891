"""Windows packed into batches of a few fixed sizes, so that each size can be a CUDA graph."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modstream.text.sequences import Sequences

# In tokens. The steps are fine enough that rounding up wastes little.
SIZES = (128, 256, 512, *range(1024, 8192, 1024), *range(8192, 32_769, 2048))


class Pack(NamedTuple):
    rows: slice  # of the windows
    size: int
    numbers: NDArray[np.int32]  # `size` ids, then the bounds of as many windows as could fit


def empty_numbers(size: int) -> NDArray[np.int32]:
    return np.zeros(size + size // 2 + 1, np.int32)  # a window has at least two tokens


def packs(windows: Sequences) -> Iterator[Pack]:
    """In arrival order: without padding, sorting by length gains nothing."""
    ends = windows.starts + windows.lengths
    first = 0
    while first < len(windows):
        offset = windows.starts[first]
        last = int(np.searchsorted(ends, offset + SIZES[-1], side="right"))
        bounds = ends[first:last] - offset
        tokens = bounds[-1]
        size = SIZES[bisect_left(SIZES, tokens)]
        numbers = empty_numbers(size)
        numbers[:tokens] = windows.ids[offset : offset + tokens]
        numbers[size + 1 :] = tokens
        numbers[size + 1 :][: len(bounds)] = bounds
        yield Pack(slice(first, last), size, numbers)
        first = last
