"""Mean Dice on the labelled tissue sets, with and without scribbles, beside the peers.

python -m benchmarks.tissue.accuracy
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from rich.progress import track

from benchmarks.data import DATA
from benchmarks.tissue.rivals import kmeans, random_forest
from demarcate import classify
from demarcate.tissue.clustering import suggest_classes
from demarcate.tissue.options import DEFAULT_CLASSES, ClassifyOptions
from demarcate.tissue.sample import draw_sample
from demarcate.tissue.scaling import Scaling
from training.tissue.images import (
    NUCLEI,
    OTHER_NUCLEI,
    SETS,
    LabelledTissue,
    bands_of,
    five_colours,
    labelled_set,
)
from training.tissue.scoring import Method, accuracy, scribbled_dice, unaided_dice


def ours(image: np.ndarray, classes: int, **options: Any) -> np.ndarray:
    return classify(image, classes=classes, **options).labels


def suggested(image: np.ndarray) -> int:
    sample = draw_sample([bands_of(image)], seed=0)
    return suggest_classes(sample, Scaling.fit(sample.gather(), DEFAULT_CLASSES), ClassifyOptions())


def our_learner(image: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda scribbles: classify(image, scribbles=scribbles).labels


def print_row(name: str, scores: Sequence[float]) -> None:
    print(f"| {name} | " + " | ".join(f"{s:.3f}" for s in (*scores, np.mean(scores))) + " |")


def print_header(sets: Sequence[str] = SETS) -> None:
    print(f"| Method | {' | '.join(sets)} | Mean |\n" + "|---" * (len(sets) + 2) + "|")


def darkest(method: Method, classes: int, image: np.ndarray, _: int) -> np.ndarray:
    """The darkest of some classes against the rest."""
    labels = method(image, classes)
    return 1 + (labels == min(np.unique(labels), key=lambda n: image[labels == n].mean()))


def nuclei() -> None:
    """Without scribbles, as nuclei against the rest."""
    print_header(sets := (NUCLEI, *OTHER_NUCLEI))
    methods: dict[str, Method] = {"k-means": kmeans, "Default": ours}
    for (name, method), classes in product(methods.items(), (2, 3)):
        found = partial(darkest, method, classes)
        print_row(f"{name}, {classes}", [unaided_dice(found, labelled_set(DATA, s)) for s in sets])


def main() -> None:
    rows: dict[str, Callable[[Sequence[LabelledTissue]], float]] = {
        "k-means": partial(unaided_dice, kmeans),
        "ekm-l0": partial(unaided_dice, partial(ours, method="ekm-l0")),
        "ekm-nmu": partial(unaided_dice, partial(ours, method="ekm-nmu")),
        "Default": partial(unaided_dice, ours),
        "Default, flat field": partial(unaided_dice, partial(ours, flat_field=True)),
        "Scribbles, random forest": partial(scribbled_dice, random_forest),
        "Scribbles, default": partial(scribbled_dice, our_learner),
    }
    scores = {
        name: [score(labelled_set(DATA, group)) for group in SETS]
        for name, score in track(rows.items(), "Methods", transient=True)
    }
    print_header()
    for name, row in scores.items():
        print_row(name, row)
    print(f"\nOn {NUCLEI}:")
    for name, score in rows.items():
        print(f"{name}: {score(labelled_set(DATA, NUCLEI)):.3f}")
    nuclei()
    misses = np.array([suggested(e.image) - e.classes for s in SETS for e in labelled_set(DATA, s)])
    right, near = (np.count_nonzero(abs(misses) <= most) for most in (0, 1))
    print(f"\nThe suggested number is right in {right} of {len(misses)}, within one in {near}.")
    print("\nPixels right in the five-colour image, worst of five draws of the noise:")
    for name, snr, method in (
        ("default", 10, ours),
        ("recursive ekm-nmu, σ² = 0.001", 29, partial(ours, method="ekm-nmu", sigma2=0.001)),
    ):
        images = [five_colours(snr, seed=seed) for seed in range(5)]
        print(f"{name}, {snr} dB: {min(accuracy(e.truth, method(e.image, 5)) for e in images):.2%}")


if __name__ == "__main__":
    main()
