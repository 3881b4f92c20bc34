"""Find the nuclei of a stained section with the cell model, to stand in for scribbles.

A tissue model learns from the network's answer as it would from strokes. It holds nothing of the
network, and so goes with any weights.
"""

import numpy as np

from demarcate.models.intensity import NUCLEI, Levels, Prompts, network_inputs
from demarcate.models.model import as_model
from demarcate.tissue.planes import Blur
from demarcate.tissue.sample import Sample

_MARGIN = 24
_SURE = 1.0
"""The log odds from which a pixel is taken for a nucleus."""
_OVERLAP = 0.3
"""The share of the nuclei that must be among as many of the darkest pixels."""
_FEWEST = 20
_AROUND, _PICKED = 10.0, 0.2
"""Strokes on nuclei have this much more of them than lie around. Those on a dense tissue do not."""


def _is_stained(values: np.ndarray) -> bool:
    """Whether the darkest parts are blue, on a white, pink or yellow ground."""
    if len(values) != 3 or values.shape[1] < 20 * _FEWEST:
        return False
    order = np.argsort(values.sum(axis=0), kind="stable")
    dark, *_, bright = (values[:, part].mean(axis=1) for part in np.array_split(order, 20))
    return bool(dark[2] > 1.05 * dark[1] and bright[0] >= 0.9 * bright.max())


def nucleus_odds(places: Sample, values: np.ndarray) -> np.ndarray:
    """Two rows: the log odds of a nucleus at each place, and the nuclei's share around it.

    `values` are a sample of the whole picture. What is not to be looked at is shown as glass.
    """
    levels, runtime = Levels.of([values[:, None]]), as_model("fast").runtime

    def answers(pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
        scaled = levels.scaled(np.where(usable, pixels, values.max()))
        odds = runtime.pixels(network_inputs(scaled[None], levels, Prompts(NUCLEI))[None])[0, :1]
        return np.vstack([odds, Blur(_AROUND, usable)(odds > 0)])

    return places.gather(answers, _MARGIN)


def stained_nuclei(sample: Sample) -> np.ndarray | None:
    """Which places lie in nuclei, if the picture is a stained section and those are dark."""
    if not _is_stained(values := sample.gather()):
        return None
    found = nucleus_odds(sample, values)[0] > _SURE
    darkest = np.argsort(values.sum(axis=0), kind="stable")[: found.sum()]
    is_enough = _FEWEST <= len(darkest) <= len(found) - _FEWEST
    return found if is_enough and found[darkest].mean() >= _OVERLAP else None


def class_of_nuclei(marked: Sample, members: np.ndarray, values: np.ndarray) -> int | None:
    """The one class, if any, whose strokes lie in the nuclei of a stained section."""
    if not (members.any() and _is_stained(values)):
        return None
    odds, density = nucleus_odds(marked, values)
    inside, around = (np.bincount(members, x) / np.bincount(members) for x in (odds > 0, density))
    *_, second, best = np.argsort(inside).tolist()
    is_picked = inside[best] > max(0.5, around[best] + _PICKED)
    return best if is_picked and inside[second] < _OVERLAP else None
