"""A `Network` as an ONNX graph over packed tokens, in the operators that run fastest on a CPU."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto
from torch import Tensor, nn

from modstream.model.network import CnnHead, Embeddings, FirstTokenHead, Layer
from modstream_trainer.export.onnx_writer import Graph, Value
from modstream_trainer.export.quantizing import Int8Linear
from modstream_trainer.models.model import Model

_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
    "tanh": ("Tanh", {}),
}


def to_onnx(model: Model, int8: Mapping[nn.Module, Int8Linear]) -> bytes:
    """The layers in `int8` compute in integers, and the others in single precision."""
    return _Translation(model, int8).serialize()


class _Translation:
    def __init__(self, model: Model, int8: Mapping[nn.Module, Int8Linear]) -> None:
        self._network, self._shape, self._int8 = model.network, model.spec.architecture, int8
        self._graph = Graph()

    def serialize(self) -> bytes:
        graph, network = self._graph, self._network
        positions = graph.per_window("ids", self._count_rows)
        x = self._embed(network.embeddings, positions)
        for layer in network.layers:
            assert isinstance(layer, Layer)
            x = self._layer(layer, x)
        outputs = {}
        if isinstance(network.head, CnnHead):
            outputs["activations"] = responses = self._convolve(network.head, x, positions)
            features = graph.per_window(responses, lambda rows: graph("ReduceMax", rows, [0]))
        else:
            features = self._first_token(network.head, x)
        # Integers cannot hold NaN, so it is carried around the head.
        sums = graph.per_window(graph("ReduceSum", x, [1]), lambda rows: graph("ReduceSum", rows))
        zero_or_nan = graph("Sub", sums, sums)
        logits = graph("Add", self._linear(network.classifier, features), zero_or_nan)
        return graph.serialize(logits=logits, **outputs)

    def _count_rows(self, rows: Value) -> Value:
        return self._graph("Range", 0, self._graph("Size", rows), 1)

    def _embed(self, embeddings: Embeddings, positions: Value) -> Value:
        x = self._look_up(embeddings.words, "ids")
        if embeddings.positions is not None:
            x = self._graph("Add", x, self._look_up(embeddings.positions, positions))
        if isinstance(embeddings.norm, nn.LayerNorm):
            x = self._norm(embeddings.norm, x)
        return self._linear(embeddings.widen, x) if isinstance(embeddings.widen, nn.Linear) else x

    def _layer(self, layer: Layer, x: Value) -> Value:
        graph = self._graph
        attended = graph.per_window(self._linear(layer.qkv, x), self._attend)
        x = self._norm(layer.attention_norm, graph("Add", x, self._linear(layer.merge, attended)))
        wide = self._activate(self._shape.activation, self._linear(layer.up, x))
        return self._norm(layer.output_norm, graph("Add", x, self._linear(layer.down, wide)))

    def _attend(self, qkv: Value) -> Value:
        graph = self._graph
        parts = graph.several(3, "Split", graph("Unsqueeze", qkv, [0]), axis=2, num_outputs=3)
        attended = graph("com.microsoft.MultiHeadAttention", *parts, num_heads=self._shape.heads)
        return graph("Squeeze", attended, [0])

    def _convolve(self, head: CnnHead, x: Value, positions: Value) -> Value:
        graph, responses = self._graph, []
        index = graph("Unsqueeze", self._count_rows(positions), [1])
        positions = graph("Pad", positions, [0, head.reach])
        x = graph("Pad", x, [0, 0, 1, 0])  # row -1 is the zeros past the end of a window
        for kernel, convolution in zip(self._shape.kernels, head.convolutions, strict=True):
            assert isinstance(convolution, nn.Linear)
            ahead = graph("Add", index, range(kernel))
            inside = graph("GreaterOrEqual", graph("Gather", positions, ahead), range(kernel))
            taps = graph("Gather", x, graph("Where", inside, ahead, -1))
            responses.append(self._linear(convolution, graph("Flatten", taps)))
        return graph("Relu", graph("Concat", *responses, axis=1))

    def _first_token(self, head: FirstTokenHead, x: Value) -> Value:
        first = self._graph("Gather", x, self._graph("CumSum", "lengths", 0, exclusive=1))
        if head.hidden is None:
            return first
        return self._activate(self._shape.head_activation, self._linear(head.hidden, first))

    def _linear(self, layer: nn.Linear, x: Value) -> Value:
        graph = self._graph
        if layer not in self._int8:
            return graph("Gemm", x, self._floats(layer.weight), self._floats(layer.bias), transB=1)
        rounded = self._int8[layer]
        if rounded.smoothing is not None:
            x = graph("Mul", x, _array(rounded.smoothing))
        step, zero = np.float32(rounded.step), np.uint8(rounded.zero)
        return graph(
            "com.microsoft.MatMulIntegerToFloat",
            graph("QuantizeLinear", x, step, zero),
            _array(rounded.weight.T),
            step,
            _array(rounded.weight_steps),
            zero,
            "",  # the weights' zero is 0
            _array(rounded.bias),
        )

    def _norm(self, norm: nn.LayerNorm, x: Value) -> Value:
        scale, shift = _array(norm.weight), _array(norm.bias)
        return self._graph("LayerNormalization", x, scale, shift, epsilon=norm.eps)

    def _activate(self, name: str, x: Value) -> Value:
        operator, attributes = _ACTIVATIONS[name]
        return self._graph(operator, x, **attributes)

    def _look_up(self, table: nn.Embedding, rows: Value) -> Value:
        return self._widened(self._graph("Gather", _array(table.weight.half()), rows))

    def _floats(self, weight: Tensor) -> Value:
        """Stored in half precision, as in the bundle's weights, and widened once on loading."""
        return self._widened(_array(weight.half()))

    def _widened(self, halves: Value | np.ndarray) -> Value:
        return self._graph("Cast", halves, to=TensorProto.FLOAT)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
