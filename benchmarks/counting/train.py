"""Rebuild the networks of the automatic count: `python -m benchmarks.counting.train`."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from benchmarks.counting.examples import Examples, hole_examples, object_examples
from benchmarks.counting.learn import fit_network, logistic_gradient, partition_gradient
from benchmarks.counting.scenes import Family, Rng, labelled, real_families, simulated_families
from benchmarks.counting.simulate import Scene
from benchmarks.data import CELL_SETS
from demarcate.cells.counting import features, holes
from demarcate.cells.counting.automatic import NETWORKS
from demarcate.cells.counting.network import MODELS, Network

Weighted = list[tuple[Examples, float]]

HOLED = 0.1
"""The share of made-up scenes that get holes, when objects are learnt."""
_STEPS, _JITTER, _DECAY = {2: 16_000, 3: 1_500}, {2: 0.12, 3: 0.15}, {2: 0.2, 3: 0.25}


def families(real: Mapping[str, Sequence[Scene]], ndim: int, holed: float) -> list[Family]:
    """All families of one dimension; `holed` is the share of made-up scenes that get holes."""
    sets = {name: scenes for name, scenes in real.items() if scenes[0].truth.ndim == ndim}
    found = [family for name in sets for family in real_families(name, sets[name], holed)]
    return [*found, *simulated_families(ndim, holed)]


def gather(
    chosen: Iterable[Family], extract: Callable[[Scene, Rng], Examples | None], share: float = 1.0
) -> Weighted:
    """The examples from this `share` of each family's scenes."""
    parts = []
    for name, make, scenes, weight in chosen:
        for number in range(round(scenes * share)):
            rng = np.random.default_rng([zlib.crc32(name.encode()), number])
            if (examples := extract(make(rng), rng)) is not None:
                parts.append((examples, weight))
    return parts


def objects_of(scene: Scene, rng: Rng) -> Examples | None:
    return object_examples(scene, rng.random() < 0.45, rng)


def train_holes(real: Mapping[str, Sequence[Scene]]) -> Network:
    chosen = [*families(real, 2, 0.7), *families(real, 3, 0.9)]
    chosen = [f._replace(scenes=3 * f.scenes) if "sheets" in f.name else f for f in chosen]
    parts = gather(chosen, lambda scene, _: hole_examples(scene), 0.2)
    optional = [(holes.FROM_SUMMARY, 0.25)]
    return fit_network(parts, logistic_gradient, (32, 16), 40_000, optional, 0.05, decay=0.02)


def fit_objects(parts: Weighted, ndim: int, steps: int) -> Network:
    optional = [(features.FROM_SUMMARY, 0.15), (features.FROM_IMAGE, 0.1)]
    noise = np.full(features.FEATURES, _JITTER[ndim])
    noise[features.FROM_IMAGE] = 0.4  # the training images are few, and each has its own look
    return fit_network(parts, partition_gradient, (96, 48), steps, optional, noise, _DECAY[ndim])


def train_objects(real: Mapping[str, Sequence[Scene]], ndim: int) -> Network:
    return fit_objects(gather(families(real, ndim, HOLED), objects_of), ndim, _STEPS[ndim])


def main() -> None:
    real = {name: labelled(name, "train") for name in CELL_SETS}
    train_holes(real).save("holes")
    for ndim, name in NETWORKS.items():
        train_objects(real, ndim).save(name)
    print(f"Wrote the networks to {MODELS}")


if __name__ == "__main__":
    main()
