"""The whole cells of nuclei, or the nuclei of whole cells, as the cell model finds them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from scipy import ndimage

from demarcate.core.executor import ArrayStore, Executor
from demarcate.core.fields import Field
from demarcate.core.grid import extent, read, slices, whole_box, widened
from demarcate.geometry.clumps import best_of_each
from demarcate.geometry.overlaps import Overlaps
from demarcate.models.appearance import find_appearance, levels_of, with_nuclei
from demarcate.models.model import as_model
from demarcate.models.sample import as_plane, sample_windows
from demarcate.models.tiles import Found, PaddedTile, TilePredictor, paint_tiles
from demarcate.objects.labels import Labels
from demarcate.objects.store import Specimen, SpecimenJob

_LONGEST = 8
"""In typical diameters: no cell reaches farther from its nucleus."""
_BLUR = 3
"""In pixels: how far the picture of a nucleus reaches beyond it."""
_DRAWN = 0.3
"""How bright that picture is. In a real stain, most nuclei are far below the brightest."""


@dataclass(frozen=True, eq=False)
class Companions:
    """Those of one field. Their numbers have nothing to do with the objects' IDs."""

    store: ArrayStore
    name: str
    reach: np.ndarray
    """In pixels along z, y and x: how far from an object its companion may lie."""

    def __call__(self, box: np.ndarray) -> np.ndarray:
        return np.asarray(self.store.volume(self.name)[slices(box)])


def find_companions(
    executor: Executor[SpecimenJob], field: Field, labels: Labels, model: str | None
) -> Companions:
    """Of the objects with these `labels`. `model` names one of the general models."""
    specimen, store, name = executor.job.specimen, executor.job.store, uuid4().hex
    image, cells = specimen.image, specimen.measures.cells is not None
    specimen.measures.check_channels(image.channels * specimen.has_intensities)
    box, spacing = whole_box(image, field), image.calibration.spacing(field.ndim)

    sample = [as_plane(_read(specimen, labels, *w)) for w in sample_windows(image, [field], box)]
    channels, find = (with_nuclei(0, 1), "cells") if cells else ((0,), "nuclei")
    appearance = find_appearance(spacing[-2:], sample, as_model(model), [channels], find)
    levels = levels_of(sample, channels, as_model(model))
    if cells:
        levels = replace(levels, units=(*levels.units[:2], levels.units[2] / _DRAWN))
    predictor = TilePredictor(field, box, spacing, appearance, levels)
    task = partial(_find, predictor=predictor, labels=labels, model=model)
    volume = store.volume(name, extent(box))
    each: Callable[..., Any] = partial(executor.each, task, title=f"Finding the {find}")
    paint_tiles(predictor.tiles(), each, volume, executor.at_once)
    return Companions(store, name, np.ceil(_LONGEST * predictor.widths).astype(int))


def _find(
    job: SpecimenJob, tile: PaddedTile, predictor: TilePredictor, labels: Labels, model: str | None
) -> Found:
    pixels = partial(_read, job.specimen, labels, predictor.field)
    return predictor.find(pixels, as_model(model), None, tile)


def _read(specimen: Specimen, labels: Labels, field: Field, box: np.ndarray) -> np.ndarray:
    """The stain and, for whole cells, a picture of the nuclei that is drawn from their labels.

    So the model sees the nuclei as the user has them, whatever they were found in.
    """
    if (cells := specimen.measures.cells) is None:
        return read(specimen.image, field, box, specimen.measures.nuclei)
    wide = widened(box, [_BLUR + 1] * 2, whole_box(specimen.image, field))
    around = labels(wide)
    parted = (around > 0) & (ndimage.maximum_filter(around, 3, axes=(-2, -1)) == around)
    drawn = ndimage.gaussian_filter(parted.astype(np.float32), 1, radius=_BLUR, axes=(-2, -1))
    return np.stack(
        [read(specimen.image, field, box, cells)[0], drawn[slices(box, wide, field.ndim)]]
    )


class Pairs(NamedTuple):
    """The compartment that goes with each object of a crop."""

    labels: np.ndarray
    """With the numbers of the objects."""
    number: np.ndarray
    """For each object from 0: the number that its compartment has in `labels`, or 0."""
    nuclei: np.ndarray
    """For each object from 1: how many nuclei its cell has."""


def _holders(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """For each inner label from 0, the outer one that holds most of it, or 0."""
    pairs, holders = Overlaps.of(inner, outer), np.zeros(inner.max(initial=0) + 1, np.int32)
    held = pairs.most_of_true
    holders[pairs.true_ids[pairs.true[held]]] = pairs.found_ids[pairs.found[held]]
    return holders


def cells_of(nuclei: np.ndarray, found: np.ndarray) -> Pairs:
    """A cell with several nuclei stays whole, and has the number of the largest."""
    holders = _holders(nuclei, found)
    largest = best_of_each(holders, np.bincount(nuclei.ravel()))
    numbers = np.zeros(found.max(initial=0) + 1, np.int32)
    numbers[holders[largest]] = largest * (holders[largest] > 0)
    number = numbers[holders]
    count = np.where(number > 0, np.bincount(number)[number], np.nan)
    return Pairs(np.where(nuclei > 0, number[nuclei], numbers[found]), number, count[1:])


def nuclei_of(cells: np.ndarray, found: np.ndarray) -> Pairs:
    """What a nucleus has outside its cell is cut off."""
    holders, numbers = _holders(found, cells), np.arange(cells.max(initial=0) + 1)
    count = np.bincount(holders, minlength=len(numbers))
    return Pairs(cells * (holders[found] == cells), numbers * (count > 0), count[1:])
