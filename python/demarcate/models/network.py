"""The U-Net, written once. ONNX Runtime runs it and PyTorch trains it, through `Operations`."""

from typing import Protocol, TypeVar

import numpy as np

T = TypeVar("T")

INPUTS = ("red", "green", "blue", "local contrast", "above", "below", "far above", "far below")
OUTPUTS = ("cell", "flow y", "flow x", "flow z")
"""For each pixel: the log odds of a cell, and the direction to that cell's centre."""

DIAMETER = 26.0
"""Images are resized so that their typical cell is this many pixels wide."""

SIZES = DIAMETER * 2.0 ** np.arange(-3, 3.5, 0.5)
"""The typical diameters that the network tells apart, in the pixels that it is shown."""

BLOCK = 8
"""For each square of this side, `encode` gives the log odds of a cell, those of that cell being
a nucleus, and a score for each of `SIZES`."""

SMALLEST_VIEW = 24
"""An image is not shrunk to fewer pixels a side than this, to look for large cells."""

STRIDE = 16
"""An input's sides are multiples of this."""

_WIDTHS = (32, 64, 96, 160)


class Operations(Protocol[T]):
    def conv(self, x: T, name: str, width: int, side: int, stride: int = 1) -> T:
        """A convolution to `width` channels, padded by `(side - stride) // 2` zeros."""

    def relu(self, x: T) -> T: ...

    def add(self, x: T, y: T) -> T: ...

    def enlarge(self, x: T) -> T:
        """Repeat each pixel twice along y and x."""

    def unfold(self, x: T) -> T:
        """Turn each four channels into one of twice the height and width."""


def encode(ops: Operations[T], x: T) -> tuple[T, list[T]]:
    """What each block of pixels holds, and the features that `decode` goes on from."""
    levels = []
    for level, width in enumerate(_WIDTHS):
        x = ops.relu(ops.conv(x, f"down{level}", width, 2 if level else 4, stride=2))
        x = _residual(ops, x, f"encode{level}", width)
        levels.append(x)
    x = _rise(ops, _residual(ops, x, "context", _WIDTHS[3]), levels[2], 2)
    return ops.conv(x, "blocks", 2 + len(SIZES), 1), [*levels[:2], x]


def decode(ops: Operations[T], features: list[T]) -> T:
    """The `OUTPUTS` of each pixel."""
    x = _rise(ops, _rise(ops, features[2], features[1], 1), features[0], 0)
    return ops.unfold(ops.conv(x, "pixels", 4 * len(OUTPUTS), 3))


def _residual(ops: Operations[T], x: T, name: str, width: int) -> T:
    change = ops.conv(ops.relu(ops.conv(x, f"{name}a", width, 3)), f"{name}b", width, 3)
    return ops.relu(ops.add(x, change))


def _rise(ops: Operations[T], x: T, skip: T, level: int) -> T:
    width = _WIDTHS[level]
    x = ops.relu(ops.add(skip, ops.enlarge(ops.conv(x, f"up{level}", width, 1))))
    return _residual(ops, x, f"decode{level}", width)


class _Shapes:
    """Follows the number of channels through the network."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}

    def conv(self, x: int, name: str, width: int, side: int, stride: int = 1) -> int:
        self.shapes |= {f"{name}.weight": (width, x, side, side), f"{name}.bias": (width,)}
        return width

    def relu(self, x: int) -> int:
        return x

    def add(self, x: int, y: int) -> int:
        return x

    enlarge = unfold = relu


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """The name and shape of every array of weights."""
    ops = _Shapes()
    decode(ops, encode(ops, len(INPUTS))[1])
    return ops.shapes
