"""A Triton `model.py` that fails on marked texts, or on all while a switch file exists."""

import time
from pathlib import Path

import numpy as np

from modstream import triton_model


class TritonPythonModel(triton_model.TritonPythonModel):
    def initialize(self, arguments):
        super().initialize(arguments)
        self._switches = Path(arguments["model_repository"]).resolve().parents[1]

    def _score(self, values, explain):
        if (self._switches / "slow").exists() and len(values) > 1:
            time.sleep(1.5)
        if (self._switches / "out-of-memory").exists():
            raise MemoryError
        for value in values:
            if b"RAISE" in value:
                raise ValueError(f"cannot score {value.decode()}")
        scores = super()._score(values, explain)
        all_nan = (self._switches / "all-nan").exists()
        scores.probabilities[[all_nan or b"NAN" in value for value in values]] = np.nan
        return scores
