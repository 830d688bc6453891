"""Shuffled batches of texts of about one length, which waste little work on padding."""

import math

import numpy as np

from modstream.sequences import Ints

_LENGTH_JITTER = 0.15


class LengthBuckets:
    """Row numbers for each batch index; every epoch draws new batches in a new order."""

    def __init__(self, lengths: Ints, batch_size: int, seed: int) -> None:
        self._lengths, self._seed = lengths, seed
        self.per_epoch = math.ceil(len(lengths) / batch_size)
        self._epoch, self._batches = -1, list[Ints]()

    def __getitem__(self, index: int) -> Ints:
        epoch, place = divmod(index, self.per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            jitter = random.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(self._lengths))
            batches = np.array_split(np.argsort(self._lengths * jitter), self.per_epoch)
            self._epoch, self._batches = (
                epoch,
                [batches[i] for i in random.permutation(len(batches))],
            )
        return self._batches[place]
