"""Time and memory at ten times the length: `python -m benchmarks.tracking.scaling`.

The whole command runs, from a TIFF file to all result files, in a fresh process for each movie.
A third movie is as long as the second but as few in cells as the first, to tell the memory that
goes with cells from any that goes with pixels.
"""

import multiprocessing
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.data import OUTPUT
from demarcate.commands.catalogue import TRACK
from demarcate.commands.contract import Request
from demarcate.commands.results import write_results
from demarcate.io.read import read_image
from demarcate.learn.tracking.movies import Scene, frames
from demarcate.options.track import TrackOptions

SCENE = Scene(shape=(768, 768), radius=24, cover=0.12, frames=400, division=0.003, death=0.003)
LENGTHS = (40, 400)
FOLDER = OUTPUT / "tracking"


def _write_movie(masks: list[np.ndarray], name: str) -> Path:
    path = FOLDER / f"{name}.tif"
    planes = (np.unpackbits(mask).reshape(SCENE.shape) * 255 for mask in masks)
    shape = (len(masks), *SCENE.shape)
    tifffile.imwrite(path, planes, shape=shape, dtype="u1", imagej=True, metadata={"axes": "TYX"})
    return path


def _run(path: Path) -> int:
    outcome = TRACK.run(Request(read_image(path, lazy=True)), TrackOptions())
    return write_results(outcome, FOLDER / "results", path.stem).rows


def _measure(warm_up: Path, path: Path) -> tuple[int, float, float]:
    """Cells in all frames, CPU seconds, and the process's peak resident megabytes."""
    _run(warm_up)
    start = time.process_time()
    rows = _run(path)
    seconds = time.process_time() - start
    return rows, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    masks = [np.packbits(labels > 0) for labels, _ in frames(SCENE, 0)]
    warm_up = _write_movie(masks[:5], "warm-up")
    paths = [_write_movie(masks[:length], str(length)) for length in LENGTHS]
    corner = np.zeros(SCENE.shape, bool)
    corner[:220, :220] = True
    paths.append(_write_movie([mask & np.packbits(corner) for mask in masks], "sparse"))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        pool.submit(_run, warm_up).result()  # compiling would count towards the peak
        results = [pool.submit(_measure, warm_up, path).result() for path in paths]
    print("frames  megapixels  cells  CPU seconds  peak MB")
    for length, (rows, seconds, peak) in zip((*LENGTHS, len(masks)), results, strict=True):
        pixels = length * np.prod(SCENE.shape) / 1e6
        print(f"{length:6}  {pixels:10.0f}  {rows:5}  {seconds:11.1f}  {peak:7.0f}")
    cells, seconds, peak = np.divide(results[1], results[0])
    print(f"{cells:.1f} times the cells, {seconds:.1f} times the time, {peak:.2f} times the memory")


if __name__ == "__main__":
    main()
