"""A `Network` as an ONNX graph over packed tokens, in the operators that run fastest on a CPU."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from torch import Tensor, nn

from modstream.model.network import (
    CnnHead,
    Embeddings,
    Exit,
    FirstTokenHead,
    Layer,
    Network,
    head_shares,
)
from modstream_trainer.export.onnx_writer import Graph, Value
from modstream_trainer.export.quantizing import Int8Linear
from modstream_trainer.models.model import Model

_LANES = 16
_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
    "tanh": ("Tanh", {}),
}


def to_onnx(model: Model, int8: Mapping[nn.Module, Int8Linear]) -> bytes:
    """The layers in `int8` compute in integers, and the others in single precision."""
    return _Translation(model, int8).serialize()


class _Batch(NamedTuple):
    lengths: Value  # [windows]
    owners: Value  # [tokens], the window of each
    positions: Value  # [tokens], the place of each in its window
    rows: Value  # [windows, longest], each window's tokens, padded with its last
    # For attention. The indices count heads' vectors, and keys are padded a little further.
    queries: Value  # [windows, heads, longest]
    keys: Value  # [windows, heads, padded]
    values: Value  # [windows, heads, padded]
    mask: Value  # [windows, 1, 1, padded], added to the scores
    results: Value  # [tokens, heads], where each token's results lie among the queries'


class _Translation:
    def __init__(self, model: Model, int8: Mapping[nn.Module, Int8Linear]) -> None:
        self._network, self._shape, self._int8 = model.network, model.spec.architecture, int8
        self._graph = Graph()

    def serialize(self) -> bytes:
        graph, network = self._graph, self._network
        batch = self._batch("lengths")
        x = self._embed(network.embeddings, batch.positions)
        exits = dict(zip(network.exit_layers, enumerate(network.exits), strict=True))
        shares = head_shares(len(exits))
        answers: list[tuple[Value, Value]] = []  # each exit's answer, and the rows that go on
        so_far = None  # the latest answer, for the windows that are still there
        for depth, layer in enumerate(network.layers):
            assert isinstance(layer, Layer)
            if depth in exits:
                index, part = exits[depth]
                assert isinstance(part, Exit)
                early = self._answer(so_far, self._classify(part, x, batch)[0], shares[index])
                x, batch, staying = self._without_leavers(x, batch, early, index)
                so_far = graph("Gather", early, graph("Concat", staying, [0], axis=0))
                answers.append((early, graph("Unsqueeze", staying, [1])))
            x = self._layer(layer, x, batch)
        logits, responses = self._classify(network, x, batch)
        logits = self._answer(so_far, logits, shares[-1])
        for early, staying in reversed(answers):
            logits = graph("ScatterND", early, staying, self._without_last(logits))
        outputs = {"activations": responses} if responses else {}
        return graph.serialize(bool(exits), logits=logits, **outputs)

    def _batch(self, lengths: Value) -> _Batch:
        graph, heads = self._graph, self._shape.heads
        ends = graph("CumSum", lengths, 0)
        starts = graph("Sub", ends, lengths)
        tokens = graph("ReduceSum", lengths, keepdims=0)
        zeros = graph("Expand", 0, graph("Unsqueeze", tokens, [0]))
        opens = graph("ScatterElements", zeros, starts, graph("Expand", 1, graph("Shape", starts)))
        owners = graph("Sub", graph("CumSum", opens, 0), 1)
        positions = graph("Sub", graph("Range", 0, tokens, 1), graph("Gather", starts, owners))
        longest = graph("ReduceMax", lengths, keepdims=0)
        # A multiple of the vector width, so that sums run in the same order in any batch.
        padded = graph("Mul", graph("Div", graph("Add", longest, _LANES - 1), _LANES), _LANES)
        firsts, lasts = (graph("Unsqueeze", each, [1]) for each in (starts, graph("Sub", ends, 1)))
        places, padded_places = (
            graph("Add", firsts, graph("Range", 0, size, 1)) for size in (longest, padded)
        )
        rows, padded_rows = graph("Min", places, lasts), graph("Min", padded_places, lasts)
        beyond = graph("Unsqueeze", graph("Greater", padded_places, lasts), [1, 2])
        slots = graph("Add", graph("Mul", owners, graph("Mul", longest, heads)), positions)
        return _Batch(
            lengths,
            owners,
            positions,
            rows,
            self._head_vectors(0, rows),
            self._head_vectors(1, padded_rows),
            self._head_vectors(2, padded_rows),
            graph("Where", beyond, np.float32(-np.inf), np.float32(0)),
            graph("Add", graph("Unsqueeze", slots, [1]), graph("Mul", longest, range(heads))),
        )

    def _head_vectors(self, part: int, rows: Value) -> Value:
        """Each token has a query for every head, then as many keys, then as many values."""
        graph, heads = self._graph, self._shape.heads
        firsts = graph("Unsqueeze", graph("Mul", rows, 3 * heads), [1])
        return graph("Add", firsts, part * heads + np.arange(heads)[:, None])

    def _without_leavers(
        self, x: Value, batch: _Batch, logits: Value, exit_index: int
    ) -> tuple[Value, _Batch, Value]:
        """The windows that stay, then one of a single token, since operators refuse no input."""
        graph = self._graph
        below = graph("Less", logits, graph("Gather", "bars", exit_index))  # never true of NaN
        stays = graph("Not", graph("ReduceMin", below, [1], keepdims=0))
        windows, tokens = (
            graph("Squeeze", graph("NonZero", flags), [0])
            for flags in (stays, graph("Gather", stays, batch.owners))
        )
        lengths = graph("Concat", graph("Gather", batch.lengths, windows), [1], axis=0)
        x = graph("Gather", x, graph("Concat", tokens, [0], axis=0))
        return x, self._batch(lengths), windows

    def _answer(self, so_far: Value | None, logits: Value, share: float) -> Value:
        if so_far is None:
            return logits
        change = self._graph("Mul", self._graph("Sub", logits, so_far), np.float32(share))
        return self._graph("Add", so_far, change)

    def _without_last(self, rows: Value) -> Value:
        return self._graph("Slice", rows, [0], [-1], [0])

    def _classify(
        self, part: Network | Exit, x: Value, batch: _Batch
    ) -> tuple[Value, Value | None]:
        """Logits for each window and, from a CNN head, the responses at each token."""
        graph, responses = self._graph, None
        if isinstance(part.head, CnnHead):
            responses = self._convolve(part.head, x, batch.positions)
            features = graph("ReduceMax", graph("Gather", responses, batch.rows), [1], keepdims=0)
        else:
            features = self._first_token(part.head, x, batch.lengths)
        # Integers cannot hold NaN, so it is carried around the head.
        sums = graph("ReduceSum", x, [1], keepdims=0)
        zeros = graph("Expand", np.float32(0), graph("Shape", batch.lengths))
        spoilt = graph(
            "ScatterElements", zeros, batch.owners, graph("Sub", sums, sums), reduction="add"
        )
        logits = graph(
            "Add", self._linear(part.classifier, features), graph("Unsqueeze", spoilt, [1])
        )
        return logits, responses

    def _count_rows(self, rows: Value) -> Value:
        return self._graph("Range", 0, self._graph("Size", rows), 1)

    def _embed(self, embeddings: Embeddings, positions: Value) -> Value:
        x = self._look_up(embeddings.words, "ids")
        if embeddings.positions is not None:
            x = self._graph("Add", x, self._look_up(embeddings.positions, positions))
        if isinstance(embeddings.norm, nn.LayerNorm):
            x = self._norm(embeddings.norm, x)
        return self._linear(embeddings.widen, x) if isinstance(embeddings.widen, nn.Linear) else x

    def _layer(self, layer: Layer, x: Value, batch: _Batch) -> Value:
        graph = self._graph
        attended = self._attend(self._linear(layer.qkv, x), batch)
        x = self._norm(layer.attention_norm, graph("Add", x, self._linear(layer.merge, attended)))
        wide = self._activate(self._shape.activation, self._linear(layer.up, x))
        return self._norm(layer.output_norm, graph("Add", x, self._linear(layer.down, wide)))

    def _attend(self, qkv: Value, batch: _Batch) -> Value:
        """All windows at once. Only this step and pooling see padding."""
        graph, size = self._graph, self._shape.width // self._shape.heads
        vectors = graph("Reshape", qkv, [-1, size])
        query, key, value = (
            graph("Gather", vectors, part) for part in (batch.queries, batch.keys, batch.values)
        )
        scores = graph("com.microsoft.FusedMatMul", query, key, transB=1, alpha=size**-0.5)
        attended = graph("MatMul", graph("Softmax", graph("Add", scores, batch.mask)), value)
        vectors = graph("Reshape", attended, [-1, size])
        return graph("Flatten", graph("Gather", vectors, batch.results))

    def _convolve(self, head: CnnHead, x: Value, positions: Value) -> Value:
        graph, responses = self._graph, []
        index = graph("Unsqueeze", self._count_rows(positions), [1])
        positions = graph("Pad", positions, [0, head.reach])
        # Rounded first, so that neighbours are copied as bytes.
        x, zero = self._rounded(head.convolutions[0], x)
        x = graph("Pad", x, [0, 0, 1, 0], zero)  # row -1 is the zeros past the end of a window
        for convolution in head.convolutions:
            assert isinstance(convolution, nn.Linear)
            kernel = convolution.in_features // self._shape.width
            ahead = graph("Add", index, range(kernel))
            inside = graph("GreaterOrEqual", graph("Gather", positions, ahead), range(kernel))
            taps = graph("Gather", x, graph("Where", inside, ahead, -1))
            responses.append(self._product(convolution, graph("Flatten", taps)))
        return graph("Relu", graph("Concat", *responses, axis=1))

    def _first_token(self, head: FirstTokenHead, x: Value, lengths: Value) -> Value:
        first = self._graph("Gather", x, self._graph("CumSum", lengths, 0, exclusive=1))
        if head.hidden is None:
            return first
        return self._activate(self._shape.head_activation, self._linear(head.hidden, first))

    def _linear(self, layer: nn.Linear, x: Value) -> Value:
        return self._product(layer, self._rounded(layer, x)[0])

    def _rounded(self, layer: nn.Module, x: Value) -> tuple[Value, np.generic]:
        """`x` in the numbers that `layer` computes in, and the one that stands for 0."""
        if layer not in self._int8:
            return x, np.float32(0)
        rounded = self._int8[layer]
        if rounded.smoothing is not None:
            x = self._graph("Mul", x, _array(rounded.smoothing))
        zero = np.uint8(rounded.zero)
        return self._graph("QuantizeLinear", x, np.float32(rounded.step), zero), zero

    def _product(self, layer: nn.Linear, x: Value) -> Value:
        """`x` comes from `_rounded`."""
        graph = self._graph
        if layer not in self._int8:
            return graph("Gemm", x, self._floats(layer.weight), self._floats(layer.bias), transB=1)
        rounded = self._int8[layer]
        return graph(
            "com.microsoft.MatMulIntegerToFloat",
            x,
            _array(rounded.weight.T),
            np.float32(rounded.step),
            _array(rounded.weight_steps),
            np.uint8(rounded.zero),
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
