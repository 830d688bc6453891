"""Shuffled batches of texts of about one length, which waste little work on padding."""

import math

import numpy as np

from modstream.text.sequences import Ints

_LENGTH_JITTER = 0.04


class LengthBuckets:
    """Row numbers for each batch index; every epoch draws new batches in a new order."""

    def __init__(self, lengths: Ints, batch_size: int, seed: int, window: float = math.inf) -> None:
        """A text longer than `window` takes several places, which bounds a batch's memory."""
        self._lengths, self._seed = lengths, seed
        places = np.cumsum(np.clip(np.sort(lengths) / window, 1, batch_size))
        self._cuts = np.flatnonzero(np.diff(np.ceil(places / batch_size))) + 1
        self.per_epoch = len(self._cuts) + 1
        self._epoch, self._batches = -1, list[Ints]()

    def __getitem__(self, index: int) -> Ints:
        epoch, place = divmod(index, self.per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            jitter = random.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(self._lengths))
            self._batches = np.split(np.argsort(self._lengths * jitter), self._cuts)
            random.shuffle(self._batches)
            self._epoch = epoch
        return self._batches[place]
