"""Find the nuclei of a stained section with the cell model, to stand in for scribbles.

Only a fit asks the network. The tissue model learns from its answer as it would from strokes, so
it holds nothing of the network and is applied without it.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from demarcate.models.intensity import NUCLEI, Levels, Prompts, network_inputs
from demarcate.models.model import as_model
from demarcate.tissue.sample import Sample
from demarcate.tissue.source import Bands, Rectangle

_MARGIN = 24
_SURE = 1.0
"""The log odds from which a pixel is taken for a nucleus."""
_OVERLAP = 0.3
"""The share of the nuclei that must be among as many of the darkest pixels."""
_FEWEST = 20


def stained_nuclei(sample: Sample) -> np.ndarray | None:
    """Which places lie in nuclei, if those are dark and blue, on a white, pink or yellow ground."""
    if sample.patches[0].source.channels != 3 or len(sample) < 20 * _FEWEST:
        return None
    order = np.argsort((values := sample.gather()).sum(axis=0), kind="stable")
    dark, *_, bright = (values[:, part].mean(axis=1) for part in np.array_split(order, 20))
    if dark[2] <= 1.05 * dark[1] or bright[0] < 0.9 * bright.max():
        return None
    seen, odds = defaultdict(list), []
    for source, tile, _ in sample.patches:
        seen[source].append(_around(source, tile)[0])
    levels = {source: Levels.of(planes) for source, planes in seen.items()}
    for source, tile, offsets in sample.patches:
        pixels, inner = _around(source, tile)
        inputs = network_inputs(
            levels[source].scaled(pixels)[None], levels[source], Prompts(NUCLEI)
        )
        odds.append(as_model("fast").runtime.pixels(inputs[None])[0, 0][inner].ravel()[offsets])
    found = np.concatenate(odds) > _SURE
    count = int(found.sum())
    is_enough = _FEWEST <= count <= len(found) - _FEWEST
    return found if is_enough and found[order[:count]].mean() >= _OVERLAP else None


def _around(source: Bands, tile: Rectangle) -> tuple[np.ndarray, tuple[Any, ...]]:
    """With NaN where there is nothing to see, and the index of the tile itself."""
    window, inner = tile.widened(_MARGIN, source.shape)
    values, usable = source.read(window)
    return np.where(usable, values, np.float32("nan")), inner
