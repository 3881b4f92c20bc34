"""CPU time at ten times the frames and the cells: `python -m benchmarks.tracking.scaling`."""

import time

import numpy as np

import demarcate
from benchmarks.data import DATA
from training.tracking.lineages import real_movie
from training.tracking.movies import Scenario, simulate


def _seconds(movie: np.ndarray) -> float:
    start = time.process_time()
    len(demarcate.track(movie).tracks)
    return time.process_time() - start


def growth(movie: np.ndarray) -> str:
    """The movie is played forwards and backwards, or laid side by side."""
    longer = np.concatenate([movie, movie[::-1]] * 5)
    step = 0 if movie.dtype == bool else int(movie.max())
    copies = [np.where(movie, movie + k * step, 0).astype(movie.dtype) for k in range(10)]
    base = min(_seconds(movie) for _ in range(3))
    frames, cells = (_seconds(m) / base for m in (longer, np.concatenate(copies, axis=2)))
    return f"{base:.2f} s; {frames:.1f} times that for the frames, {cells:.1f} for the cells"


def main() -> None:
    print("Labels:", growth(real_movie(DATA, "epidermis").labels[:8].astype(np.int32)))
    print("Masks:", growth(simulate(Scenario(frames=8), 0).labels > 0))


if __name__ == "__main__":
    main()
