"""A classified image: the class map at once, tile by tile, and the rest when it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from demarcate.core.executor import Executor, Job, Workers
from demarcate.core.fields import Field, list_fields
from demarcate.core.grid import Tile, boxes_in, check_fields, extent, slices
from demarcate.core.parallel import thread_map
from demarcate.inputs.request import Request
from demarcate.objects.labels import Kept, Labels, joined, keep
from demarcate.tissue.adapting import FittedModel
from demarcate.tissue.layout import tissue_source
from demarcate.tissue.model import TissueModel
from demarcate.tissue.planes import softmax, winners
from demarcate.tissue.source import Bands, Window
from demarcate.tissue.spectra import Spectra, class_table, tally

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R")

_WIDE_HALO = 50
"""Beyond this, the rims of small windows cost more than large windows do."""
_TILE_VALUES = 2**25
"""A tile's pixels times its channels and classes."""


def _beliefs(model: TissueModel, source: Bands, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """A local operation: any window gets what the whole image would."""
    field, box = window
    values, usable = source.read(field, wide := source.around(box, model.halo))
    inner: tuple[Any, ...] = ..., *slices(box, wide, 2)
    return model.rule(model.scaling(values), usable)[inner], usable[inner]


def label_window(model: TissueModel, source: Bands, window: Window) -> np.ndarray:
    """The uint8 class map of `window`. It reads `model.halo` pixels beyond it."""
    beliefs, usable = _beliefs(model, source, window)
    numbers = np.zeros(len(beliefs), np.uint8)
    for entry in model.classes:
        numbers[list(entry.components)] = entry.id
    return numbers.take(winners(beliefs)) * usable


def score_window(model: TissueModel, source: Bands, window: Window) -> np.ndarray:
    """The (classes, y, x) scores of `window`: they sum to 1 where there is a class, else 0."""
    beliefs, usable = _beliefs(model, source, window)
    shares = softmax(beliefs) * usable
    return np.array([sum(shares[c] for c in entry.components) for entry in model.classes])


class ClassifyJob(Job):
    """A request, with the model as it applies to it."""

    def __init__(
        self, request: Request, stack: str, channels: int | None, fit: FittedModel
    ) -> None:
        self.stored, self.fit = request.image, fit
        self.model = (fit.local or fit.model).model_copy(update={"classes": fit.model.classes})
        self.tissue = replace(tissue_source(request, stack, channels), shading=fit.shading)
        image = self.tissue.image
        pixels = image.pixels.swapaxes(1, 2) if self.tissue.in_slices else image.pixels
        self.image = self.backdrop = replace(image, pixels=pixels)
        """With its bands as channels."""

    def windows(
        self, field: Field, box: np.ndarray, work: Callable[[Bands, Window, Any], R], task: str
    ) -> list[R]:
        """`work` on each window of a box, which is read once. It gets the window's place there."""
        wide = self.tissue.around(box, self.model.halo)
        tissue = replace(self.tissue, held=(wide, self.tissue.values(field, wide)))
        sides = 1, tissue.side(512 if self.model.halo > _WIDE_HALO else 256), tissue.side(512)
        parts = list(boxes_in(box, sides))
        return thread_map(lambda p: work(tissue, (field, p), slices(p, box, 2)), parts, task)

    def scores(self, field: Field, box: np.ndarray) -> np.ndarray:
        """float32 from 0 to 1, with the classes on axis 0."""
        scores = np.zeros((len(self.model.classes), *extent(box)[1:]), np.float32)

        def fill(tissue: Bands, window: Window, place: Any) -> None:
            if tissue.chosen(*window).any():
                scores[:, *place] = score_window(self.model, tissue, window)

        self.windows(field, box, fill, "Scoring the classes")
        return scores


@dataclass(frozen=True, eq=False)
class Tissue:
    executor: Executor[ClassifyJob]
    tiles: Sequence[Tile]
    labels: Mapping[Field, Labels]
    """Class numbers, and 0 where nothing was classified."""
    notes: Sequence[str]

    @classmethod
    def of(cls, executor: Executor[ClassifyJob], notes: Sequence[str]) -> "Tissue":
        """Apply the job's model."""
        job = executor.job
        check_fields(replace(job.image, pixels=job.image.pixels[:, :, :1]), "slices")
        budget = _TILE_VALUES // (job.image.channels + len(job.model.classes))
        grids = executor.grids(job.image, list_fields(job.image, "slices", [0]), budget)
        tiles = [tile for grid in grids for tile in grid.tiles()]
        found, pieces = executor.each(_classify, tiles, "Classifying"), dict[Field, list[Any]]()
        for tile, (kept, highest, _) in zip(tiles, found, strict=True):
            pieces.setdefault(tile.field, []).append((kept, tile.box, np.arange(1, highest + 1)))
        labels = {field: joined(job, parts, 2) for field, parts in pieces.items()}
        if missing := sum(count for *_, count in found):
            notes = [*notes, f"{missing} pixels are NaN or infinite, and have no class."]
        return cls(executor, tiles, labels, notes)

    @property
    def model(self) -> TissueModel:
        """As it is saved, and not as it was adapted to this image."""
        return self.executor.job.fit.model

    @property
    def quality(self) -> float | None:
        return self.executor.job.fit.quality

    @property
    def workers(self) -> Workers[ClassifyJob] | None:
        return self.executor if isinstance(self.executor, Workers) else None

    @cached_property
    def tallies(self) -> np.ndarray:
        """The sums behind the table, for each frame."""
        image = self.executor.job.image
        totals = np.zeros((image.frames, 256, 1 + 2 * image.channels))
        items = [(tile, self.labels[tile.field]) for tile in self.tiles]
        found = self.executor.each(_tally, items, "Measuring")
        for tile, sums in zip(self.tiles, found, strict=True):
            totals[tile.field.t, : len(sums)] += sums
        return totals

    @property
    def ndim(self) -> int:
        return 3 if self.executor.job.image.slices > 1 else 2

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each class in each frame: its name, colour, size and spectrum."""
        import pandas as pd

        calibration = self.executor.job.image.calibration
        spacing = calibration.spacing(self.ndim)
        frames = enumerate(class_table(self.model.classes, sums, spacing) for sums in self.tallies)
        tables = [pd.DataFrame({"id": own["id"], "frame": t} | own) for t, own in frames]
        return pd.concat(tables, ignore_index=True).assign(unit=calibration.unit)

    @cached_property
    def spectra(self) -> Spectra:
        return Spectra.of(self.executor.job.model, self.tallies.sum(axis=0))


def _classify(job: ClassifyJob, tile: Tile) -> tuple[Kept, int, int]:
    """The class map, its highest number, and the chosen pixels that hold no number."""
    labels = np.zeros(extent(tile.box)[1:], np.uint8)

    def fill(tissue: Bands, window: Window, place: Any) -> int:
        if chosen := int(np.count_nonzero(tissue.chosen(*window))):
            labels[place] = label_window(job.model, tissue, window)
        return chosen

    chosen = sum(job.windows(tile.field, tile.box, fill, "Classifying"))
    missing = chosen - int(np.count_nonzero(labels))
    return keep(job, f"classes-{tile.number}", labels, tile.box), int(labels.max()), missing


def _tally(job: ClassifyJob, item: tuple[Tile, Labels]) -> np.ndarray:
    tile, labels = item[0], item[1](item[0].box)

    def sums(tissue: Bands, window: Window, place: Any) -> np.ndarray:
        return tally(labels[place], tissue.stored(*window)[0])

    parts = job.windows(tile.field, tile.box, sums, "Measuring")
    return np.sum(parts, axis=0)[: int(labels.max()) + 1]
