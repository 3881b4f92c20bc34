"""The tissue on a stained slide, as against the glass around it."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from demarcate.core.grid import box_over, boxes_in
from demarcate.measuring.scene import Baseline, Context
from demarcate.measuring.stains import white_at

_OVERVIEW_PIXELS, _TILE = 2**22, 2**12
_STAINED = 0.95
"""Tissue lets less than this share of some colour through."""
_NARROWEST, _WIDEST_GAP = 3, 10
"""In widths of a nucleus: a piece of tissue is somewhere this wide, and bare glass wider."""
_SPARSE, _PACKED = 0.2, 0.75
"""Glass has under this share of the tissue's objects per area. What they cover by more than the
second share is a clump of cells, as in a smear, and no tissue."""


class Section(NamedTuple):
    area: float
    holds: np.ndarray
    """For each object, whether its centre lies on the tissue."""


def find_section(context: Context, baseline: Baseline, table: pd.DataFrame) -> Section | None:
    """None if the plane is no slide, or shows no tissue apart from its objects."""
    if baseline.stains is None or len(context.shape) != 2 or table.empty:
        return None
    nucleus = math.sqrt(table["pixels"].median())
    step = math.ceil(max(nucleus / 6, math.sqrt(math.prod(context.shape) / _OVERVIEW_PIXELS)))
    rgb = _overview(context, step)
    y, x = np.ogrid[: context.shape[0] : step, : context.shape[1] : step]
    scanned = rgb.any(axis=0)
    white = white_at(baseline.glass, baseline.stains.white, y, x)
    stained = ndimage.median_filter((rgb < _STAINED * white).any(axis=0), 3)
    tissue = _wide_parts(stained & scanned, _NARROWEST * nucleus / step)
    tissue = scanned & ~_wide_parts(~tissue, _WIDEST_GAP * nucleus / step, edge=True)
    centres = table[["y", "x"]].to_numpy(float) / context.spacing / step
    holds = ndimage.map_coordinates(tissue, centres.T, order=0, mode="nearest")
    share, plane = tissue.mean(), context.size
    sparse = np.sum(~holds) * share <= _SPARSE * holds.sum() * (1 - share)
    has_stroma = table["area"][holds].sum() < _PACKED * share * plane
    return Section(float(share * plane), holds) if sparse and has_stroma else None


def _overview(context: Context, step: int) -> np.ndarray:
    """Every `step`-th pixel of every `step`-th row."""
    assert context.read is not None
    side = step * max(_TILE // step, 1)
    boxes = boxes_in(box_over(context.shape), (1, side, side))
    tiles = (context.read(box)[:, ::step, ::step].copy() for box in boxes)
    down, across = (range(0, n, side) for n in context.shape)
    return np.block([[next(tiles) for _ in across] for _ in down])


def _wide_parts(mask: np.ndarray, width: float, edge: bool = False) -> np.ndarray:
    """The connected parts that hold a disc of this width, or with `edge` reach the image's."""
    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[parts[ndimage.distance_transform_edt(mask) > max(width / 2, 1)]] = True
    if edge:
        kept[parts[[0, -1]]] = kept[parts[:, [0, -1]]] = True
    return kept[parts] & mask
