"""Scribble on one image, and score the model on others of its set.

python -m benchmarks.tissue.study [model] [forest] [absent] [sections] [stroke] [redraw] [DRAW]

A DRAW other than 0 gives other strokes and pairs. The method was designed on the strokes of 0 to 2.
"""

import sys
import time
import timeit
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import binary_dilation
from sklearn.metrics import roc_auc_score

from benchmarks.data import DATA
from benchmarks.tissue.accuracy import print_header, print_row
from benchmarks.tissue.rivals import forest_features, taught_forest
from benchmarks.tissue.speed import mosaic
from demarcate import classify
from demarcate.tissue.adapting import POOR_QUALITY, taught
from demarcate.tissue.model import TissueModel
from training.tissue.images import (
    NUCLEI,
    OTHER_NUCLEI,
    SETS,
    LabelledTissue,
    bands_of,
    labelled_set,
    study,
)
from training.tissue.scoring import dice
from training.tissue.strokes import simulate_strokes

STUDIES = (*SETS, NUCLEI)
_OTHERS = 3
_DRAW = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
_FOREST_STEP = 11
"""The forest is scored on every so many pixels."""
_TWO_SOURCES = ("blood-smear", "islets")
"""The first two letters of their images' names tell the source."""

score = partial(dice, rename=False)


def scribbled(name: str) -> Iterator[tuple[LabelledTissue, np.ndarray, list[LabelledTissue]]]:
    for number, (own, others) in enumerate(study(DATA, name, _OTHERS, _DRAW)):
        yield own, simulate_strokes(own.truth, 1000 * _DRAW + number), others


@cache
def models(name: str) -> list[tuple[LabelledTissue, TissueModel, list[LabelledTissue]]]:
    return [(e, classify(e.image, scribbles=s).model, others) for e, s, others in scribbled(name)]


def unadapted(model: TissueModel) -> TissueModel:
    """As version 2 of the format applies it: for the exposure alone."""
    return model.model_copy(update={"lessons": None})


def applied(name: str, adapt: bool = True) -> pd.DataFrame:
    """The Dice and the quality of each pair."""
    rows = []
    for own, model, others in models(name):
        for other in others:
            result = classify(other.image, model=model if adapt else unadapted(model))
            near = name not in _TWO_SOURCES or own.name[:2] == other.name[:2]
            rows.append((name, score(other.truth, result.labels), result.quality, near))
    return pd.DataFrame(rows, columns=["set", "dice", "quality", "near"])


def _print(title: str, rows: Any) -> None:
    table = pd.DataFrame(rows).iloc[:, :2].set_axis(["set", "value"], axis=1)
    print_row(title, table.groupby("set", sort=False)["value"].mean().tolist())


def model() -> None:
    own = [
        (name, score(e.truth, classify(e.image, model=fitted).labels))
        for name in STUDIES
        for e, fitted, _ in models(name)
    ]
    _print("The scribbled image", own)
    for title, adapt in (("Others, not adapted", False), ("Others", True)):
        _print(title, pairs := pd.concat(applied(name, adapt) for name in STUDIES))
        _print(f"{title}, of the same source", pairs[pairs["near"]])
    bad, good = pairs["quality"][pairs["dice"] < 0.6], pairs["quality"][pairs["dice"] > 0.8]
    area = roc_auc_score([0] * len(bad) + [1] * len(good), [*bad, *good])
    print(
        f"Of {len(pairs)} pairs, quality has an AUC of {area:.3f}. It flags "
        f"{(bad < POOR_QUALITY).sum()} of {len(bad)} with Dice under 0.6, and "
        f"{(good < POOR_QUALITY).sum()} of {len(good)} with Dice over 0.8."
    )


def forest() -> None:
    """Trees do not mind a common scale, so each image's features are worked out once."""
    rows: dict[bool, list[tuple[str, float]]] = {True: [], False: []}
    for name in STUDIES:
        kept: dict[bytes, np.ndarray] = {}
        for own, strokes, others in scribbled(name):
            like = own.image if name == "hyperspectral" else np.array([255])
            trees = taught_forest(forest_features(own.image, like), strokes)
            for each in (own, *others):
                if (key := each.image.tobytes()) not in kept or name == "hyperspectral":
                    kept[key] = forest_features(each.image, like)[::_FOREST_STEP].copy()
                truth = each.truth.ravel()[::_FOREST_STEP]
                rows[each is own].append((name, score(truth, trees.predict(kept[key]))))
    _print("Random forest, the scribbled image", rows[True])
    _print("Random forest, others", rows[False])


def invented(name: str, adapt: bool = True) -> float:
    """The share of the next image that is given a class which was masked out of it."""
    shares = []
    for number, (_, fitted, (other, *_)) in enumerate(models(name)):
        gone = fitted.classes[number % len(fitted.classes)].id
        mask = ~binary_dilation(other.truth == gone, iterations=3) & (other.truth > 0)
        if mask.sum() > 500:
            used = fitted if adapt else unadapted(fitted)
            labels = classify(other.image, model=used, mask=mask).labels
            shares.append(np.mean(labels[mask] == gone))
    return float(np.mean(shares))


def absent() -> None:
    print_row("An absent class's share, not adapted", [invented(name, False) for name in STUDIES])
    print_row("An absent class's share", [invented(name) for name in STUDIES])


def sections() -> None:
    """The H&E of other laboratories."""
    for name, adapt in product(OTHER_NUCLEI, (False, True)):
        print(
            f"{name}, {'adapted' if adapt else 'not adapted'}: Dice on others "
            f"{applied(name, adapt)['dice'].mean():.3f}, absent share {invented(name, adapt):.3f}"
        )


def stroke() -> None:
    """Three more strokes, on the class of which another image loses most."""
    rows: dict[str, list[tuple[str, float]]] = {}
    for name in STUDIES:
        for own, fitted, others in models(name)[::2]:
            _, image, truth = others[len(others) // 2]
            labels = classify(image, model=fitted).labels
            worst = min(np.unique(truth[truth > 0]), key=lambda n: np.mean(labels[truth == n] == n))
            strokes = simulate_strokes(truth * (truth == worst), seed=0)
            new = taught(fitted, bands_of(image, strokes))
            for title, value in {
                "Another image, before": score(truth, labels),
                "after strokes on one class": score(truth, classify(image, model=new).labels),
                "The first, before": score(own.truth, classify(own.image, model=fitted).labels),
                "after": score(own.truth, classify(own.image, model=new).labels),
            }.items():
                rows.setdefault(title, []).append((name, value))
    for title, values in rows.items():
        _print(title, values)


def redraw() -> None:
    image, scribbles = mosaic((1000, 1000)), np.zeros((1000, 1000), np.uint8)
    for number, tile in enumerate(labelled_set(DATA, SETS[0])[:2]):
        scribbles[:256, 256 * number : 256 * number + 256] = simulate_strokes(tile.truth, 0)
    work = partial(classify, image, scribbles=scribbles)
    for clock, what in ((time.perf_counter, "seconds"), (time.process_time, "seconds of one core")):
        seconds = timeit.repeat(work, timer=clock, number=1, repeat=6)[1:]
        print(f"A megapixel is classified from scribbles in {np.median(seconds):.2f} {what}.")


if __name__ == "__main__":
    print_header(STUDIES)
    for part in (model, forest, absent, sections, stroke, redraw):
        if part.__name__ in sys.argv[1:] or all(map(str.isdigit, sys.argv[1:])):
            part()
