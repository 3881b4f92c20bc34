"""Rerun the comparisons of Kopriva et al., print their figures, and draw them.

python -m benchmarks.tissue.kopriva [--quick] [--out FOLDER]
"""

import argparse
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile
from rich.progress import track
from sklearn.exceptions import ConvergenceWarning

from benchmarks.data import DATA, OUTPUT
from benchmarks.tissue import figures
from benchmarks.tissue.accuracy import ours
from benchmarks.tissue.rivals import RIVALS, kmeans
from demarcate.tissue.ekm import KernelMap, coherence
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.scaling import Scaling
from training.tissue.images import FIVE_COLOURS, LabelledTissue, five_colours, labelled_set
from training.tissue.scoring import Method, accuracy, dice

UNSTAINED = "unstained-darkfield"
WIDTHS = (0.1, 0.01, 0.001)
FACTORISATIONS: dict[str, Callable[..., np.ndarray]] = {
    "EKM-NMU, global": partial(ours, method="ekm-nmu", nmu="global"),
    "EKM-NMU, recursive": partial(ours, method="ekm-nmu"),
    "EKM-NMF_L0": partial(ours, method="ekm-l0"),
}


class Size(NamedTuple):
    """How much of each comparison to run."""

    snrs: Sequence[int]
    side: int
    """Of the five-colour image."""
    draws: int
    tiles: int
    crop: int
    variants: slice
    """Of each rival's settings."""


FULL = Size((10, 14, 18, 22, 26, 29, 35, 40, 50, 60, 70), 160, 3, 12, 256, slice(None))
QUICK = Size((10, 70), 80, 1, 1, 96, slice(-1, None))


class Best(NamedTuple):
    score: float
    setting: str
    labels: list[np.ndarray]


def _best(
    variants: Sequence[Method], images: Sequence[LabelledTissue], measure: Callable[..., float]
) -> Best:
    """The variant with the highest mean score."""
    results = []
    for method in variants:
        labels = [method(entry.image, entry.classes) for entry in images]
        score = np.mean([measure(e.truth, found) for e, found in zip(images, labels, strict=True)])
        results.append(Best(float(score), str(getattr(method, "keywords", "")), labels))
    return max(results, key=lambda result: result.score)


def _rivals(size: Size) -> dict[str, Sequence[Method]]:
    return {"k-means, RGB": [kmeans], **{name: v[size.variants] for name, v in RIVALS.items()}}


def _best_pixel_rule(entry: LabelledTissue) -> float:
    """Bayes' rule with the true colours, noise and class sizes: no per-pixel method does better."""
    noise = (entry.image - FIVE_COLOURS[entry.truth - 1]).var(axis=(0, 1))
    misfit = ((entry.image[..., None, :] - FIVE_COLOURS) ** 2 / (2 * noise)).sum(axis=-1)
    prior = np.log(np.bincount(entry.truth.ravel())[1:])
    return accuracy(entry.truth, (prior - misfit).argmax(axis=-1) + 1)


def accuracy_against_snr(size: Size) -> pd.DataFrame:
    """The share of pixels right: one row for each method, one column for each SNR."""
    methods: dict[str, Sequence[Method]] = {
        f"{name}, σ² = {width}": [partial(method, sigma2=width, basis=20)]
        for name, method in FACTORISATIONS.items()
        for width in WIDTHS
    }
    methods |= _rivals(size) | {"Default": [ours]}
    columns = {}
    for snr in track(size.snrs, "Accuracy against SNR", transient=True):
        images = [five_colours(snr, (size.side, size.side), seed) for seed in range(size.draws)]
        columns[snr] = {name: _best(v, images, accuracy).score for name, v in methods.items()}
        columns[snr][figures.CEILING] = float(np.mean([_best_pixel_rule(e) for e in images]))
    return pd.DataFrame(columns)


def _coherences(entry: LabelledTissue, basis: int, widths: Sequence[float]) -> np.ndarray:
    """μ and μ_avg of the true classes' mean colours: unmapped, then for each width."""
    values = entry.image.reshape(-1, 3).T.astype(float)
    means = np.array([entry.image[entry.truth == k].mean(0) for k in np.unique(entry.truth) if k])
    scaling = Scaling.fit(values, entry.classes)
    colours = KernelMap.fit(scaling(values), ClassifyOptions(basis=basis)).basis
    mapped = [KernelMap(basis=colours, sigma2=w)(scaling(means.T), relative=True) for w in widths]
    return np.array([coherence(means), *(coherence(spectra.T) for spectra in mapped)])


def coherence_against_width(tiles: Sequence[LabelledTissue]) -> pd.DataFrame:
    """One row for each σ², after a first row, at infinity, for the colours as they are."""
    widths = np.logspace(0, -4, 17).round(8).tolist()
    synthetic = _coherences(five_colours(70), 20, widths)
    real = np.mean([_coherences(tile, 50, widths) for tile in tiles], axis=0)
    columns = pd.MultiIndex.from_product([("Five colours", "Unstained tiles"), ("μ", "μ_avg")])
    return pd.DataFrame(np.hstack([synthetic, real]), [np.inf, *widths], columns)


def on_unstained(tiles: Sequence[LabelledTissue], size: Size) -> dict[str, Best]:
    """The default, and every other method at its best."""
    methods: dict[str, Sequence[Method]] = {"Default": [ours]}
    for name, method in FACTORISATIONS.items():
        methods[name] = [partial(method, sigma2=width) for width in WIDTHS][size.variants]
    methods |= _rivals(size)
    steps = track(methods.items(), "Unstained tiles", transient=True)
    return {name: _best(variants, tiles, dice) for name, variants in steps}


def _print_dice(results: Mapping[str, Best]) -> None:
    print("\nMean Dice on the unstained tiles")
    for name, result in results.items():
        print(f"{name:22} {result.score:.3f}  {result.setting}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small images and few settings")
    parser.add_argument("--out", type=Path, default=OUTPUT / "kopriva")
    options = parser.parse_args(arguments)
    size, out = QUICK if options.quick else FULL, options.out
    out.mkdir(parents=True, exist_ok=True)
    crop = np.s_[: size.crop, : size.crop]
    tiles = [
        LabelledTissue(n, i[crop], t[crop])
        for n, i, t in labelled_set(DATA, UNSTAINED)[: size.tiles]
    ]
    twins = [
        tifffile.imread(DATA / "tissue" / UNSTAINED / "stained" / f"{t.name}.tif")[crop]
        for t in tiles
    ]

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        accuracies, results = accuracy_against_snr(size), on_unstained(tiles, size)
    coherences = coherence_against_width(tiles)

    print("Pixels right, %, by SNR in dB", (100 * accuracies).round(1).to_string(), sep="\n")
    print("\nCoherence by σ²", coherences.iloc[[0, 1, 5, 9, 13]].round(4).to_string(), sep="\n")
    _print_dice(results)
    accuracies.to_csv(out / "accuracy-against-snr.csv")
    coherences.to_csv(out / "coherence-against-sigma2.csv")
    figures.accuracy_against_snr(accuracies, FACTORISATIONS).savefig(out / "accuracy-against-snr")
    figures.coherence_against_width(coherences).savefig(out / "coherence-against-sigma2")
    maps = {name: result.labels for name, result in results.items()}
    figures.unstained_tiles(tiles, twins, maps).savefig(out / "unstained-tiles")
    print(f"\nThe figures are in {out}")


if __name__ == "__main__":
    main()
