"""Let the cell model look at a field tile by tile, and keep its cells for later tasks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from demarcate.core.executor import Executor, Job
from demarcate.core.grid import Grid, slices
from demarcate.models import tiles


def paint_cells(
    executor: Executor[Job],
    grid: Grid,
    name: str,
    predictor: tiles.TilePredictor,
    find: Callable[..., tiles.Found],
) -> tuple[np.ndarray, float]:
    """`find` takes the job, a tile and the keyword `predictor`. Returns what `paint_tiles` does."""
    store = executor.job.store
    each = partial(executor.each, partial(find, predictor=predictor), title="Finding cells")
    labels = store.volume(f"{name}-labels", grid.shape)
    confidence, missed = tiles.paint_tiles(predictor.tiles(), each, labels, executor.at_once)
    store.save(name, confidence=confidence)
    return confidence, missed


def painted_labels(job: Job, name: str, box: np.ndarray, ndim: int) -> np.ndarray:
    volume = np.asarray(job.store.volume(f"{name}-labels")[slices(box)])
    return volume if ndim == 3 else volume[0]


def painted_confidence(job: Job, name: str) -> np.ndarray:
    """For each label from 1."""
    return job.store.load(name, "confidence")[0]
