"""F1 after teaching a model that never saw a set: `python -m benchmarks.teaching START`."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

import demarcate
from benchmarks.data import OUTPUT, score
from benchmarks.raw_images import CELLS
from demarcate.models.model import Model
from training.cells.datasets import pairs

SETS = ("usiigaci", "yeast_ac295", "fly_sheets", "axons", "tnbc", "deepflash")
_FIELDS = 5


def taught(start: Model, name: str, cells: int) -> Model:
    """Squares in the middles of a few training images are outlined, with `cells` cells in all."""
    found = list(pairs(CELLS, name, "train"))
    order = np.random.default_rng(0).permutation(len(found))
    examples, left = [], cells
    for image, labels in (found[i] for i in order):
        wanted = min(left, max(cells // min(_FIELDS, len(found)), 12))
        distance = np.abs(np.indices(labels.shape).T - np.divide(labels.shape, 2)).max(axis=2).T
        nearest = np.sort(ndimage.minimum(distance, labels, np.unique(labels[labels > 0])))
        area = distance < (nearest[wanted] if wanted < len(nearest) else np.inf)
        examples.append((image, labels, area))
        left -= min(wanted, len(nearest))
        if not left:
            break
    images, outlines, areas = zip(*examples, strict=True)
    return demarcate.train(images, outlines, areas, model=start)


def validation_f1(model: Model, name: str) -> float:
    images, truths = zip(*pairs(CELLS, name, "validation"), strict=True)
    return score(truths, (demarcate.segment(i, model=model).labels for i in images))["f1_50"]


def measure(start: Model, names: Sequence[str], counts: Sequence[int]) -> None:
    axes = Figure(layout="constrained").subplots()
    print("set | shipped | start", *counts, "seconds", sep=" | ")
    for name in names:
        figures, seconds = [validation_f1(start, name)], []
        for cells in counts:
            began = time.perf_counter()
            model = taught(start, name, cells)
            seconds.append(time.perf_counter() - began)
            figures.append(validation_f1(model, name))
        row = (f"{value:.2f}" for value in (validation_f1(Model.load(), name), *figures))
        print(name, *row, f"{np.median(seconds):.0f}", sep=" | ", flush=True)
        axes.plot([0, *counts], figures, "o-", label=name)
    axes.set(xlabel="Cells taught", ylabel="F1 on the validation folder", ylim=(0, 1))
    axes.legend()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    axes.figure.savefig(OUTPUT / "teaching.png")  # type: ignore[union-attr]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=Path, help="a model that was trained without these sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--cells", nargs="+", type=int, default=(25, 50, 100, 200))
    given = parser.parse_args()
    measure(Model.load(given.start), given.sets, given.cells)


if __name__ == "__main__":
    main()
