"""Writing an ONNX graph as nested function calls."""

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
        domain, _, operator = operator.rpartition(".")
        names, result = [self._value(item) for item in inputs], next(self._names)
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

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
