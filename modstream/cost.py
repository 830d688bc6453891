"""What texts will cost the model, cheaply enough to ask before any work is accepted.

The unit is about one token: a character once it is folded, so `㍿` counts as `株式会社`.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from modstream.text.folding import LONGEST_FOLD
from modstream.text.sequences import Ints

_MARKERS = 2  # even a blank text has these tokens
# No other character folds to several, and folding them all would slow start-up.
_MAY_GROW = (
    range(1, 0x3400),
    range(0xFB00, 0x10000),
    range(0x1D15E, 0x1D1C1),
    range(0x1F100, 0x1F300),
)


def text_costs(texts: Sequence[str]) -> Ints:
    """One cost for each text. Pass whole batches: a call takes as long as fifty texts."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    growth = _growth().take(codes, mode="clip")
    growing = np.flatnonzero(growth)
    owners = np.cumsum(sizes).searchsorted(growing, side="right")
    return sizes + _MARKERS + np.bincount(owners, growth[growing], len(texts)).astype(np.int64)


def within_budget(costs: Iterable[int], budget: int) -> Iterator[slice]:
    """Slices of consecutive texts that cost at most `budget` each. A costlier text stands alone."""
    start = end = total = 0
    for cost in costs:
        if total + cost > budget and start < end:
            yield slice(start, end)
            start, total = end, 0
        end, total = end + 1, total + cost
    if start < end:
        yield slice(start, end)


@cache
def _growth() -> NDArray[np.uint8]:
    """By code point, how many characters folding adds."""
    codes = [code for block in _MAY_GROW for code in block]
    characters = "\0".join(map(chr, codes))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", characters).casefold())
    sizes = np.array([*map(len, folded.split("\0"))])
    growth = np.zeros(codes[-1] + 2, np.uint8)  # the last entry stands for all later characters
    growth[codes] = np.where(sizes <= LONGEST_FOLD, sizes - 1, 0)
    return growth
