"""The network on an NVIDIA GPU: half precision, no padding, compiled layers, CUDA graphs."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from modstream.model.bundle import Bundle
from modstream.model.network import CnnHead, Layer, Network, answers
from modstream.runners.devices import usable_gpu
from modstream.runners.gpu_attention import KernelPacked
from modstream.runners.packing import SIZES, empty_numbers, packs
from modstream.scoring import Floats
from modstream.text.sequences import Sequences

# For all runners: torch allows one capture at a time in a process.
_LAUNCHING = threading.Lock()


class _Graph(NamedTuple):
    numbers: Tensor
    replay: Callable[[], None]
    logits: Tensor


class _LinearWithActivation(nn.Module):
    """cuBLAS applies the activation as it writes the product, which saves a pass over memory."""

    def __init__(self, linear: nn.Linear, gelu: bool) -> None:
        super().__init__()
        self.linear, self.gelu = linear, gelu

    def forward(self, x: Tensor) -> Tensor:
        bias, weight = self.linear.bias, self.linear.weight.T
        return torch._addmm_activation(bias, x, weight, use_gelu=self.gelu)


def fuse_activations(network: Network, activation: str) -> None:
    """cuBLAS knows only ReLU and GELU; any other activation stays a step of its own."""
    if activation in ("relu", "gelu", "gelu_new"):
        for layer in network.layers:
            assert isinstance(layer, Layer)
            layer.up = _LinearWithActivation(layer.up, activation != "relu")  # type: ignore[assignment]
            layer.activation = nn.Identity()


class GpuRunner:
    def __init__(self, bundle: Bundle, device: str) -> None:
        self._device = usable_gpu(device)
        self._network = Network.from_bundle(bundle).requires_grad_(False).to(self._device)
        fuse_activations(self._network, bundle.spec.architecture.activation)
        self._layer = torch.compile(Layer.forward, fullgraph=True)
        self._activations = torch.compile(CnnHead.activations, fullgraph=True)
        self._graphs: dict[int, _Graph] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._capture_stream = torch.cuda.Stream(self._device)  # torch's own is on the first GPU

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        labels = self._network.classifier.out_features
        logits = torch.empty(len(windows), labels, pin_memory=True)
        done = torch.cuda.Event(blocking=True)  # sleeps rather than spins
        with _LAUNCHING, torch.cuda.device(self._device):
            for rows, size, numbers in packs(windows):
                graph = self._graph(size)
                graph.numbers.copy_(torch.from_numpy(numbers).pin_memory(), non_blocking=True)
                graph.replay()
                logits[rows].copy_(graph.logits[: rows.stop - rows.start], non_blocking=True)
            done.record()

        def wait() -> Floats:
            done.synchronize()
            result = logits.numpy()
            if len(windows) > 1:  # an overflow spoils its neighbours: ask again for each alone
                for row in np.flatnonzero(~np.isfinite(result).all(axis=1)):
                    result[row] = self.submit(windows.take(np.array([row])))()
            return result

        return wait

    def activations(self, windows: Sequences) -> Floats:
        head = self._network.head
        assert isinstance(head, CnnHead)
        with _LAUNCHING, torch.cuda.device(self._device):
            ids = torch.from_numpy(windows.ids).to(self._device)
            bounds = np.append(windows.starts, len(ids)).astype(np.int32)
            layout = KernelPacked(torch.from_numpy(bounds).to(self._device), len(ids))
            return head.activations(self._network.encode(ids, layout), layout).float().cpu().numpy()

    def warm_up(self) -> None:
        with _LAUNCHING, torch.cuda.device(self._device):
            for size in reversed(SIZES):  # the largest first, so that the rest reuse its memory
                self._graph(size)

    def _graph(self, size: int) -> _Graph:
        if size not in self._graphs:
            numbers = torch.from_numpy(empty_numbers(size)).to(self._device)
            self._forward(numbers, size)  # compiles, which cannot happen during capture
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(
                graph, self._pool, self._capture_stream, capture_error_mode="thread_local"
            ):
                logits = self._forward(numbers, size)
            self._graphs[size] = _Graph(numbers, graph.replay, logits)
        return self._graphs[size]

    @torch.no_grad()
    def _forward(self, numbers: Tensor, size: int) -> Tensor:
        layout = KernelPacked(numbers[size:], size)
        x = self._network.embeddings(numbers[:size], layout)
        for per_token in (x, layout.index, layout.starts, layout.ends):
            torch._dynamo.mark_dynamic(per_token, 0)
        states = [x]
        for layer in self._network.layers:
            assert isinstance(layer, Layer)
            states.append(x := self._layer(layer, x, layout))
        if isinstance(head := self._network.head, CnnHead):
            logits = self._network.classifier(layout.pool(self._activations(head, x, layout)))
        else:
            logits = self._network.classify(x, layout)
        return answers([*self._network.exit_logits(states, layout), logits])[-1]
