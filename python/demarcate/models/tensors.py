"""The network in PyTorch, which trains it and runs it on a GPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from demarcate.core.errors import InputError
from demarcate.models import network
from demarcate.models.runtime import Runtime


class Tensors:
    """The network as `Operations` on tensors. Filters are kept as matrices, which Muon needs."""

    def __init__(self, weights: Mapping[str, np.ndarray], device: str) -> None:
        self.device = torch.device(device)
        self.parameters = {
            name: torch.tensor(
                np.moveaxis(values, 1, -1).reshape(len(values), -1) if values.ndim > 1 else values,
                device=self.device,
            )
            for name, values in weights.items()
        }

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]

    def filters(self, name: str, side: int) -> tuple[Tensor, Tensor]:
        matrix, bias = self._layer(name)
        return matrix.view(len(matrix), side, side, -1).permute(0, 3, 1, 2), bias

    def conv(
        self, x: Tensor, name: str, width: int, side: int, stride: int = 1, groups: int = 1
    ) -> Tensor:
        return functional.conv2d(
            x, *self.filters(name, side), stride, (side - stride) // 2, 1, groups
        )

    def linear(self, x: Tensor, name: str, width: int) -> Tensor:
        return functional.linear(x, *self._layer(name))

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._layer(name), 1e-6).to(x.dtype)

    def scale(self, x: Tensor, name: str) -> Tensor:
        return x * self.parameters[name].to(x.dtype)

    def transpose(self, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return x.permute(axes)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def enlarge(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2)

    def unfold(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(x, 2)


class TorchRuntime(Runtime):
    """Runs the network in float32 on one of PyTorch's devices."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], kind: network.Kind, inputs: int, device: str
    ) -> None:
        super().__init__(weights, kind, inputs)
        if not torch.get_device_module(device).is_available():
            raise InputError(f"PyTorch finds no '{device}' GPU here. Leave 'device' out.")
        self._tensors = Tensors(weights, device)

    def _answer(self, inputs: np.ndarray, decoded: bool) -> np.ndarray:
        ops = self._tensors
        with self._lock, torch.inference_mode():
            given = torch.as_tensor(inputs, device=ops.device)
            blocks, features = network.encode(ops, self._kind, given)
            output = network.decode(ops, self._kind, features) if decoded else blocks
            return output.contiguous().cpu().numpy()
