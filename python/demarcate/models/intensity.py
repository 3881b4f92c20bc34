"""From stored values to the network's inputs, whatever their gain, offset and type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.models.network import BLOCK, DIAMETER, INPUTS, PICTURE

_SURROUNDINGS = 2 * round(DIAMETER) + 1
_MOST_BLOCKS = 1024
_PEAK = 0.998


@dataclass(frozen=True)
class Levels:
    """Where an image's values lie. Blocks of one value, such as padding, are left out."""

    centre: tuple[float, ...]
    """Each channel's median."""
    peak: float
    """The distance from the centre that all but the brightest specks stay within; 0 if flat."""
    bulk: float
    """The distance that most pixels stay within, which bright debris does not move."""
    units: tuple[float, ...]
    """What each channel's distances are measured in."""

    @classmethod
    def of(cls, planes: Sequence[np.ndarray], colours: bool = True) -> "Levels":
        """Measure planes with axes channel, y, x. Colours keep their balance; channels do not."""
        blocks = np.concatenate([_varied_blocks(plane) for plane in planes], axis=1)
        values = blocks[:, :: blocks.shape[1] // _MOST_BLOCKS + 1].reshape(len(blocks), -1)
        values = values[:, np.isfinite(values).all(axis=0)].astype(float)
        if not values.size:
            return cls((0.0,) * len(values), 0.0, 0.0, (1.0,) * len(values))
        centre = np.sort(values)[:, values.shape[1] // 2]
        away, units = np.abs(values - centre[:, None]), np.ones(len(values))
        if not colours:
            units = np.quantile(away, _PEAK, axis=1)
            units[units == 0] = 1
        distances = np.sort((away / units[:, None]).max(axis=0))
        peak = distances[int(_PEAK * len(distances))] or distances[-1]
        bulk = max(distances[int(0.75 * len(distances))], peak / 500)
        return cls(tuple(centre.tolist()), float(peak), float(bulk), tuple(units.tolist()))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """As float32, with the centre at 0 and the peak at 1. Channels are on axis -3.

        NaN and infinity become the centre.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            exact = np.result_type(values, np.float32)
            centre = np.array(self.centre, exact)[:, None, None]
            peak = np.multiply(self.units, self.peak or 1).astype(exact)[:, None, None]
            scaled = ((values - centre) / peak).astype(np.float32, copy=False)
        return scaled if values.dtype.kind != "f" else np.where(np.isfinite(scaled), scaled, 0)


def _varied_blocks(plane: np.ndarray) -> np.ndarray:
    """The blocks that hold more than one value, with axes channel, block, pixel."""
    channels, height, width = plane.shape
    high, wide = min(BLOCK, height), min(BLOCK, width)
    whole = plane[:, : height - height % high, : width - width % wide]
    blocks = whole.reshape(channels, height // high, high, width // wide, wide).swapaxes(2, 3)
    blocks = blocks.reshape(channels, -1, high * wide)
    return blocks[:, (blocks != blocks[..., :1]).any(axis=(0, 2))]


NUCLEI, CELLS = 1, -1
_CLICK = np.argwhere(np.hypot(*np.ogrid[-2:3, -2:3]) <= 2.5) - 2


class Prompts(NamedTuple):
    """What the network is asked, in the pixels that it is shown."""

    find: int = 0
    """`NUCLEI` or `CELLS`; 0 leaves that to the picture."""
    clicks: np.ndarray | None = None
    """Rows of y, x, and 1 for a cell or -1 for background."""
    mask: np.ndarray | None = None
    """From 0 to 1: the pixels to divide into cells."""


def network_inputs(planes: np.ndarray, levels: Levels, prompts: Prompts) -> np.ndarray:
    """The `INPUTS` for scaled and resized planes, with axes plane, channel, y, x.

    The planes are those that `with_neighbours` gives.
    """
    inputs = np.zeros((len(INPUTS), *planes.shape[2:]), np.float32)
    channels = planes.shape[1]
    inputs[: 3 if channels == 1 else channels] = np.arcsinh(2 * planes[0])
    grey = np.arcsinh(planes.mean(axis=1) * np.float32(levels.peak / (levels.bulk or 1)))
    detail = grey[0] - ndimage.uniform_filter(grey[0], _SURROUNDINGS)
    spread = np.sqrt(ndimage.uniform_filter(detail * detail, _SURROUNDINGS) + 0.02)
    inputs[3] = detail / spread
    inputs[4 : 3 + len(grey)] = (grey[1:] - grey[0]) / spread
    find, clicks, mask = inputs[len(PICTURE) :]
    find[:] = prompts.find
    for *point, value in () if prompts.clicks is None else prompts.clicks.tolist():
        clicks[*np.clip(np.add(point, _CLICK), 0, np.subtract(clicks.shape, 1)).T] = value
    if prompts.mask is not None:
        mask[:] = 2 * prompts.mask - 1
    return inputs


def with_neighbours(planes: np.ndarray, z: int, depth: float) -> np.ndarray:
    """Plane `z` and, in a stack, the means of two slabs on each side, the nearer ones first.

    Each slab is a sixth of a cell thick, and a cell is `depth` planes deep.
    """
    if len(planes) == 1:
        return planes
    thickness = max(round(depth / 6), 1)
    near = np.arange(1, thickness + 1)
    slabs = (-near, near, -near - thickness, near + thickness)
    means = [planes.take(z + slab, axis=0, mode="clip").mean(axis=0) for slab in slabs]
    return np.stack([planes[z], *means])
