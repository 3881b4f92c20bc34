"""Choose the default method's constants on four tissue sets, and score them on the fifth.

python -m benchmarks.tissue.tuning
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from rich.progress import track

from benchmarks.data import DATA
from benchmarks.tissue.accuracy import print_header, print_row
from demarcate.learn.tissue.images import SETS, labelled_set
from demarcate.learn.tissue.scoring import DRAWS, scribbled_dice, unaided_dice
from demarcate.tissue.applying import label_image
from demarcate.tissue.fitting import fit_model
from demarcate.tissue.inputs import as_source
from demarcate.tissue.settings import Settings, Tuning

UNAIDED = {
    "knee": (0.3, 0.7, 2.0),
    "brightness_weights": ((1.0,), (0.6,), (1.0, 0.6, 0.3, 0.1)),
    "agreement": (12.0, 24.0, 48.0),
}
SCRIBBLED = {
    "context": (0.0, 0.7),
    "texture": (0.0, 0.2),
    "prior": (0.0, 0.5),
    "scribble_agreement": (0.0, 3.0, 6.0),
}


def _labels(
    tuning: Tuning, image: np.ndarray, classes: int | None, scribbles: np.ndarray | None = None
) -> np.ndarray:
    source = as_source(image, -1, None, scribbles)
    return label_image(fit_model([source], Settings(classes, tuning=tuning)).model, source)


def _unaided(tuning: Tuning, name: str) -> float:
    return unaided_dice(partial(_labels, tuning), labelled_set(DATA, name))


def _scribbled(tuning: Tuning, name: str, draws: int = DRAWS) -> float:
    return scribbled_dice(
        lambda image: partial(_labels, tuning, image, None), labelled_set(DATA, name), draws
    )


def _scribbled_briefly(tuning: Tuning, name: str) -> float:
    """For the search: about as many runs for each set, however many images it has."""
    return _scribbled(tuning, name, draws=min(max(12 // len(labelled_set(DATA, name)), 1), DRAWS))


def leave_one_out(
    title: str,
    grid: Mapping[str, Sequence[Any]],
    search: Callable[[Tuning, str], float],
    final: Callable[[Tuning, str], float],
) -> None:
    """Print each set's score under the constants that are best on the other sets."""
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    tunings = [replace(Tuning(), **choice) for choice in choices]
    scores = np.array([[search(t, s) for s in SETS] for t in track(tunings, title, transient=True)])
    best = [np.delete(scores, held, axis=1).mean(axis=1).argmax() for held in range(len(SETS))]
    print_header()
    print_row(title, [final(tunings[i], name) for i, name in zip(best, SETS, strict=True)])
    for name, index in zip(SETS, best, strict=True):
        print(f"without {name}: {choices[index]}")
    print(f"on all sets: {choices[scores.mean(axis=1).argmax()]}\n")


def main() -> None:
    leave_one_out("Default, held out", UNAIDED, _unaided, _unaided)
    leave_one_out("Scribbles, held out", SCRIBBLED, _scribbled_briefly, _scribbled)


if __name__ == "__main__":
    main()
