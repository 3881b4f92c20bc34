"""The two networks, written once. ONNX Runtime runs them and PyTorch trains them."""

from typing import Any, Literal, Protocol, TypeVar

import numpy as np

T = TypeVar("T")

Kind = Literal["small", "large"]
"""A U-Net; or the first three stages of ConvNeXt-T (Liu et al. 2022) under a light decoder."""

PICTURE = ("red", "green", "blue", "local contrast", "above", "below", "far above", "far below")
INPUTS = (*PICTURE, "find", "clicks", "mask")
"""The last three are the prompts, which a model of version 1 lacks."""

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

_SMALL = (32, 64, 96, 160)
_STAGES = ((96, 3), (192, 3), (384, 9))
"""The width of each of ConvNeXt's stages, and its number of blocks."""
_DECODER = (32, 64, 128)


class Operations(Protocol[T]):
    def conv(self, x: T, name: str, width: int, side: int, stride: int = 1, groups: int = 1) -> T:
        """A convolution to `width` channels, padded by `(side - stride) // 2` zeros."""

    def linear(self, x: T, name: str, width: int) -> T:
        """Along the last axis, like `norm` and `scale`."""

    def norm(self, x: T, name: str) -> T: ...

    def scale(self, x: T, name: str) -> T: ...

    def transpose(self, x: T, axes: tuple[int, ...]) -> T: ...

    def relu(self, x: T) -> T: ...

    def gelu(self, x: T) -> T: ...

    def add(self, x: T, y: T) -> T: ...

    def enlarge(self, x: T) -> T:
        """Repeat each pixel twice along y and x."""

    def unfold(self, x: T) -> T:
        """Turn each four channels into one of twice the height and width."""


_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def is_pretrained(kind: Kind, name: str) -> bool:
    """Whether the weights of this name are ConvNeXt's."""
    return kind == "large" and not name.startswith("decoder.")


def encode(ops: Operations[T], kind: Kind, x: T) -> tuple[T, list[T]]:
    """What each block of pixels holds, and the features that `decode` goes on from."""
    levels = _small_levels(ops, x) if kind == "small" else _large_levels(ops, x)
    x = _rise(ops, kind, levels[3], levels[2], 2)
    return ops.conv(x, _head(kind, "blocks"), 2 + len(SIZES), 1), [*levels[:2], x]


def decode(ops: Operations[T], kind: Kind, features: list[T]) -> T:
    """The `OUTPUTS` of each pixel."""
    x = _rise(ops, kind, _rise(ops, kind, features[2], features[1], 1), features[0], 0)
    return ops.unfold(ops.conv(x, _head(kind, "pixels"), 4 * len(OUTPUTS), 3))


def _head(kind: Kind, name: str) -> str:
    return name if kind == "small" else f"decoder.{name}"


def _small_levels(ops: Operations[T], x: T) -> list[T]:
    levels = []
    for level, width in enumerate(_SMALL):
        x = ops.relu(ops.conv(x, f"down{level}", width, 2 if level else 4, stride=2))
        levels.append(x := ops.relu(_residual(ops, x, f"encode{level}", width)))
    return [*levels[:3], ops.relu(_residual(ops, x, "context", _SMALL[3]))]


def _large_levels(ops: Operations[T], x: T) -> list[T]:
    def norm(x: T, name: str) -> T:
        return ops.transpose(ops.norm(ops.transpose(x, _CHANNELS_LAST), name), _CHANNELS_FIRST)

    levels = [ops.relu(ops.conv(x, "decoder.fine", _DECODER[0], 4, stride=2))]
    for stage, (width, blocks) in enumerate(_STAGES):
        if stage:
            x = ops.conv(norm(x, f"down.{stage}.0"), f"down.{stage}.1", width, 2, stride=2)
        else:
            x = norm(ops.conv(x, "down.0.0", width, 4, stride=4), "down.0.1")
        for block in range(blocks):
            x = _convnext_block(ops, x, f"stages.{stage}.{block}", width)
        levels.append(norm(x, f"norms.{stage}"))
    return levels


def _convnext_block(ops: Operations[T], x: T, name: str, width: int) -> T:
    near = ops.conv(x, f"{name}.conv_dw", width, 7, groups=width)
    near = ops.norm(ops.transpose(near, _CHANNELS_LAST), f"{name}.norm")
    mixed = ops.linear(ops.gelu(ops.linear(near, f"{name}.fc1", 4 * width)), f"{name}.fc2", width)
    return ops.add(x, ops.transpose(ops.scale(mixed, f"{name}.gamma"), _CHANNELS_FIRST))


def _residual(ops: Operations[T], x: T, name: str, width: int) -> T:
    change = ops.conv(ops.relu(ops.conv(x, f"{name}a", width, 3)), f"{name}b", width, 3)
    return ops.add(x, change)


def _rise(ops: Operations[T], kind: Kind, x: T, skip: T, level: int) -> T:
    width = (_SMALL if kind == "small" else _DECODER)[level]
    if kind == "large":
        skip = ops.conv(skip, f"decoder.skip{level}", width, 1 if level else 3)
    x = ops.relu(ops.add(skip, ops.enlarge(ops.conv(x, _head(kind, f"up{level}"), width, 1))))
    x = _residual(ops, x, _head(kind, f"decode{level}"), width)
    return ops.relu(x) if kind == "small" else x


class _Shapes:
    """Follows the number of channels through a network."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}

    def conv(
        self, x: int, name: str, width: int, side: int, stride: int = 1, groups: int = 1
    ) -> int:
        return self._layer(name, width, x // groups, side, side)

    def linear(self, x: int, name: str, width: int) -> int:
        return self._layer(name, width, x)

    def norm(self, x: int, name: str) -> int:
        return self._layer(name, x)

    def scale(self, x: int, name: str) -> int:
        self.shapes[name] = (x,)
        return x

    def _layer(self, name: str, *shape: int) -> int:
        self.shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return shape[0]

    def _same(self, x: int, *others: Any) -> int:
        return x

    transpose = relu = gelu = add = enlarge = unfold = _same


def weight_shapes(kind: Kind, inputs: int) -> dict[str, tuple[int, ...]]:
    """The name and shape of every array of weights."""
    ops: Any = _Shapes()
    decode(ops, kind, encode(ops, kind, inputs)[1])
    return dict(ops.shapes)
