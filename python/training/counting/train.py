"""Rebuild the networks of the automatic count: `python -m training.counting.train`."""

import argparse
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from demarcate.models.model import Model
from demarcate.splitting.counting import holes
from demarcate.splitting.counting.columns import FEATURES, FROM_SINGLES, OF_IMAGE
from demarcate.splitting.counting.guided import GUIDED_FEATURES
from training.counting import guidance, scenes
from training.counting.alterations import Rng
from training.counting.examples import Examples, guided_examples, hole_examples, object_examples
from training.counting.fit import (
    Recipe,
    Weighted,
    fit_network,
    logistic_gradient,
    partition_gradient,
)
from training.counting.scenes import Family
from training.counting.simulate import LabelledMask

T = TypeVar("T")
Sets = Mapping[str, Sequence[LabelledMask]]

HOLED = 0.1
"""The share of made-up scenes that get holes, when objects are learnt."""
_WINDOWS = 200
"""Of a set that has the most scenes: the windows in which the cell model finds cells."""

_NOISE = np.where(np.isin(FEATURES, OF_IMAGE), 2, 1)
"""More for what is one value in a whole image, by which a network could know the image."""
_SINGLES = np.isin(FEATURES, FROM_SINGLES)
RECIPES = {
    "holes": Recipe(
        logistic_gradient, (32, 16), 40_000, 0.05, 0.02, np.isin(holes.FEATURES, holes.FROM_SINGLES)
    ),
    "planes": Recipe(partition_gradient, (64, 32), 7000, 0.27 * _NOISE, 0.1, _SINGLES),
    "wholes": Recipe(logistic_gradient, (32, 16), 4000, 0.25 * _NOISE, 0.2, _SINGLES),
    "volumes": Recipe(partition_gradient, (96, 48), 1500, 0.15 * _NOISE, 0.25, _SINGLES),
    "guided": Recipe(
        partition_gradient,
        (48, 24),
        3000,
        np.where(np.isin(GUIDED_FEATURES, FEATURES), 1.0, 0.1),
        0.3,
        np.isin(GUIDED_FEATURES, FROM_SINGLES),
    ),
}
_FEATURES = {"holes": holes.FEATURES, "guided": GUIDED_FEATURES}


def families(real: Sets, ndim: int, holed: float) -> list[Family]:
    """All families of one dimension; `holed` is the share of made-up scenes that get holes."""
    sets = [name for name in real if real[name][0].truth.ndim == ndim]
    found = [family for name in sets for family in scenes.real_families(name, real[name], holed)]
    return [*found, *scenes.simulated_families(ndim, holed)]


def gather(
    chosen: Iterable[Family], extract: Callable[[LabelledMask, Rng], T | None], share: float = 1.0
) -> list[tuple[T, float]]:
    """The examples from this `share` of each family's scenes, with their weights."""
    parts = []
    for name, make, count, weight in chosen:
        for number in range(round(count * share)):
            rng = np.random.default_rng([zlib.crc32(name.encode()), number])
            if (scene := make(rng)) and (examples := extract(scene, rng)) is not None:
                parts.append((examples, weight))
    return parts


def gather_holes(real: Sets) -> Weighted:
    chosen = [*families(real, 2, 0.7), *families(real, 3, 0.9)]
    chosen = [f._replace(scenes=3 * f.scenes) if "sheets" in f.name else f for f in chosen]
    return gather(chosen, lambda scene, _: hole_examples(scene), 0.2)


def gather_guided(name: str, real: Sequence[LabelledMask], model: Model) -> Weighted:
    """From one set, of which the images with more touching objects are seen more often."""
    number, weight = scenes.SETS[name]
    chances = np.array([guidance.touching(scene) for scene in real]) ** 0.7
    parts: list[tuple[Examples, float]] = []
    for count in range(round(_WINDOWS * number / (real[0].mask.ndim - 1) ** 2) + 1):
        rng = np.random.default_rng([zlib.crc32(name.encode()), count])
        scene = guidance.window(real[rng.choice(len(real), p=chances / chances.sum())], rng)
        cells = guidance.found_cells(scene, model, rng)
        for masked in guidance.masks_of(scene, name in scenes.BRIGHT, rng):
            if examples := guided_examples(masked, cells, rng):
                parts.append((examples, weight))
    return parts


def save(name: str, parts: Weighted, folder: Path) -> None:
    """Fit the network of this name."""
    fit_network(parts, RECIPES[name]).save(folder / f"{name}.json", _FEATURES.get(name, FEATURES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("out", type=Path, help="the folder for the network")
    parser.add_argument("network", choices=("holes", "planes", "volumes", "guided"))
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    real = {name: scenes.labelled(given.data, name, "train") for name in scenes.SETS}
    if given.network == "holes":
        save("holes", gather_holes(real), given.out)
    elif given.network == "guided":
        parts = [part for name in real for part in gather_guided(name, real[name], Model.load())]
        save("guided", parts, given.out)
    else:
        both = gather(families(real, 2 if given.network == "planes" else 3, HOLED), object_examples)
        save(given.network, [(objects, weight) for (objects, _), weight in both], given.out)
        if given.network == "planes":
            save("wholes", [(wholes, weight) for (_, wholes), weight in both], given.out)


if __name__ == "__main__":
    main()
