"""The engine behind Triton's Python backend. Importable only inside Triton."""

# Triton adds the request and response classes to `backend` only after importing this module.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import triton_python_backend_utils as backend
from numpy.typing import NDArray

from modstream.engine import Engine
from modstream.json_codec import to_json
from modstream.scoring import Scores, Status


class TritonPythonModel:
    def initialize(self, arguments: Mapping[str, str]) -> None:
        on_gpu = arguments["model_instance_kind"] == "GPU"
        self._engine = Engine(
            Path(arguments["model_repository"], arguments["model_version"], "bundle"),
            f"cuda:{arguments['model_instance_device_id']}" if on_gpu else "cpu",
        )
        self._engine.warm_up()

    def execute(
        self, requests: Sequence[backend.InferenceRequest]
    ) -> list[backend.InferenceResponse]:
        try:
            return self._answer_together(requests)
        except Exception:
            if len(requests) == 1:
                raise
            return [self._answer_alone(request) for request in requests]

    def _answer_alone(self, request: backend.InferenceRequest) -> backend.InferenceResponse:
        """Keeps one client's failure from the clients whose requests were merged with it."""
        try:
            return self._answer_together([request])[0]
        except Exception as error:
            return backend.InferenceResponse(error=backend.TritonError(repr(error)))

    def _answer_together(
        self, requests: Sequence[backend.InferenceRequest]
    ) -> list[backend.InferenceResponse]:
        columns = [_column(request, "text") for request in requests]
        explain = any(_column(request, "explain").any() for request in requests)
        scores = self._score(np.concatenate(columns).tolist(), explain)
        edges = accumulate(map(len, columns), initial=0)
        return [
            _response(scores, slice(*rows), request.requested_output_names())
            for request, rows in zip(requests, pairwise(edges), strict=True)
        ]

    def _score(self, values: list[bytes], explain: bool) -> Scores:
        texts, undecodable = [], []
        for row, value in enumerate(values):
            try:
                texts.append(value.decode(errors="surrogatepass"))
            except UnicodeDecodeError:
                texts.append("")
                undecodable.append(row)
        scores = self._engine.score(texts, explain=explain)
        scores.fail(undecodable, Status.NOT_UTF8)
        return scores


def _column(request: backend.InferenceRequest, name: str) -> NDArray[np.generic]:
    tensor = backend.get_input_tensor_by_name(request, name)
    return np.empty(0) if tensor is None else tensor.as_numpy().ravel()


def _response(scores: Scores, rows: slice, wanted: Sequence[str]) -> backend.InferenceResponse:
    count = rows.stop - rows.start
    digest = np.frombuffer(bytes.fromhex(scores.model.digest), np.uint8)
    outputs: dict[str, NDArray[np.generic]] = {
        "scores": scores.probabilities[rows],
        "status": scores.status[rows, None],
        "escalated": scores.escalated[rows, None],
        "digest": np.tile(digest, (count, 1)),
    }
    if "info" in wanted:
        outputs["info"] = np.array([[scores.model.to_json()]], object)
    if "spans" in wanted:
        found = scores.spans[rows] if scores.spans else [[]] * count
        outputs["spans"] = np.array([[to_json(row)] for row in found], object)
    return backend.InferenceResponse([backend.Tensor(*output) for output in outputs.items()])
