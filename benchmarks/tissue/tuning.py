"""Choose the default method's constants on all sets but one, and score them on that one.

python -m benchmarks.tissue.tuning [unaided] [scribbles] [study]
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.data import DATA
from benchmarks.tissue.accuracy import our_learner, ours, print_header, print_row
from benchmarks.tissue.study import STUDIES, applied, invented
from training.tissue.images import SETS, labelled_set
from training.tissue.scoring import scribbled_dice, unaided_dice

UNAIDED = {
    "clustering.KNEE": (0.3, 0.7, 2.0),
    "clustering._BRIGHTNESS_WEIGHTS": ((1.0,), (0.6,), (1.0, 0.6, 0.3, 0.1)),
    "clustering._AGREEMENT": (12.0, 24.0, 48.0),
}
SCRIBBLES = {
    "scribbles._CONTEXT": (0.0, 0.7),
    "scribbles._TEXTURE": (0.0, 0.2),
    "scribbles._DISCRIMINANT": (0.0, 0.4),
    "scribbles._PRIOR": (0.0, 0.5),
    "scribbles._AGREEMENT": (0.0, 3.0, 6.0),
}
STUDY = {"palette._DISTANCE_COST": (0.1, 0.5), "adapting._DWINDLING": (0.0, 0.7)}


def leave_one_out(
    title: str,
    grid: Mapping[str, Sequence[Any]],
    sets: Sequence[str],
    run: Callable[[str], float],
    loss: Callable[[str], float] | None = None,
) -> None:
    """Print each set's score under the constants whose score less `loss` is best on the others."""
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    scores, losses = np.zeros((2, len(choices), len(sets)))
    print_header(sets)
    for row, lost, choice in zip(scores, losses, choices, strict=True):
        with ExitStack() as stack:
            for name, value in choice.items():
                stack.enter_context(patch(f"demarcate.tissue.{name}", value))
            row[:] = [run(name) for name in sets]
            lost[:] = [loss(name) if loss else 0 for name in sets]
        print_row(str(list(choice.values())), row.tolist())
    net = scores - losses
    best = [np.delete(net, held, axis=1).mean(axis=1).argmax() for held in range(len(sets))]
    print_row(f"{title}, held out", scores[best, range(len(sets))].tolist())
    if loss:
        print_row("Their loss, held out", losses[best, range(len(sets))].tolist())


def main() -> None:
    wanted = sys.argv[1:] or ("unaided", "scribbles", "study")
    if "unaided" in wanted:
        leave_one_out("Default", UNAIDED, SETS, lambda s: unaided_dice(ours, labelled_set(DATA, s)))
    if "scribbles" in wanted:
        leave_one_out(
            "Scribbles",
            SCRIBBLES,
            SETS,
            lambda s: scribbled_dice(our_learner, labelled_set(DATA, s), 2),
        )
    if "study" in wanted:
        leave_one_out("Others", STUDY, STUDIES, lambda s: applied(s)["dice"].mean(), invented)


if __name__ == "__main__":
    main()
