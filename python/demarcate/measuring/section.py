"""The tissue on a slide, as against the glass around it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import ndimage

from demarcate.core.grid import box_over, boxes_in
from demarcate.measuring.levels import level_of, sample_boxes
from demarcate.measuring.scene import Baseline, Context
from demarcate.measuring.stains import white_at

_OVERVIEW_PIXELS, _TILE = 2**22, 2**12
_STAINED = 0.95
"""Tissue lets less than this share of some colour through."""
_NARROWEST, _WIDEST_GAP = 3, 10
"""In widths of a nucleus: a piece of tissue is somewhere this wide, and bare glass wider."""
SPARSE, _PACKED = 0.2, 0.75
"""Glass has under this share of the tissue's objects per area. What they cover by more than the
second share is a clump of cells, as in a smear, and no tissue."""
_CROWD, _FEWEST = 25, 200
"""An object's reach holds a crowd of others. Fewer objects than these do not show a section."""
_STROMA, _GLOW = 0.1, 0.02
"""Unlike a colony, a section has this share far from all objects, and there this of their light."""


class Section(NamedTuple):
    area: float
    holds: np.ndarray
    """For each object, whether its centre lies on the tissue."""
    may_be_colony: bool = False


def find_section(
    context: Context, baseline: Baseline, table: pd.DataFrame, is_movie: bool
) -> Section | None:
    """None if the field shows no tissue apart from its objects."""
    if table.empty or (given := context.measures.density_of) == "frame":
        return None
    nucleus = math.sqrt(table["pixels"].median())
    centres = np.column_stack([table["y"], table["x"]]) / context.spacing[-2:]
    if baseline.stains is None or len(context.shape) != 2:
        fewest = _CROWD if given == "tissue" else math.inf if is_movie else _FEWEST
        return _patch(context, table, centres, nucleus) if len(table) > fewest else None
    step = _step(context.shape, nucleus / 6)
    rgb = _overview(context, step)
    y, x = np.ogrid[: context.shape[0] : step, : context.shape[1] : step]
    scanned = rgb.any(axis=0)
    white = white_at(baseline.glass, baseline.stains.white, y, x)
    stained = ndimage.median_filter((rgb < _STAINED * white).any(axis=0), 3)
    tissue = _wide_parts(stained & scanned, _NARROWEST * nucleus / step)
    tissue = scanned & ~_wide_parts(~tissue, _WIDEST_GAP * nucleus / step, edge=True)
    holds = ndimage.map_coordinates(tissue, centres.T / step, order=0, mode="nearest")
    share, plane = tissue.mean(), context.size
    sparse = np.sum(~holds) * share <= SPARSE * holds.sum() * (1 - share)
    has_stroma = table["area"][holds].sum() < _PACKED * share * plane
    return Section(float(share * plane), holds) if sparse and has_stroma else None


def _patch(
    context: Context, table: pd.DataFrame, centres: np.ndarray, nucleus: float
) -> Section | None:
    """Where the objects lie, as seen from above, if they leave a wide tenth of the field bare."""
    sample, shape = centres[:: len(centres) // _FEWEST + 1], context.shape[-2:]
    reach = np.median(scipy.spatial.KDTree(centres).query(sample, [_CROWD])[0])
    step = _step(shape, reach / 10)
    places, reach = tuple((centres // step).astype(int).T), max(reach / step, 2)
    counts = np.zeros([math.ceil(n / step) for n in shape])
    np.add.at(counts, places, 1)
    around = ndimage.uniform_filter(counts, side := round(2 * reach), mode="constant") * side**2
    away = ndimage.distance_transform_edt((counts == 0) | (around.round() < 2))
    if away.max() <= 2 * reach:
        return None
    tissue = ndimage.distance_transform_edt(away <= reach) > reach - 1
    stroma, lit = tissue & (away * step > 1.5 * nucleus), None
    if context.read and len(context.shape) == 2 and stroma.sum() > _STROMA * tissue.sum():
        rim = ndimage.distance_transform_edt(tissue) < 2 * reach
        lit = _glowing(context, table, step, stroma & rim, ~tissue & (away < reach))
    tissue = tissue if lit is None else ndimage.binary_propagation(tissue, mask=tissue | lit)
    tissue = ~_wide_parts(~tissue, 4 * reach, edge=True)
    share, is_open = tissue.mean(), lit is None and context.measures.density_of == "auto"
    return Section(float(share * context.size), tissue[places], is_open) if share < 0.9 else None


def _glowing(
    context: Context, table: pd.DataFrame, step: int, stroma: np.ndarray, beside: np.ndarray
) -> np.ndarray | None:
    """What glows in the objects' own channel, if the `stroma` outshines the glass `beside` it."""
    assert context.read is not None
    planes, means = _overview(context, step), table.filter(regex=r"^mean_c\d+$").median().to_numpy()
    between = np.median(planes[:, stroma], axis=1)
    own = np.argmax((means - between) / np.maximum(planes.std(axis=(1, 2)), 1e-9))
    darkest, glass = np.quantile(planes[own][beside], [0.1, 0.5])
    glow, height = between[own] - glass, means[own] - glass
    if not height > glow > max(_GLOW * height, glass - darkest):
        return None
    level = level_of([context.read(box)[own] for box in sample_boxes(context.shape)], context.shape)
    above = planes[own] - level.at(*step * np.indices(stroma.shape))
    return ndimage.median_filter(above, 3) > glow / 2


def _step(shape: Sequence[int], finest: float) -> int:
    return math.ceil(max(finest, math.sqrt(math.prod(shape) / _OVERVIEW_PIXELS)))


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
