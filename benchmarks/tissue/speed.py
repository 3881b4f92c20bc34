"""Time and memory on a picture of the paper's size, beside scikit-learn's k-means.

python -m benchmarks.tissue.speed
"""

import multiprocessing
import resource
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.data import DATA
from demarcate import classify
from demarcate.tissue.options import TissueMethod
from training.tissue.images import five_colours, labelled_set

SHAPE = (1037, 1388)
CLASSES = 5
METHODS = get_args(TissueMethod)


def mosaic(shape: tuple[int, int]) -> np.ndarray:
    """The unstained tiles, side by side, as 8-bit RGB."""
    tiles = [entry.image for entry in labelled_set(DATA, "unstained-darkfield")]
    block = np.vstack([np.hstack(tiles[row : row + 4]) for row in range(0, len(tiles), 4)])
    rows, columns = (np.arange(n) % size for n, size in zip(shape, block.shape, strict=False))
    return block[rows][:, columns].copy()


def _seconds(work: Callable[[], object]) -> float:
    """The median of three runs, after one to warm up."""
    return float(np.median(timeit.repeat(work, number=1, repeat=4)[1:]))


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _extra_memory(method: TissueMethod) -> float:
    """In a new process: how far the image and the first call raise the peak after the imports."""
    before = _peak_megabytes()
    classify(mosaic(SHAPE), classes=CLASSES, method=method)
    return _peak_megabytes() - before


def main() -> None:
    # A child starts with its parent's peak, so these come before anything large.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        memory = dict(zip(METHODS, pool.map(_extra_memory, METHODS, chunksize=1), strict=True))
    pictures = {
        "unstained": mosaic(SHAPE),
        "five colours": (255 * five_colours(29, SHAPE).image).clip(0, 255).astype(np.uint8),
    }
    print("| Picture | Method | Seconds | Against k-means |\n|---|---|---|---|")
    times = {}
    for name, image in pictures.items():
        pixels = image.reshape(-1, 3).astype(np.float32)
        peer = _seconds(partial(KMeans(CLASSES, n_init=1, random_state=0).fit, pixels))
        print(f"| {name} | k-means | {peer:.2f} | 1 |")
        for method in METHODS:
            own = _seconds(partial(classify, image, classes=CLASSES, method=method))
            times[name, method] = own
            print(f"| {name} | {method} | {own:.2f} | {own / peer:.2f} |")
    large = mosaic((2 * SHAPE[0], 5 * SHAPE[1]))
    for method in METHODS:
        tenfold = _seconds(partial(classify, large, classes=CLASSES, method=method))
        print(
            f"{method}: {memory[method]:.0f} MB beyond the imports; ten times the pixels take "
            f"{tenfold / times['unstained', method]:.1f} times as long"
        )


if __name__ == "__main__":
    main()
