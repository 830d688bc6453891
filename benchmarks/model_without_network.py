"""Triton's `model.py` for benchmarks/feeding.py: a GPU's batches, and a network that is free."""

from collections.abc import Callable

import numpy as np

from modstream import engine, runners, triton_model
from modstream.model.bundle import Bundle
from modstream.scoring import Floats
from modstream.text.sequences import Sequences


class NoNetwork:
    def __init__(self, bundle: Bundle, *_: object) -> None:
        self._labels = len(bundle.spec.labels)

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        return lambda: np.zeros((len(windows), self._labels), np.float32)

    def warm_up(self) -> None:
        pass


engine.open_runner = NoNetwork
engine.turn_tokens = triton_model.turn_tokens = lambda _: runners.turn_tokens("cuda")
TritonPythonModel = triton_model.TritonPythonModel
