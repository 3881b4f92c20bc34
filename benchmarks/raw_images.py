"""`demarcate.segment` on the validation folders: `python -m benchmarks.raw_images`."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import demarcate
from benchmarks import peers
from benchmarks.data import SHARED, cell_images, score
from demarcate.evaluation.matching import Overlaps
from demarcate.models.confidence import logistic
from demarcate.models.model import Model, as_model
from demarcate.results import ObjectsResult
from demarcate.teaching.example import typical_diameter
from training.cells import calibration
from training.cells.datasets import DATASETS, pairs

CELLS = SHARED / "data" / "cells"
SETS = [name for name in DATASETS if name != "baby_yeast"]


def accuracy(model: Model, names: Sequence[str], true_size: bool) -> None:
    print(
        "set | objects | F1 | F1 at IoU 0.8 | quality | AUC of confidence | F1 with the true size"
    )
    planes = []
    for name in names:
        spacing = DATASETS[name].spacing
        images, truths = zip(*pairs(CELLS, name, "validation"), strict=True)
        results = [demarcate.segment(image, model=model, spacing=spacing) for image in images]
        figures = score(truths, [objects.labels for objects in results])
        row = [figures["f1_50"], figures["f1_80"], np.mean([r.quality or 0 for r in results])]
        row.append(_ranking(truths, results))
        if true_size and not spacing:
            sized = (
                demarcate.segment(image, model=model, diameter=typical_diameter([truth])).labels
                for image, truth in zip(images, truths, strict=True)
            )
            row.append(score(truths, sized)["f1_50"])
        print(name, figures["objects"], *(f"{value:.3f}" for value in row), sep=" | ", flush=True)
        planes += [figures["f1_50"]] * (spacing is None)
    if planes:
        print(f"Mean F1 of the {len(planes)} 2-D sets: {np.mean(planes):.3f}")


def _ranking(truths: Sequence[np.ndarray], results: Sequence[ObjectsResult]) -> float:
    """The chance that a right object is surer than a wrong one."""
    both = zip(truths, results, strict=True)
    right = np.concatenate([Overlaps.of(truth, r.labels).matched()[1] for truth, r in both])
    sure = np.concatenate([objects.confidence for objects in results])
    return float(roc_auc_score(right, sure)) if 0 < right.sum() < len(right) else np.nan


def quality(model: Model, names: Sequence[str]) -> None:
    """Score each set's validation images by a fit to the other sets' training images."""
    planes = [name for name in SETS if not DATASETS[name].spacing]
    fitted, expected, found = list(calibration.image_rows(model, CELLS, planes)), [], []
    for name in names:
        weights = calibration.regression([row for row in fitted if row.dataset != name])
        for row in calibration.image_rows(model, CELLS, [name], "validation"):
            expected.append(float(logistic(weights, row.features)))
            found.append(row.outcomes[0])
    good, poor = np.greater(found, 0.75), np.less(found, 0.5)
    auc = roc_auc_score(good[good | poor], np.compress(good | poor, expected))
    error = np.abs(np.subtract(expected, found)).mean()
    print(f"{poor.sum()} poor and {good.sum()} good images: AUC {auc:.3f}; mean error {error:.3f}")


def speed(model: Model) -> None:
    images = cell_images("bbbc039", "validation", "images")
    masks = [labels > 0 for labels in cell_images("bbbc039", "validation")]
    ours, theirs = [], []
    for _ in range(4):
        start = time.perf_counter()
        for image in images:
            demarcate.segment(image, model=model)
        ours.append(time.perf_counter() - start)
        theirs.append(peers.watershed_seconds(masks))
    each = 1000 * min(ours) / len(images)
    print(f"{each:.0f} ms an image, {min(ours) / min(theirs):.1f} times the Watershed on its mask")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "what", nargs="?", choices=("accuracy", "quality", "speed"), default="accuracy"
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--true-size", action="store_true", help="also give the true diameter")
    given = parser.parse_args()
    model = as_model(given.model)
    if given.what == "accuracy":
        accuracy(model, given.sets, given.true_size)
    elif given.what == "quality":
        quality(model, given.sets)
    else:
        speed(model)


if __name__ == "__main__":
    main()
