"""Writing an ONNX graph as nested function calls."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Value = str  # the name of a tensor in the graph

_OPERATOR_SETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 9


class Graph:
    """Its inputs are `ids`, the tokens of all windows end to end, and the windows' `lengths`.

    With early exits it also takes `bars`: for each exit, the logits below which a window leaves.
    """

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._names = (f"t{number}" for number in count())

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Apply `operator`. An input that is not a `Value` becomes a constant."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        domain, _, operator = operator.rpartition(".")
        results = [next(self._names) for _ in range(outputs)]
        names = [self._value(item) for item in inputs]
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def per_window(self, tokens: Value, lengths: Value, step: Callable[[Value], Value]) -> Value:
        """Apply `step` to each window's rows of `tokens`, and join the results end to end."""
        outer, self._nodes = self._nodes, []
        window = next(self._names)
        given, made = map(helper.make_empty_tensor_value_info, (window, step(window)))
        body, self._nodes = helper.make_graph(self._nodes, window, [given], [made]), outer
        results = self("SequenceMap", self("SplitToSequence", tokens, lengths), body=body)
        return self("ConcatFromSequence", results, axis=0)

    def serialize(self, exits: bool, **outputs: Value) -> bytes:
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [outputs[n]], [n]) for n in outputs],
            "modstream",
            [
                describe("ids", TensorProto.INT32, ["tokens"]),
                describe("lengths", TensorProto.INT64, ["windows"]),
                *([describe("bars", TensorProto.FLOAT, ["exits", "labels"])] if exits else []),
            ],
            [describe(name, TensorProto.FLOAT, [None, None]) for name in outputs],
            self._constants,
        )
        sets = [helper.make_opsetid(*pair) for pair in _OPERATOR_SETS.items()]
        model = helper.make_model(graph, opset_imports=sets, ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _value(self, item: Any) -> Value:
        if isinstance(item, Value):
            return item
        self._constants.append(numpy_helper.from_array(np.asarray(item), next(self._names)))
        return self._constants[-1].name
