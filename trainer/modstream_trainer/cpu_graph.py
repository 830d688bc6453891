"""The OpenVINO graph that a bundle runs on a CPU."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from modstream.bundle import CPU_GRAPH, Bundle
from modstream.engines.runtime import openvino
from modstream.layouts import Padded
from modstream.network import CnnHead, Network
from modstream_trainer.model import Model, tensors


class _Traced(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        layout, head = Padded(mask), self.network.head
        x = self.network.encode(ids, layout)
        if not isinstance(head, CnnHead):
            return (self.network.classify(x, layout),)
        activations = head.activations(x, layout)
        return self.network.classifier(layout.pool(activations)), activations


def add_cpu_graph(folder: Path, texts: Sequence[str]) -> Bundle:
    """Derive the CPU graph from the weights in `folder`. `texts` are like those it will score."""
    model = Model.load(folder)
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    program = torch.export.export(
        _Traced(model.network.cpu()).eval(),
        tensors(model.windows(texts[:2]).tokens),
        dynamic_shapes=(free, free),
    )
    graph = openvino.convert_model(program)
    openvino.save_model(graph, folder / CPU_GRAPH)
    return Bundle.seal(folder, model.spec)
