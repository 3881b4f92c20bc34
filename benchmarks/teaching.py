"""What teaching gains on other laboratories' images: `python -m benchmarks.teaching [SET ...]`."""

import argparse
import time

import numpy as np
from scipy import ndimage

import demarcate
from benchmarks.data import DATA, score
from training.cells.datasets import labelled_in

_SETS = ("goat_organoids", "cpm15", "swebcg_epcam")


def _middle(labels: np.ndarray, cells: int) -> np.ndarray:
    """A square in the middle that reaches this many cells."""
    distance = np.abs(np.indices(labels.shape).T - np.divide(labels.shape, 2)).max(axis=2).T
    nearest = np.sort(ndimage.minimum(distance, labels, np.unique(labels[labels > 0])))
    return np.asarray(distance < (nearest[cells] if cells < len(nearest) else np.inf))


def gain(name: str, cells: int, seed: int = 0) -> str:
    """The cells are shared among every other image, and the rest of the images are scored."""
    examples = list(labelled_in(DATA / "unseen" / name))
    images, labels = zip(*examples[::2], strict=True)
    began = time.perf_counter()
    model = demarcate.train(
        images, labels, [_middle(each, cells // len(labels)) for each in labels], seed=seed
    )
    seconds = time.perf_counter() - began
    others, truths = zip(*examples[1::2], strict=True)
    before, after = (
        score(truths, (demarcate.segment(image, model=each).labels for image in others))["f1_50"]
        for each in (None, model)
    )
    return f"{name}: F1 from {before:.3f} to {after:.3f}, in {seconds:.0f} s. {model.report}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=_SETS)
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.sets:
        print(gain(name, given.cells, given.seed), flush=True)
