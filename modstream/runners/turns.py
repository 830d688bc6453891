"""Shares a runner among its callers, so that a short text never waits for a long one to end."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice

import numpy as np

from modstream.abandoning import stop_if_abandoned
from modstream.runners import Runner
from modstream.scoring import Floats
from modstream.text.sequences import Sequences

_TURNS_AT_ONCE = 2  # the second keeps the device busy while the first ends


class InTurns:
    """A `Runner` that cuts large submissions into turns, which the callers take in rotation.

    A submission of at most one turn skips the rotation. Windows stay whole, so no result changes.
    """

    def __init__(self, runner: Runner, turn_tokens: int) -> None:
        self._runner = runner
        self.turn_tokens = turn_tokens

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        if len(windows.ids) <= self.turn_tokens:
            return self._runner.submit(windows)
        rotation = _rotation(os.getpid())
        turns = list(windows.similar_lengths(self.turn_tokens))  # the CPU pads each batch
        unstarted = (rotation.submit(self._run, windows.take(rows)) for rows in turns)
        started = deque(islice(unstarted, _TURNS_AT_ONCE))

        def wait() -> Floats:
            logits = []
            while started:
                logits.append(started.popleft().result())
                stop_if_abandoned()
                started.extend(islice(unstarted, 1))
            return np.concatenate(logits)[np.argsort(np.concatenate(turns))]

        return wait

    def activations(self, windows: Sequences) -> Floats:
        return self._runner.activations(windows)

    def warm_up(self) -> None:
        self._runner.warm_up()

    def _run(self, windows: Sequences) -> Floats:
        return self._runner.submit(windows)()


@cache
def _rotation(process_id: int) -> ThreadPoolExecutor:
    """One queue for all models. A forked child has no threads, so gets its own."""
    return ThreadPoolExecutor(_TURNS_AT_ONCE, "modstream-turn")
