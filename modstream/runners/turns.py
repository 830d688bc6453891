"""Shares a runner among its callers, so that a short text never waits for a long one to end."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice

import numpy as np

from modstream.abandoning import stop_if_abandoned
from modstream.cost import within_budget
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
        turns = within_budget(windows.lengths.tolist(), self.turn_tokens)
        unstarted = (rotation.submit(self._run, windows, rows) for rows in turns)
        started = deque(islice(unstarted, _TURNS_AT_ONCE))

        def wait() -> Floats:
            logits = []
            while started:
                logits.append(started.popleft().result())
                stop_if_abandoned()
                started.extend(islice(unstarted, 1))
            return np.concatenate(logits)

        return wait

    def activations(self, windows: Sequences) -> Floats:
        return self._runner.activations(windows)

    def warm_up(self) -> None:
        self._runner.warm_up()

    def _run(self, windows: Sequences, rows: slice) -> Floats:
        lengths = windows.lengths[rows]
        ids = windows.ids[windows.starts[rows.start] :][: lengths.sum()]
        return self._runner.submit(Sequences(ids, lengths))()


@cache
def _rotation(process_id: int) -> ThreadPoolExecutor:
    """One queue for all models. A forked child has no threads, so gets its own."""
    return ThreadPoolExecutor(_TURNS_AT_ONCE, "modstream-turn")
