"""The scorecard's tables. Each has its pooled figures in its last row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import demarcate
from benchmarks import peers
from benchmarks.data import DATA, score
from benchmarks.scorecard import drawn, real
from demarcate.geometry.overlaps import Overlaps, f1
from demarcate.models.confidence import logistic
from demarcate.models.model import as_model
from demarcate.teaching.targets import depths
from tests.measuring.stacks import blurred_nuclei
from training.cells import calibration
from training.cells.datasets import DATASETS, labelled_in, pairs
from training.counting.scenes import labelled
from training.counting.simulate import LabelledMask
from training.counting.thresholds import otsu_masks

UNSEEN = sorted((DATA / "unseen").glob("*/"))
_MODELS = {"Default": None, "Fast": "fast"}
_VALIDATED = list(DATASETS)[: list(DATASETS).index("bbbc050")]
_VALIDATED.remove("baby_yeast")
_DRAWN_MASKS = ("bbbc039", "fluorescence", "histology", "bsst265", "bitdepth", "tnbc", "bbbc050")
_DRAWN_MASKS += ("usiigaci", "qpi", "ecoli_dapi", "pebbles")  # type: ignore[assignment]


def _row(examples: Sequence[tuple[np.ndarray, np.ndarray]], **options: Any) -> dict[str, float]:
    images, truths = zip(*examples, strict=True)
    scores = {
        title: score(truths, (demarcate.segment(i, model=model, **options).labels for i in images))
        for title, model in _MODELS.items()
    }
    return {"Objects": scores["Fast"]["objects"]} | {t: s["f1_50"] for t, s in scores.items()}


def _with_mean(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, "index")
    table.loc["Mean"] = table.mean()
    table.loc["Mean", "Objects"] = np.nan
    return table


def unseen() -> pd.DataFrame:
    """F1 on other laboratories' images."""
    return _with_mean({folder.name: _row(list(labelled_in(folder))) for folder in UNSEEN})


def validation() -> pd.DataFrame:
    """F1 on the 2-D sets' validation images."""
    return _with_mean({n: _row(list(pairs(DATA / "cells", n, "validation"))) for n in _VALIDATED})


def stacks() -> pd.DataFrame:
    """F1 on the 3-D sets' validation images."""
    spacings = {name: dataset.spacing for name, dataset in DATASETS.items() if dataset.spacing}
    found = {name: list(pairs(DATA / "cells", name, "validation")) for name in spacings}
    return _with_mean({name: _row(found[name], spacing=spacings[name]) for name in spacings})


def volumes() -> pd.DataFrame:
    """Each stack's median of found volumes over true ones, unless they are withheld."""
    sets: dict[str, Any] = {
        f"Simulated, blur {blur}": [
            (*blurred_nuclei([1000 + number, round(100 * blur)], blur, step), (step, 1, 1))
            for number, step in enumerate((1, 2, 3, 4) * 2)
        ]
        for blur in (0.1, 0.2, 0.3, 0.4, 0.6)
    }
    for name in ("ovule3d", "bbbc050"):
        spacing = DATASETS[name].spacing
        sets[name] = [(*pair, spacing) for pair in pairs(DATA / "cells", name, "validation")]
    rows = {}
    for name, stacks in sets.items():
        medians = []
        for image, truth, spacing in stacks:
            found = demarcate.segment(image, spacing=spacing)
            if found.table["volume"].notna().any():
                o = Overlaps.of(truth, found.labels)
                ratios = o.found_sizes[o.found] / o.true_sizes[o.true]
                medians.append(np.median(ratios[o.iou > 0.3]))
        rows[name] = {
            "Stacks": len(stacks),
            "Withheld": len(stacks) - len(medians),
            "Lowest": min(medians, default=np.nan),
            "Highest": max(medians, default=np.nan),
        }
    return pd.DataFrame.from_dict(rows, "index")


def cases() -> pd.DataFrame:
    """The share of the cases that the default model gets right."""
    groups = {
        "Drawn cells": drawn.cells,
        "Blank fields": drawn.blanks,
        "Real pictures": real.pictures,
    }
    results = {title: {name: right() for name, right in group()} for title, group in groups.items()}
    results["All"] = {name: right for group in results.values() for name, right in group.items()}
    rows = {
        title: {
            "Cases": len(group),
            "Share right": np.mean(list(group.values())),
            "Wrong": "; ".join(n for n, right in group.items() if not right and title != "All"),
        }
        for title, group in results.items()
    }
    return pd.DataFrame.from_dict(rows, "index")


def _whole_cells() -> Iterator[tuple[str, float]]:
    images, truths = zip(*labelled_in(DATA / "unseen/ucsb_cells"), strict=True)
    found = (demarcate.segment(image, find="cells").labels for image in images)
    yield 'F1 on `ucsb_cells` with `find="cells"`', score(truths, found)["f1_50"]
    images, truths = zip(*labelled_in(folder := DATA / "unseen/aitslab_cells"), strict=True)
    stains = map(tifffile.imread, sorted(folder.glob("nuclei/*.tif")))
    both = [np.stack(pair) for pair in zip(stains, images, strict=True)]
    paired: Any = (demarcate.segment(i, channel_axis=0, channel=0, cells=1).cells for i in both)
    yield "F1 on `aitslab_cells`, as the cells of its nuclei", score(truths, paired)["f1_50"]
    found = (demarcate.segment(i, channel_axis=0, channel=1, nuclei=0).labels for i in both)
    yield "The same, as cells with their nuclei", score(truths, found)["f1_50"]


def _mended_by_a_click() -> float:
    """Up to eight wrong cells of every other image get a click each, at their deepest pixel."""
    mended = []
    for image, truth in (pair for folder in UNSEEN for pair in list(labelled_in(folder))[::2]):
        cells = demarcate.segment(image)
        before, depth = Overlaps.of(truth, cells.labels), depths(truth.astype(np.int32))
        wrong = np.flatnonzero(~before.matched()[0] & (before.true_sizes >= 20))
        for row in np.random.default_rng(0).permutation(wrong)[:8]:
            try:
                after = cells.add(
                    tuple(ndimage.maximum_position(depth, truth, before.true_ids[row]))
                )
            except demarcate.InputError:
                after = cells
            mended.append(Overlaps.of(truth, after.labels).matched()[0][row])
    return float(np.mean(mended))


def _left_out() -> Iterator[tuple[str, float]]:
    """Each of the unseen sets, by regressions that were fitted without it."""
    model = as_model(None)
    training = list(calibration.training_cases(model, DATA))
    others, scores, expected, true = list(calibration.unseen_cases(model, DATA)), [], [], []
    for name in (folder.name for folder in UNSEEN):
        fit = calibration.fitted(model, training, [case for case in others if case.dataset != name])
        results = [case.segmented(fit) for case in others if case.dataset == name]
        scores.append(f1(np.sum([counts for counts, _ in results], axis=0)))
        true += [f1(counts) for counts, _ in results]
        expected += [float(logistic(fit.description.quality, f)) if f else 0 for _, f in results]
    good, poor = np.greater(true, 0.75), np.less(true, 0.5)
    yield "Mean F1, with confidence fitted without each set", float(np.mean(scores))
    told = (
        f"Quality: AUC for the {poor.sum()} images under F1 0.5 against the {good.sum()} over 0.75"
    )
    yield told, roc_auc_score(good[good | poor], np.compress(good | poor, expected))
    yield "Quality: mean distance from the F1", np.abs(np.subtract(expected, true)).mean()


def asking() -> pd.DataFrame:
    """What the prompts and the regressions give on other laboratories' images."""
    rows = [*_whole_cells(), ("Share of wrong cells that a click mends", _mended_by_a_click())]
    return pd.Series(dict([*rows, *_left_out()])).to_frame("Default")


def _errors(scenes: Sequence[LabelledMask]) -> dict[str, int]:
    def watershed(scene: LabelledMask) -> np.ndarray:
        flat = scene.mask.ndim == 2
        return (
            peers.watershed(scene.mask) if flat else peers.watershed_3d(scene.mask, scene.spacing)
        )

    methods: dict[str, Any] = {
        "Not split": lambda s: peers.components(s.mask),
        "Watershed": watershed,
        "By shape": lambda s: demarcate.split(s.mask, spacing=s.spacing).labels,
        "With the image": lambda s: (
            demarcate.split(s.mask, spacing=s.spacing, image=s.image).labels
        ),
    }
    return {
        title: sum(
            Overlaps.of(s.truth * s.mask, split(s)).counts(least=20)[1:].sum() for s in scenes
        )
        for title, split in methods.items()
    }


def _over_the_watershed(rows: dict[str, dict[str, int]]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, "index").astype(float)
    table.loc["All, over the Watershed"] = table.sum() / table["Watershed"].sum()
    return table


def thresholded() -> pd.DataFrame:
    """The errors of `split` on masks by Otsu's threshold."""
    found = {
        n: labelled(DATA / "cells", n, "validation") for n in ("bbbc039", "fluorescence", "bsst265")
    }
    return _over_the_watershed({name: _errors(otsu_masks(found[name])) for name in found})


def drawn_masks() -> pd.DataFrame:
    """The errors of `split` on the true masks."""
    found = {name: labelled(DATA / "cells", name, "validation") for name in _DRAWN_MASKS}
    return _over_the_watershed({name: _errors(scenes) for name, scenes in found.items()})


TABLES = {
    t.__name__: t
    for t in (unseen, validation, stacks, volumes, cases, asking, thresholded, drawn_masks)
}
