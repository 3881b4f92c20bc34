"""The default partition against PR on real nuclei: `python -m benchmarks.winter.nuclei`.

Each clump of a validation set's true masks is split into its true number of nuclei.
"""

import numpy as np

import demarcate
from benchmarks.data import CELL_SETS, EMBRYO_SPACING, cell_images, score
from benchmarks.peers import components
from demarcate.cli.display import showing_progress
from demarcate.core.progress import steps

SPECK = 20
"""The scorer's least size of an object, in pixels."""


def true_counts(truth: np.ndarray) -> list[int]:
    """For each clump in scan order, how many nuclei have more than a speck in it; at least 1."""
    clumps = components(truth > 0).astype(np.int64)
    base = int(truth.max()) + 1
    pairs, sizes = np.unique((clumps * base + truth)[truth > 0], return_counts=True)
    counts = np.bincount(pairs[sizes >= SPECK] // base, minlength=clumps.max() + 1)
    return np.maximum(counts[1:], 1).tolist()


def main() -> None:
    with showing_progress():
        for name in CELL_SETS:
            truths = cell_images(name, "validation")
            counts = [true_counts(truth) for truth in truths]
            spacing = EMBRYO_SPACING if truths[0].ndim == 3 else None
            for method in ("auto", "pr"):
                results = [
                    demarcate.split(truth > 0, count=count, spacing=spacing, method=method).labels
                    for truth, count in steps(zip(truths, counts, strict=True), name, len(truths))
                ]
                figures = score(truths, results)
                print(
                    f"{name:13} {method:5} F1 at IoU 0.8 {figures['f1_80']:.4f}"
                    f"  errors at IoU 0.5 {figures['errors']:4}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
