"""Weighted against literal pixel replication: `python -m benchmarks.winter.speed`.

Both go from a mask to labels with the paper's settings, on one thread, and are timed by CPU time.
"""

import time
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import demarcate
from benchmarks.winter.experiments import COUNTS
from benchmarks.winter.rivals import METHODS, Method
from demarcate.cli.display import showing_progress
from demarcate.core.progress import listening, steps
from demarcate.splitting.mixture import ITERATIONS, TOLERANCE
from demarcate.splitting.options import Sampling
from demarcate.splitting.partition import RESTARTS
from demarcate.splitting.simulate import SimulatedClump, balanced_error, overlapping_ellipses

LITERAL_CLUMPS = {2: 5 * COUNTS, 3: (2,)}
"""The K of each clump that is replicated literally; one in 3-D takes about a minute."""
SAMPLING_CLUMPS = 100 * COUNTS


def literal(inside: np.ndarray, count: int, spacing: Sequence[float]) -> np.ndarray:
    """The paper's recipe: repeat each pixel by its rounded distance, and fit a mixture."""
    pixels = np.argwhere(inside) * np.array(spacing)
    repeats = np.rint(ndimage.distance_transform_edt(inside, spacing)[inside]).astype(int)
    model = GaussianMixture(
        count, n_init=RESTARTS, max_iter=ITERATIONS, tol=TOLERANCE, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(np.repeat(pixels, repeats, axis=0))
    labels = np.zeros(inside.shape, np.int32)
    labels[inside] = model.predict(pixels) + 1
    return labels


def sampled(inside: np.ndarray, count: int, spacing: Sequence[float], sampling: str) -> np.ndarray:
    """PR with one of the ways to thin a clump."""
    options: dict[str, Any] = {
        "count": count,
        "spacing": spacing,
        "method": "pr",
        "sampling": sampling,
    }
    return demarcate.split(inside, **options).labels


def measure(name: str, method: Method, clumps: list[SimulatedClump]) -> float:
    """Print the time for a clump and the mean error, and return that time."""
    seconds, errors = 0.0, []
    for mask, members, _ in steps(clumps, name, len(clumps)):
        start = time.process_time()
        with listening(None):
            labels = method(mask, len(members), (1.0,) * mask.ndim)
        seconds += (time.process_time() - start) / len(clumps)
        errors.append(balanced_error(members, labels))
    print(f"  {name:12} {1000 * seconds:9.1f} ms  error {np.mean(errors):.1%}", flush=True)
    return seconds


def many_objects(side: int = 32, width: int = 15) -> None:
    """One clump of `side`² touching discs."""
    offsets = np.indices((side * width, side * width)) % width - width // 2
    mask = np.pad(np.hypot(*offsets) < width / 2 + 0.1, 1)
    print(f"One clump of {side**2} discs")
    for name in ("Default", "PR"):
        start = time.process_time()
        METHODS[name](mask, side**2, (1.0, 1.0))
        print(f"  {name:12} {time.process_time() - start:9.1f} s")


def main() -> None:
    rng = np.random.default_rng(0)
    with threadpool_limits(1), showing_progress():
        for ndim, counts in LITERAL_CLUMPS.items():
            clumps = [overlapping_ellipses(count, ndim, seed=rng) for count in counts]
            print(f"{ndim}-D, {len(clumps)} clumps")
            METHODS["Default"](clumps[0].mask, 2, (1.0,) * ndim)  # loads the compiled code
            measure("Default", METHODS["Default"], clumps)
            ours = measure("PR", METHODS["PR"], clumps)
            print(f"  PR is {measure('Literal', literal, clumps) / ours:.0f} times as fast")
        clumps = [overlapping_ellipses(count, seed=rng) for count in SAMPLING_CLUMPS]
        print(f"PR by sampling, 2-D, {len(clumps)} clumps")
        for sampling in get_args(Sampling):
            measure(sampling, partial(sampled, sampling=sampling), clumps)
        many_objects()


if __name__ == "__main__":
    main()
