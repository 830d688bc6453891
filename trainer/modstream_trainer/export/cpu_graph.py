"""The graph that a bundle runs on a CPU: in 8-bit integers where that keeps its scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from modstream.model.bundle import CPU_GRAPH, Bundle
from modstream.runners.cpu import CpuRunner
from modstream.scoring import Floats
from modstream.text.sequences import Sequences
from modstream_trainer.export.onnx_network import to_onnx
from modstream_trainer.export.quantizing import quantize
from modstream_trainer.models.model import Model

FEWEST_WINDOWS = 100  # fewer can neither set the integers' ranges nor vouch for them
MOST_WINDOWS = 400
RANDOM_WINDOWS = 8


class Drift(NamedTuple):
    """How far served probabilities lie from the trained model's, in each text's worst label."""

    mean: float
    worst: float

    @classmethod
    def between(cls, trained: Floats, served: Floats) -> Self:
        gaps = np.abs(trained - served).max(axis=1)
        return cls(float(gaps.mean()), float(gaps.max()))

    @property
    def acceptable(self) -> bool:
        """Within what rounding to 8 bits explains. NaN never is."""
        return self.mean <= 0.015 and self.worst <= 0.1


def add_cpu_graph(folder: Path, texts: Sequence[str] = ()) -> Bundle:
    """Derive the CPU graph from the weights in `folder`.

    Given enough `texts` like those it will score, it tries int8: fitted on half of them, and kept
    if it stays true on the rest. Otherwise the graph is single precision: exact, and slower.
    """
    model = Model.load(folder)

    def write(graph: bytes) -> Bundle:
        (folder / CPU_GRAPH).write_bytes(graph)
        return Bundle.seal(folder, model.spec)

    rng = np.random.default_rng(0)
    distinct = list(dict.fromkeys(texts))
    sample = [distinct[row] for row in rng.permutation(len(distinct))[:MOST_WINDOWS]]
    if len(sample) >= FEWEST_WINDOWS:
        windows = model.windows(sample)
        fitting, checking = (windows.tokens.take(windows.firsts[half::2]) for half in (0, 1))
        bundle = write(to_onnx(model, quantize(model, _with_oddities(model, fitting, rng))))
        trained, served = (
            model.window_logits(checking),
            CpuRunner(bundle, early_exit=False).submit(checking)(),
        )
        if Drift.between(*map(model.spec.probabilities, (trained, served))).acceptable:
            return bundle
    return write(to_onnx(model, {}))


def _with_oddities(model: Model, windows: Sequences, rng: np.random.Generator) -> Sequences:
    """Adds random tokens, so that the ranges also hold rare characters and every position."""
    room = model.spec.windowing.size - 2
    lengths = np.geomspace(1, room, RANDOM_WINDOWS).round().astype(np.int64)
    ids = rng.integers(model.spec.architecture.vocabulary, size=lengths.sum(), dtype=np.int32)
    odd = model.spec.windowing(Sequences(ids, lengths)).tokens
    return Sequences(np.append(windows.ids, odd.ids), np.append(windows.lengths, odd.lengths))
