"""Cell types under spill, and the time for neighbours: `python -m benchmarks.markers`."""

import time
from itertools import product

import numpy as np
import pandas as pd
import tifffile

import demarcate
from demarcate.core.fields import Field
from demarcate.measuring.spatial import find_hot_spot, with_neighbours
from tests.measuring.panels import NAMES, phenotypes, spilling
from tests.support import SHARED

_SETS = ("cells/murphy_codex", "cells/bsst265", "cells/qpi", "cells/fly_sheets")
_FOLDERS = (*(f"{name}/validation" for name in _SETS), "unseen/aitslab_cells", "unseen/alizarine")


def types() -> None:
    """Of up to three fields of each set. A cell whose type is withheld counts as wrong."""
    print("| Outlines | Spill | Cells | Right by name | Withheld | Right by plain means |")
    for folder, spill in product(_FOLDERS, (1, 2)):
        files, rng = (
            sorted((SHARED / "data" / folder / "labels").iterdir()),
            np.random.default_rng(1),
        )
        planes = [labels for labels in map(tifffile.imread, files) if len(np.unique(labels)) > 60]
        rows = []
        for outlines, membrane in product(planes[:3], (False, True)):
            labels, image, truth = spilling(outlines, membrane, rng, spill)
            named, plain = (
                demarcate.measure(
                    labels, image, channel_axis=0, names=NAMES, positive=markers, shape=False
                ).table
                for markers in ("CD3,CD8", "mean_CD3,mean_CD8")
            )
            right = [table["phenotype"] == phenotypes(truth) for table in (named, plain)]
            rows += list(zip(right[0], named["positive"].isna(), right[1], strict=True))
        shares = " | ".join(f"{share:.1%}" for share in np.mean(rows, axis=0))
        print(f"| {folder} | {spill} | {len(rows):,} | {shares} |", flush=True)


def speed() -> None:
    """Four types, in scan order, 10 µm apart on average: a radius of 30 µm, and 0.2 mm²."""
    rng = np.random.default_rng(0)
    for count in (10**4, 10**5, 10**6):
        x, y = rng.uniform(0, 10 * count**0.5, (2, count))
        kinds = rng.integers(4, size=count)
        table = pd.DataFrame({"x": x, "y": np.sort(y), "positive": kinds == 0})
        start = time.process_time()
        with_neighbours(table, {f"{kind}+": kinds == kind for kind in range(4)}, 30)
        middle = time.process_time()
        find_hot_spot(table, 200_000, Field(0, 0, 0))
        seconds = middle - start, time.process_time() - middle
        print(f"{count:,} cells: neighbours {seconds[0]:.2f} s, hot spot {seconds[1]:.2f} s")


if __name__ == "__main__":
    types()
    speed()
