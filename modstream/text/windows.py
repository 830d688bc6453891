"""Texts of any length as overlapping windows that fit the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modstream.text.sequences import Ints, Sequences, positions_in, ranges, starts_of


@dataclass(frozen=True)
class Windows:
    tokens: Sequences  # one sequence per window, markers included
    counts: Ints  # [texts], at least one window each
    offsets: Ints  # [windows], where each begins among its text's tokens

    @cached_property
    def firsts(self) -> Ints:
        """Each text's first window."""
        return starts_of(self.counts)


@dataclass(frozen=True)
class Windowing:
    start_id: int  # [CLS]
    end_id: int  # [SEP]
    size: int = 160  # tokens, the two markers included
    overlap: int = 48  # a phrase this long lies whole in some window

    def __call__(self, texts: Sequences) -> Windows:
        room = self.size - 2
        excess = np.maximum(texts.lengths - room, 0)
        counts = 1 + -(-excess // (room - self.overlap))
        owner = np.repeat(np.arange(len(texts)), counts)
        # Spread evenly, so that the last window is as long as the others.
        offsets = positions_in(counts) * excess[owner] // np.maximum(counts - 1, 1)[owner]
        # Each window takes a token too many at either end, and the markers overwrite those.
        lengths = (texts.lengths - excess)[owner] + 2
        padded = np.concatenate([[0], texts.ids, [0]], dtype=np.int32)
        tokens = Sequences(padded.take(ranges(texts.starts[owner] + offsets, lengths)), lengths)
        tokens.ids[tokens.starts] = self.start_id
        tokens.ids[tokens.starts + lengths - 1] = self.end_id
        return Windows(tokens, counts, offsets)
