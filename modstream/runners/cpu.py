"""The bundle's CPU graph on ONNX Runtime: packed tokens, and one batch per core at a time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

from modstream.errors import BundleError
from modstream.model.bundle import CPU_GRAPH, Bundle
from modstream.runners.cores import usable_cores
from modstream.runners.onnx_runtime import onnxruntime
from modstream.scoring import Floats
from modstream.text.sequences import Sequences

# Enough to keep the matrix products efficient after early exits; more would only take memory.
BATCH_TOKENS = 2304
_FEWEST_TOKENS = 128
_ROOM_FOR_PADDING = 1.1


class CpuRunner:
    def __init__(self, bundle: Bundle, early_exit: bool = True) -> None:
        if not (bundle.folder / CPU_GRAPH).is_file():
            raise BundleError(f"{bundle.folder} has no {CPU_GRAPH}: run `modstream-train export`")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # cores that share one batch wait for each other
        options.enable_mem_pattern = False  # it would keep a plan for every shape it meets
        self._session = onnxruntime.InferenceSession(
            bundle.folder / CPU_GRAPH, options, ["CPUExecutionProvider"]
        )
        self._cores = usable_cores()
        spec = bundle.spec
        self._full_depth = self._bars = dict[str, Floats]()
        if spec.architecture.exits:
            shape = len(spec.architecture.exits), len(spec.labels)
            self._full_depth = self._bars = {"bars": np.full(shape, -np.inf, np.float32)}
            if early_exit and spec.exit_below:
                below = np.array(spec.exit_below, np.float32)
                self._bars = {"bars": np.log(below / (1 - below))}

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        if len(windows) == 1:  # in the caller's thread, so that it never queues behind bulk work
            return partial(self._run, "logits", windows, self._bars)
        threads = _threads(self._cores, os.getpid())
        # One core takes a whole batch. Each gets a share, with room enough to leave no scrap.
        share = int(_ROOM_FOR_PADDING * len(windows.ids) / self._cores + windows.lengths.max())
        budget = min(BATCH_TOKENS, max(share, _FEWEST_TOKENS))
        groups = list(windows.similar_lengths(budget))
        jobs = [
            threads.submit(self._run, "logits", windows.take(rows), self._bars) for rows in groups
        ]
        places = np.argsort(np.concatenate(groups))
        return lambda: np.concatenate([job.result() for job in jobs])[places]

    def activations(self, windows: Sequences) -> Floats:
        return self._run("activations", windows, self._full_depth)[: len(windows.ids)]

    def warm_up(self) -> None:
        lengths = np.full(self._cores, 8)
        self.submit(Sequences(np.zeros(lengths.sum(), np.int32), lengths))()

    def _run(self, output: str, windows: Sequences, bars: dict[str, Floats]) -> Floats:
        inputs = {"ids": windows.ids, "lengths": windows.lengths, **bars}
        return self._session.run([output], inputs)[0]


@cache
def _threads(cores: int, process_id: int) -> ThreadPoolExecutor:
    """One pool for all models. A forked child has none of its parent's threads, so gets its own."""
    return ThreadPoolExecutor(cores, "modstream-cpu")
