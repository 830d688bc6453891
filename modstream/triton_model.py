"""The engine behind Triton's Python backend. Importable only inside Triton."""

# Triton adds the request and response classes to `backend` only after importing this module.
from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self

import numpy as np
import triton_python_backend_utils as backend
from numpy.typing import NDArray

from modstream.abandoning import abandoned_when
from modstream.cost import text_costs
from modstream.engine import Engine
from modstream.errors import InputError
from modstream.json_codec import to_json
from modstream.runners import turn_tokens
from modstream.scoring import Scores, Status

_LONG_REQUESTS_AT_ONCE = 64


@dataclass(frozen=True)
class _Request:
    """A copy of a request's content, since Triton frees the request when `execute` returns."""

    values: list[bytes]
    explain: bool
    outputs: Sequence[str]

    @classmethod
    def of(cls, request: backend.InferenceRequest) -> Self:
        explain = bool(_column(request, "explain").any())
        return cls(_column(request, "text").tolist(), explain, request.requested_output_names())

    def is_quick(self, budget: int) -> bool:
        if self.explain or sum(map(len, self.values)) > 4 * budget:  # the most that UTF-8 takes
            return False
        return text_costs([value.decode(errors="replace") for value in self.values]).sum() <= budget


class TritonPythonModel:
    """Triton gives an instance nothing new until `execute` returns.

    So only quick requests are answered there. The others take turns in threads, and answer later.
    Do not update a custom metric from those threads: that crashes Triton 2.51.
    """

    def initialize(self, arguments: Mapping[str, str]) -> None:
        device = _device(arguments)
        bundle = Path(arguments["model_repository"], arguments["model_version"], "bundle")
        self._engine = Engine(bundle, device)
        self._engine.warm_up()
        self._quick_cost = turn_tokens(device)
        self._threads = ThreadPoolExecutor(_LONG_REQUESTS_AT_ONCE, "modstream-request")

    def execute(
        self, requests: Sequence[backend.InferenceRequest]
    ) -> list[backend.InferenceResponse] | None:
        quick = []
        for request in requests:
            if (parsed := _Request.of(request)).is_quick(self._quick_cost):
                quick.append((request, parsed))
            else:
                self._threads.submit(self._respond_later, parsed, request.get_response_sender())
        responses = self._respond([parsed for _, parsed in quick])
        if len(quick) == len(requests):
            return responses
        for (request, _), response in zip(quick, responses, strict=True):
            _send(request.get_response_sender(), response)
        return None

    def finalize(self) -> None:
        self._threads.shutdown()

    def _respond_later(self, parsed: _Request, sender: backend.InferenceResponseSender) -> None:
        with abandoned_when(sender.is_cancelled):
            [response] = self._respond([parsed])
        _send(sender, response)

    def _respond(self, batch: Sequence[_Request]) -> list[backend.InferenceResponse]:
        if not batch:
            return []
        try:
            values = [value for parsed in batch for value in parsed.values]
            scores = self._score(values, batch[0].explain)
        except Exception as error:
            if len(batch) == 1:
                return [backend.InferenceResponse(error=backend.TritonError(repr(error)))]
            # Keeps one client's failure from the clients whose requests were merged with it.
            return [self._respond([parsed])[0] for parsed in batch]
        edges = accumulate((len(parsed.values) for parsed in batch), initial=0)
        return [
            _response(scores, slice(*rows), parsed.outputs)
            for parsed, rows in zip(batch, pairwise(edges), strict=True)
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


def _device(arguments: Mapping[str, str]) -> str:
    if arguments["model_instance_kind"] == "GPU":
        return f"cuda:{arguments['model_instance_device_id']}"
    if os.environ.get("MODSTREAM_DEVICE", "").startswith("cuda"):
        raise InputError(
            "MODSTREAM_DEVICE asks for a GPU, and Triton gave the model none: either the container "
            "has no GPU, or the NVIDIA driver is too old for this Triton (see its log above)"
        )
    return "cpu"


def _send(sender: backend.InferenceResponseSender, response: backend.InferenceResponse) -> None:
    sender.send(response, backend.TRITONSERVER_RESPONSE_COMPLETE_FINAL)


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
