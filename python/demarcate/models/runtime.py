"""Run the network with ONNX Runtime. The graph is built here: a model's file gives only numbers."""

import os
from collections.abc import Mapping
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from demarcate.core.parallel import thread_count
from demarcate.models import network

# ONNX Runtime reports to Microsoft unless it finds this when it loads. The call is for Windows,
# and for a program that has loaded it already.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

Weights = Mapping[str, np.ndarray]
_EXTENSIONS = "com.microsoft"


class Runtime:
    """Takes inputs with axes crop, channel, y, x, whose sides may be of any length."""

    def __init__(self, weights: Weights, kind: network.Kind, inputs: int) -> None:
        """`weights` are a `Model`'s. It looks at the first `inputs` of `network.INPUTS`."""
        self._weights, self._kind, self._inputs, self._lock = weights, kind, inputs, Lock()
        self._sessions: dict[tuple[bool, int, int], onnxruntime.InferenceSession] = {}

    def blocks(self, inputs: np.ndarray) -> np.ndarray:
        """See `network.BLOCK`."""
        height, width = (-(-side // network.BLOCK) for side in inputs.shape[2:])
        return self._run(inputs, decoded=False)[..., :height, :width]

    def pixels(self, inputs: np.ndarray) -> np.ndarray:
        """See `network.OUTPUTS`."""
        return self._run(inputs, decoded=True)[..., : inputs.shape[2], : inputs.shape[3]]

    def _run(self, inputs: np.ndarray, decoded: bool) -> np.ndarray:
        pads = [(0, -side % network.STRIDE) for side in inputs.shape[2:]]
        inputs = inputs[:, : self._inputs]
        if np.any(pads):
            inputs = np.pad(inputs, [(0, 0), (0, 0), *pads], "symmetric")
        return self._answer(inputs, decoded)

    def _answer(self, inputs: np.ndarray, decoded: bool) -> np.ndarray:
        # A forked child inherits a session but not its threads.
        key = (decoded, thread_count(), os.getpid())
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = _session(self._weights, self._kind, self._inputs, decoded)
        return np.asarray(self._sessions[key].run(None, {"inputs": inputs})[0])


def _session(
    weights: Weights, kind: network.Kind, inputs: int, decoded: bool
) -> onnxruntime.InferenceSession:
    ops = _Graph(weights)
    blocks, features = network.encode(ops, kind, "inputs")
    output = network.decode(ops, kind, features) if decoded else blocks
    return ops.session(["crops", inputs, "height", "width"], output, _overflows())


@cache
def _overflows() -> bool:
    """Whether sums of 8-bit products do here. Without VNNI they do, and a slower way is taken."""
    ones = np.ones((32, 32), np.float32)
    largest = {"a.weight": ones.astype(np.int8) * 127, "a.weight.scale": ones[0], "a.bias": ones[0]}
    ops = _Graph(largest)
    session = ops.session([32, 32], ops.linear("inputs", "a", 32), unsigned=False)
    return not np.allclose(session.run(None, {"inputs": ones})[0], 32 * 127 + 1)


class _Graph:
    """The network as `Operations` on the names of ONNX values."""

    def __init__(self, weights: Weights) -> None:
        self.nodes: list[Any] = []
        self.constants = [numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "twice")]
        for name, stored in weights.items():
            # A linear layer's matrix goes in with the inputs along its rows.
            values = stored.T if stored.dtype == np.int8 else stored.astype(np.float32)
            self.constants.append(
                numpy_helper.from_array(values.ravel() if name.endswith(".scale") else values, name)
            )

    def session(
        self, shape: list[str | int], output: str, unsigned: bool
    ) -> onnxruntime.InferenceSession:
        graph = helper.make_graph(
            self.nodes,
            "cells",
            [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_EXTENSIONS, 1)]
        proto = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = thread_count(), 3
        options.enable_mem_pattern = False  # it would keep a plan for each size of tile
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
        return onnxruntime.InferenceSession(
            proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def conv(
        self, x: str, name: str, width: int, side: int, stride: int = 1, groups: int = 1
    ) -> str:
        layout = {"pads": [(side - stride) // 2] * 4, "strides": [stride] * 2, "group": groups}
        return self._node("Conv", x, f"{name}.weight", f"{name}.bias", **layout)

    def linear(self, x: str, name: str, width: int) -> str:
        """In 8 bits, which takes half the time."""
        weights = f"{name}.weight", f"{name}.weight.scale", "", f"{name}.bias"
        return self._node("DynamicQuantizeMatMul", x, *weights, domain=_EXTENSIONS)

    def norm(self, x: str, name: str) -> str:
        return self._node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-6)

    def scale(self, x: str, name: str) -> str:
        return self._node("Mul", x, name)

    def transpose(self, x: str, axes: tuple[int, ...]) -> str:
        return self._node("Transpose", x, perm=axes)

    def gelu(self, x: str) -> str:
        return self._node("Gelu", x)

    def relu(self, x: str) -> str:
        return self._node("Relu", x)

    def add(self, x: str, y: str) -> str:
        return self._node("Add", x, y)

    def enlarge(self, x: str) -> str:
        exact = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self._node("Resize", x, "", "twice", **exact)

    def unfold(self, x: str) -> str:
        return self._node("DepthToSpace", x, blocksize=2, mode="CRD")
