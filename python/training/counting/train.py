"""Rebuild the networks of the automatic count."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np

from demarcate.splitting.counting.automatic import NETWORKS
from training.counting import scenes
from training.counting.alterations import Rng
from training.counting.examples import hole_examples, object_examples
from training.counting.fit import (
    Recipe,
    Weighted,
    fit_network,
    logistic_gradient,
    of_image,
    partition_gradient,
)
from training.counting.scenes import Family
from training.counting.simulate import LabelledMask
from training.perceptron import save_network

T = TypeVar("T")
Sets = Mapping[str, Sequence[LabelledMask]]

HOLED = 0.1
"""The share of made-up scenes that get holes, when objects are learnt."""

RECIPES = {
    "holes": Recipe(logistic_gradient, (32, 16), 40_000, 0.05, 0.02),
    "planes": Recipe(partition_gradient, (64, 32), 21_000, 0.16, 0.1),
    "wholes": Recipe(logistic_gradient, (32, 16), 4000, 0.25, 0.2),
    "volumes": Recipe(partition_gradient, (96, 48), 1500, 0.15, 0.25),
}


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


def save(name: str, parts: Weighted, folder: Path) -> None:
    """Fit the network of this name."""
    names = parts[0][0].names
    if name == "volumes":  # the only real set is easily known by what its images have in common
        used = ~of_image(names)
        names = tuple(compress(names, used))
        parts = [(e._replace(features=e.features[:, used], names=names), w) for e, w in parts]
    save_network(fit_network(parts, RECIPES[name]), folder / f"{name}.json", names)


def rebuild(data: Path, out: Path) -> None:
    """`data` holds the labelled sets."""
    real = {name: scenes.labelled(data, name, "train") for name in scenes.SETS}
    save("holes", gather_holes(real), out)
    for ndim, name in NETWORKS.items():
        both = gather(families(real, ndim, HOLED), object_examples)
        save(name, [(objects, weight) for (objects, _), weight in both], out)
        if ndim == 2:
            save("wholes", [(wholes, weight) for (_, wholes), weight in both], out)
