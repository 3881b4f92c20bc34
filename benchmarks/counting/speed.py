"""Time of `split` beside ImageJ's Watershed: `python -m benchmarks.counting.speed`."""

import time
from collections.abc import Callable, Sequence

import numpy as np

import demarcate
from benchmarks import peers
from benchmarks.data import cell_images
from training.counting import simulate

ROUNDS = 7


def split_seconds(
    masks: Sequence[np.ndarray], clock: Callable[[], float] = time.process_time
) -> float:
    start = clock()
    for mask in masks:
        demarcate.split(mask)
    return clock() - start


def against_watershed(masks: Sequence[np.ndarray]) -> None:
    """The two take turns. The first two rounds warm up Java and Numba, and do not count."""
    for name, clock in (("CPU", time.process_time), ("elapsed", time.perf_counter)):
        timers = (split_seconds, peers.watershed_seconds)
        rounds = [[timer(masks, clock) for timer in timers] for _ in range(ROUNDS + 2)]
        own, peer = 1000 * np.median(rounds[2:], axis=0) / len(masks)
        print(f"A BBBC039 mask, {name}: {own:.1f} ms, {own / peer:.2f} of the Watershed's")


def growth(name: str, small: np.ndarray, large: np.ndarray) -> None:
    """Compare one large mask with a small one, ten times over, in CPU time."""
    rounds = [(split_seconds([small] * 10) / 10, split_seconds([large])) for _ in range(4)]
    before, after = np.median(rounds[1:], axis=0)
    print(
        f"{name}: {large.size / small.size:.1f} times the pixels, {after / before:.1f} times the "
        f"time ({1000 * before:.0f} ms, {1000 * after:.0f} ms)"
    )


def main() -> None:
    masks = [labels > 0 for labels in cell_images("bbbc039", "validation")]
    against_watershed(masks)
    field = np.pad(np.hstack(masks[:3]), 1)
    growth("More objects", field, np.tile(field, (10, 1)))
    growth("Larger objects", field, np.kron(field, np.ones((3, 3), bool)))
    rng = np.random.default_rng(2024)
    sheets = [simulate.sheet(rows, 10, rng) for rows in (25, 80)]
    growth("A confluent sheet", sheets[0] > 0, sheets[1] > 0)
    found = demarcate.split(sheets[1] > 0)
    print(f"Its {sheets[1].max():,} nuclei in {found.clump.max()} clump: {len(found):,} found")


if __name__ == "__main__":
    main()
