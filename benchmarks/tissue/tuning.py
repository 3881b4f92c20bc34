"""Choose the default method's constants on four tissue sets, and score them on the fifth.

python -m benchmarks.tissue.tuning [scribbles]
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from rich.progress import track

from benchmarks.data import DATA
from benchmarks.tissue.accuracy import print_header, print_row
from demarcate import classify
from demarcate.tissue.fitting import fit_model
from demarcate.tissue.planes import floats, winners
from demarcate.tissue.scribbles import ScribbleRule
from demarcate.tissue.settings import TissueSettings, Tuning
from training.tissue.images import SETS, bands_of, labelled_set
from training.tissue.scoring import DRAWS, dice, scribbled_dice, unaided_dice
from training.tissue.strokes import simulate_strokes

UNAIDED = {
    "knee": (0.3, 0.7, 2.0),
    "brightness_weights": ((1.0,), (0.6,), (1.0, 0.6, 0.3, 0.1)),
    "agreement": (12.0, 24.0, 48.0),
}
FITTED = {"context": (0.0, 0.7), "texture": (0.0, 0.2), "discriminant": (0.0, 0.4)}
APPLIED = {"prior": (0.0, 0.5), "scribble_agreement": (0.0, 3.0, 6.0)}
"""These act on the fitted scores, so the search tries them without fitting again."""


def _choices(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _labels(
    tuning: Tuning, image: np.ndarray, classes: int | None, scribbles: np.ndarray | None = None
) -> np.ndarray:
    source = bands_of(image, scribbles)
    model = fit_model([source], TissueSettings(classes, tuning=tuning)).model
    return classify(image, model=model).labels


def _unaided(tuning: Tuning, name: str) -> float:
    return unaided_dice(partial(_labels, tuning), labelled_set(DATA, name))


def _scribbled(tuning: Tuning, name: str) -> float:
    images = labelled_set(DATA, name)
    return scribbled_dice(lambda image: partial(_labels, tuning, image, None), images)


def _search_unaided(name: str) -> list[float]:
    return [_unaided(Tuning(**choice), name) for choice in _choices(UNAIDED)]


def _search_scribbled(name: str) -> list[float]:
    """About as many runs for each set, however many images it has."""
    images = labelled_set(DATA, name)
    draws = range(min(max(12 // len(images), 1), DRAWS))
    scores = [
        list(_every_choice(image, truth, simulate_strokes(truth, 1000 * draw + number)))
        for (number, (_, image, truth)), draw in product(enumerate(images), draws)
    ]
    return np.mean(scores, axis=0).tolist()


def _every_choice(image: np.ndarray, truth: np.ndarray, strokes: np.ndarray) -> Iterator[float]:
    source, usable, described = (
        bands_of(image, strokes),
        np.ones(truth.shape, bool),
        None,
    )
    for fitted in _choices(FITTED):
        model = fit_model([source], TissueSettings(tuning=Tuning(prior=1, **fitted))).model
        rule = model.rule
        assert isinstance(rule, ScribbleRule)
        if described is None:
            described = rule.surroundings(model.scaling(np.moveaxis(image, -1, 0)), usable)
        evidence = rule.evidence(described)
        for prior, agreement in product(*APPLIED.values()):
            potts = rule.potts.model_copy(update={"agreement": agreement})
            beliefs = potts(floats(evidence + prior * rule.prior[:, None, None]), usable)
            yield dice(truth, winners(beliefs) + 1, rename=False)


def leave_one_out(
    title: str,
    grid: Mapping[str, Sequence[Any]],
    search: Callable[[str], list[float]],
    final: Callable[[Tuning, str], float],
) -> None:
    """Print each set's score under the constants that are best on the other sets."""
    choices = _choices(grid)
    tunings = [Tuning(**choice) for choice in choices]
    scores = np.array([search(name) for name in track(SETS, title, transient=True)]).T
    best = [np.delete(scores, held, axis=1).mean(axis=1).argmax() for held in range(len(SETS))]
    for name, index in zip(SETS, best, strict=True):
        print(f"without {name}: {choices[index]}")
    print(f"on all sets: {choices[scores.mean(axis=1).argmax()]}\n", flush=True)
    print_header()
    print_row(title, [final(tunings[i], name) for i, name in zip(best, SETS, strict=True)])


def main() -> None:
    if "scribbles" not in sys.argv[1:]:
        leave_one_out("Default, held out", UNAIDED, _search_unaided, _unaided)
    leave_one_out("Scribbles, held out", FITTED | APPLIED, _search_scribbled, _scribbled)


if __name__ == "__main__":
    main()
