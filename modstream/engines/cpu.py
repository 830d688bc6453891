"""The bundle's CPU graph on OpenVINO."""

import threading
from collections.abc import Callable

import numpy as np

from modstream.bundle import CPU_GRAPH, Bundle
from modstream.engines.runtime import openvino
from modstream.scoring import Floats
from modstream.sequences import Sequences

TOKEN_BUDGET = 1024


class CpuRunner:
    def __init__(self, bundle: Bundle) -> None:
        graph = openvino.Core().compile_model(bundle.folder / CPU_GRAPH, "CPU")
        self._request = graph.create_infer_request()
        self._labels = len(bundle.spec.labels)
        self._lock = threading.Lock()

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        logits = np.empty((len(windows), self._labels), np.float32)
        with self._lock:
            for rows in windows.similar_lengths(TOKEN_BUDGET):
                logits[rows] = self._request.infer(windows.take(rows).padded())[0]
        return lambda: logits

    def activations(self, windows: Sequences) -> Floats:
        ids, mask = windows.padded()
        with self._lock:
            return self._request.infer((ids, mask))[1][mask]

    def warm_up(self) -> None:
        self.submit(Sequences(np.zeros(8, np.int32), np.array([8])))()
