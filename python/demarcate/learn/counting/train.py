"""Rebuild the networks of the automatic count: `python -m demarcate.learn.counting.train`."""

import argparse
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from demarcate.core.perceptron import Network
from demarcate.learn.counting import scenes
from demarcate.learn.counting.examples import hole_examples, object_examples
from demarcate.learn.counting.fit import (
    Weighted,
    fit_network,
    logistic_gradient,
    partition_gradient,
)
from demarcate.learn.counting.scenes import Family, Rng
from demarcate.learn.counting.simulate import Scene
from demarcate.splitting.counting import holes
from demarcate.splitting.counting.features import FEATURES, FROM_CLUMPS, FROM_SINGLES

T = TypeVar("T")

HOLED = 0.1
"""The share of made-up scenes that get holes, when objects are learnt."""
_STEPS, _JITTER, _DECAY = {2: 26_000, 3: 1_500}, {2: 0.09, 3: 0.15}, {2: 0.1, 3: 0.25}
_NETWORKS = ("holes", "planes", "volumes")


def families(real: Mapping[str, Sequence[Scene]], ndim: int, holed: float) -> list[Family]:
    """All families of one dimension; `holed` is the share of made-up scenes that get holes."""
    sets = [name for name in real if real[name][0].truth.ndim == ndim]
    found = [family for name in sets for family in scenes.real_families(name, real[name], holed)]
    return [*found, *scenes.simulated_families(ndim, holed)]


def gather(
    chosen: Iterable[Family], extract: Callable[[Scene, Rng], T | None], share: float = 1.0
) -> list[tuple[T, float]]:
    """The examples from this `share` of each family's scenes, with their weights."""
    parts = []
    for name, make, count, weight in chosen:
        for number in range(round(count * share)):
            rng = np.random.default_rng([zlib.crc32(name.encode()), number])
            if (examples := extract(make(rng), rng)) is not None:
                parts.append((examples, weight))
    return parts


def train_holes(real: Mapping[str, Sequence[Scene]]) -> Network:
    chosen = [*families(real, 2, 0.7), *families(real, 3, 0.9)]
    chosen = [f._replace(scenes=3 * f.scenes) if "sheets" in f.name else f for f in chosen]
    parts = gather(chosen, lambda scene, _: hole_examples(scene), 0.2)
    optional = [(np.isin(holes.FEATURES, holes.FROM_SINGLES), 0.25)]
    return fit_network(parts, logistic_gradient, (32, 16), 40_000, optional, 0.05, decay=0.02)


def _noise(ndim: int) -> np.ndarray:
    """More for what is one value in a whole image, by which a network could know the image."""
    return np.where(np.isin(FEATURES, FROM_CLUMPS), 3, 1) * _JITTER[ndim]


def fit_objects(parts: Weighted, ndim: int, steps: int) -> Network:
    """The network that scores candidate objects."""
    optional = [(np.isin(FEATURES, FROM_SINGLES), 0.15)]
    return fit_network(
        parts, partition_gradient, (96, 48), steps, optional, _noise(ndim), _DECAY[ndim]
    )


def fit_wholes(parts: Weighted, steps: int = 6000) -> Network:
    """The network that tells whether a plane clump of very many fragments is one object."""
    optional = [(np.isin(FEATURES, FROM_SINGLES), 0.15)]
    return fit_network(parts, logistic_gradient, (32, 16), steps, optional, 2.5 * _noise(2), 0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("out", type=Path, help="the folder for the networks")
    parser.add_argument("--only", nargs="+", default=_NETWORKS, choices=_NETWORKS)
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    real = {name: scenes.labelled(given.data, name, "train") for name in scenes.SETS}
    if "holes" in given.only:
        train_holes(real).save(given.out / "holes.json", holes.FEATURES)
    for ndim, name in ((2, "planes"), (3, "volumes")):
        if name in given.only:
            parts = gather(families(real, ndim, HOLED), object_examples)
            network = fit_objects([(objects, w) for (objects, _), w in parts], ndim, _STEPS[ndim])
            network.save(given.out / f"{name}.json", FEATURES)
            if ndim == 2:
                network = fit_wholes([(wholes, w) for (_, wholes), w in parts])
                network.save(given.out / "wholes.json", FEATURES)


if __name__ == "__main__":
    main()
