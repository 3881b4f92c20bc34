"""A small U-Net that says of each pixel whether it belongs to a cell.

`python -m benchmarks.train_foreground` rebuilds its weights, `network.json`.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from demarcate.parallel import vector_kernel

T = TypeVar("T")

DIAMETER = 24.0
"""The width of a cell, in pixels, that binning aims for. The network copes with 6 to 44."""

STRIDE = 8
"""The network's coarsest level has pixels of this size."""

WEIGHTS = Path(__file__).with_name("network.json")
VERSION = 2
_STRETCH = 2048
"""Pixels that are convolved in one go, so that their sums stay in the fast caches."""


class Verdict(NamedTuple):
    """The network's outputs. All but the last are log odds."""

    cell: np.ndarray
    core: np.ndarray
    """The pixel lies deep within one cell."""
    genuine: np.ndarray
    """The pixel is in a cell, of any size, for which this is the right view."""
    suited: np.ndarray
    """The pixel is in a cell that this view and this binning show well."""
    size: np.ndarray
    """The log of the cells' diameter over `DIAMETER`."""


def wiring(
    inputs: T, layer: Callable[[str, T], T], halve: Callable[[T], T], add: Callable[[T, T], T]
) -> T:
    """The layers' order, which training shares. `add` enlarges its second argument twofold."""
    full = layer("down0", inputs)
    half = layer("down1b", layer("down1a", halve(full)))
    quarter = layer("down2b", layer("down2a", halve(half)))
    eighth = layer("down3b", layer("down3a", halve(quarter)))
    quarter = layer("up2", add(quarter, eighth))
    half = layer("up1b", layer("up1a", add(half, quarter)))
    return layer("out", layer("up0", add(full, half)))


def judge(inputs: np.ndarray) -> Verdict:
    """Run the network on the result of `filters.network_inputs`."""
    height, width = inputs.shape[1:]
    padded = np.pad(inputs, ((0, 0), (0, -height % STRIDE), (0, -width % STRIDE)), "reflect")
    framed = wiring(np.pad(padded, ((0, 0), (1, 1), (1, 1))), _layer, _halve, _add)
    return Verdict(*framed[:, 1 : height + 1, 1 : width + 1])


@cache
def _layers() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    stored = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    if stored["version"] != VERSION:
        raise RuntimeError(f"{WEIGHTS} is of version {stored['version']}, not {VERSION}.")
    layers = {}
    for name, layer in stored["layers"].items():
        scales = np.array(layer["scales"])[:, None, None]
        weights = np.reshape(layer["weights"], (*layer["shape"][:2], -1)) * scales
        layers[name] = weights.astype(np.float32), np.array(layer["biases"], np.float32)
    return layers


def _layer(name: str, framed: np.ndarray) -> np.ndarray:
    """Between layers, every channel has a frame of zeros one pixel wide."""
    weights, biases = _layers()[name]
    result = np.zeros((len(biases), *framed.shape[1:]), np.float32)
    source, target = framed.reshape(len(framed), -1), result.reshape(len(result), -1)
    if name == "out":
        _mix(source, weights, biases, target)
    else:
        _convolve(source, framed.shape[2], weights, biases, target)
        result[:, :, 0] = result[:, :, -1] = 0
    return result


def _halve(framed: np.ndarray) -> np.ndarray:
    rows = np.maximum(framed[:, 1:-1:2], framed[:, 2:-1:2])
    return np.pad(np.maximum(rows[..., 1:-1:2], rows[..., 2:-1:2]), ((0, 0), (1, 1), (1, 1)))


def _add(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    wide = coarse[:, 1:-1].repeat(2, axis=2)[..., 1:-1]
    fine[:, 1:-1:2] += wide
    fine[:, 2:-1:2] += wide
    return fine


@vector_kernel
def _mix(source: np.ndarray, weights: np.ndarray, biases: np.ndarray, target: np.ndarray) -> None:
    """A 1 x 1 convolution."""
    for start in range(0, source.shape[1], _STRETCH):
        for out in range(len(target)):
            total = target[out, start : start + _STRETCH]
            total[:] = biases[out]
            for channel in range(len(source)):
                values, weight = source[channel, start:], weights[out, channel, 0]
                for i in range(len(total)):
                    total[i] += weight * values[i]


@vector_kernel
def _convolve(
    source: np.ndarray, width: int, weights: np.ndarray, biases: np.ndarray, target: np.ndarray
) -> None:
    """A 3 x 3 convolution of flattened planes, then ReLU. It makes four channels at a time."""
    end = source.shape[1] - width - 1
    for start in range(width + 1, end, _STRETCH):
        stop = min(start + _STRETCH, end)
        for out in range(0, len(target), 4):
            p, q = target[out, start:stop], target[out + 1, start:stop]
            r, s = target[out + 2, start:stop], target[out + 3, start:stop]
            for channel in range(len(source)):
                a = source[channel, start - width - 1 :]
                b = source[channel, start - 1 :]
                c = source[channel, start + width - 1 :]
                t, u = _nine(weights[out, channel]), _nine(weights[out + 1, channel])
                v, w = _nine(weights[out + 2, channel]), _nine(weights[out + 3, channel])
                for i in range(len(p)):
                    x = a[i], a[i + 1], a[i + 2], b[i], b[i + 1], b[i + 2], c[i], c[i + 1], c[i + 2]
                    p[i], q[i] = _plus_dot(p[i], t, x), _plus_dot(q[i], u, x)
                    r[i], s[i] = _plus_dot(r[i], v, x), _plus_dot(s[i], w, x)
            for done in range(out, out + 4):
                sums, bias = target[done, start:stop], biases[done]
                for i in range(len(sums)):
                    sums[i] = max(sums[i] + bias, np.float32(0))


@vector_kernel
def _nine(w: np.ndarray) -> tuple[float, ...]:
    """A tuple stays in registers, where an array would be read again for every pixel."""
    return w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]


@vector_kernel
def _plus_dot(total: float, w: tuple[float, ...], x: tuple[float, ...]) -> float:
    total = total + w[0] * x[0] + w[1] * x[1] + w[2] * x[2]
    total = total + w[3] * x[3] + w[4] * x[4] + w[5] * x[5]
    return total + w[6] * x[6] + w[7] * x[7] + w[8] * x[8]
