"""Vary each rival's settings, one at a time: `python -m benchmarks.winter.tune`.

The clumps are not those of the comparison. Each rival's defaults should be at or near its best.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np

from benchmarks.winter.rivals import RIVALS, Method
from demarcate.cli.display import showing_progress
from demarcate.core.parallel import thread_map
from demarcate.splitting.simulate import SimulatedClump, balanced_error, overlapping_ellipses

CLUMPS = {2: 60, 3: 4}
"""For each K, by dimension."""
GRID: dict[str, dict[str, tuple[Any, ...]]] = {
    "Waterfall": {"blur": (0, 0.5, 1, 2), "complete": (False, True)},
    "Seeded watershed": {"compactness": (0, 0.1, 10)},
    "Level sets": {"reach": (0.8, 1, 1.2), "blur": (0.3, 0.4, 0.5)},
    "Level sets + PR": {
        "start": (0.5, 1, 1.2),
        "smoothness": (0, 0.1, 0.3),
        "repulsion": (0.3, 1, 3),
    },
}


def mean_error(method: Method, clumps: list[SimulatedClump]) -> float:
    def error(clump: SimulatedClump) -> float:
        labels = method(clump.mask, len(clump.members), (1.0,) * clump.mask.ndim)
        return balanced_error(clump.members, labels)

    return 100 * float(np.mean(thread_map(error, clumps, "Clumps")))


def main() -> None:
    rng = np.random.default_rng(2**40)
    sets = {
        ndim: [overlapping_ellipses(k, ndim, seed=rng) for k in range(2, 6) for _ in range(n)]
        for ndim, n in CLUMPS.items()
    }
    with showing_progress():
        for name, settings in GRID.items():
            defaults = inspect.signature(RIVALS[name]).parameters
            changes = [
                {setting: value}
                for setting, values in settings.items()
                for value in values
                if value != defaults[setting].default
            ]
            for change in [{}, *changes]:
                method = partial(RIVALS[name], **change)
                errors = (f"{d}-D {mean_error(method, sets[d]):5.1f} %" for d in sets)
                print(f"{name:18} {change or 'defaults'!s:22}", *errors, sep="  ", flush=True)


if __name__ == "__main__":
    main()
