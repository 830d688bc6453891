"""Texts of any length as overlapping windows that fit the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modstream.text.sequences import Ints, Sequences, positions_in, starts_of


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
        # Spread evenly, so that the last window is no scrap without context.
        offsets = positions_in(counts) * excess[owner] // np.maximum(counts - 1, 1)[owner]
        bodies = texts.slices(texts.starts[owner] + offsets, (texts.lengths - excess)[owner])
        return Windows(self._marked(bodies), counts, offsets)

    def _marked(self, bodies: Sequences) -> Sequences:
        lengths = bodies.lengths + 2
        starts = starts_of(lengths)
        ids = np.full(lengths.sum(), self.end_id, np.int32)
        ids[starts] = self.start_id
        ids[np.repeat(starts + 1, bodies.lengths) + positions_in(bodies.lengths)] = bodies.ids
        return Sequences(ids, lengths)
