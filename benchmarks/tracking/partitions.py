"""Winter's second experiment, on simulated movies: `python -m benchmarks.tracking.partitions`.

Every clump is divided into its true number of cells by each method, frame by frame. The parts are
linked, and paired with the true cells by overlap. A true link that is not found is an error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks.peers import components
from benchmarks.tracking.scenes import SCENES
from benchmarks.tracking.scoring import link_errors, linked
from benchmarks.winter.rivals import METHODS
from training.tracking.movies import simulate

Method = Callable[[np.ndarray, int, tuple[float, ...]], np.ndarray]
KINDS = ("ellipses", "ellipses, fast", "nuclei")
ANY_OVERLAP = 0.01


def divided(truth: np.ndarray, method: Method, spacing: tuple[float, ...]) -> np.ndarray:
    """The clumps of one frame, each divided into as many parts as it holds cells."""
    truth = np.pad(truth, 1)
    clumps = components(truth > 0)
    labels, used = np.zeros(truth.shape, np.int32), 0
    for number, tight in enumerate(ndimage.find_objects(clumps), 1):
        box = tuple(slice(side.start - 1, side.stop + 1) for side in tight)
        inside = clumps[box] == number
        count = len(np.unique(truth[box][inside]))
        labels[box][inside] = used + (method(inside, count, spacing)[inside] if count > 1 else 1)
        used += count
    return labels[(slice(1, -1),) * truth.ndim]


def main() -> None:
    errors: dict[str, dict[str, int]] = {}
    for seed, kind in enumerate(KINDS):
        truth = simulate(replace(SCENES[kind], shape=(320, 320), frames=20), seed)
        best = link_errors(truth, linked(truth.labels, truth.spacing), ANY_OVERLAP)
        errors[kind] = {"Links": best.true, "True outlines": best.missed}
        for name, method in METHODS.items():
            frames = (divided(labels, method, truth.spacing) for labels in truth.labels)
            errors[kind][name] = link_errors(
                truth, linked(frames, truth.spacing), ANY_OVERLAP
            ).missed
    table = pd.DataFrame(errors)
    table["all"] = table.sum(axis=1)
    table["%"] = (100 * table["all"] / table["all"]["Links"]).round(1)
    print(table.to_string())


if __name__ == "__main__":
    main()
