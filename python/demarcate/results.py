"""What Python's functions return: a command's result, with its views and its edits.

What it takes to measure, to draw and to write is imported on first use.
"""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from demarcate import measuring, views
from demarcate.core.channels import numbered_column
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import extent
from demarcate.core.image import Calibration, Image
from demarcate.correction import outlines
from demarcate.correction.clicking import clicked
from demarcate.correction.options import CorrectOptions
from demarcate.correction.picking import covered
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.runs import paint
from demarcate.inputs.pooled import PooledResult
from demarcate.io.guard import Destination
from demarcate.io.preview import encode_picture, preview, rims
from demarcate.io.raster import roi_pixels
from demarcate.io.rois import place_of
from demarcate.objects.edits import repainted, undone
from demarcate.objects.link_edits import DOUBTFUL_LINK, TrackEdit
from demarcate.objects.rois import ellipses_of
from demarcate.objects.store import Objects
from demarcate.objects.tracks import edit_tracks, parents_of

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from matplotlib.axes import Axes

    from demarcate.tissue.model import TissueModel
    from demarcate.tissue.result import Tissue
    from demarcate.tissue.spectra import Spectra
    from demarcate.views.outcome import Outcome


class _Shown:
    """A result that saves what its command would, and that a notebook shows as a picture."""

    _NAME = "image"
    _result: Any
    _axes: str
    """Those of "TZC" that its arrays have even at a length of 1."""

    def save(
        self, folder: str | os.PathLike[str], name: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the files that the shell writes, as `folder/KIND/name.SUFFIX`.

        The name is "image" by default, and "movie" for tracks. Raises `InputError` if one of the
        files is there already, unless `overwrite` is set.
        """
        from demarcate.run.saving import Saver

        Saver(folder, self._NAME if name is None else name, overwrite).save(self._outcome())

    def _outcome(self) -> "Outcome":
        return views.outcome_of(self._result)

    def _squeezed(self, pixels: np.ndarray) -> np.ndarray:
        """From the axes T, Z, C, Y, X."""
        sizes = zip("TZC", pixels.shape, strict=False)
        return pixels[tuple(slice(None) if n > 1 or a in self._axes else 0 for a, n in sizes)]

    def _picture(self) -> np.ndarray:
        outcome = self._outcome()
        return preview(outcome.labels, outcome.backdrop, outcome.rois())

    def _repr_png_(self) -> bytes:
        return encode_picture(self._picture())


def _one_by_one(cells: Sequence[Any]) -> list[Any]:
    """With lists, and arrays or columns of IDs, unpacked. A tuple is a point."""
    lists = (c if isinstance(c, list) or getattr(c, "ndim", 0) == 1 else [c] for c in cells)
    return [cell for each in lists for cell in each]


class ObjectsResult(_Shown):
    """The objects of an image. Row `i` of every array of values belongs to the label `ids[i]`.

    An edit returns new objects, in which those that it did not touch keep their IDs. It takes an
    object by its ID, by a point in it as a tuple of indices into `labels`, or by a mask.
    """

    def __init__(self, objects: Objects, axes: str = "") -> None:
        self._result: Objects = objects
        self._axes = axes

    def __getstate__(self) -> dict[str, Any]:
        """Pixels that were left in their file go along."""
        specimen = self._result.specimen
        image = replace(specimen.image, pixels=np.asarray(specimen.image.pixels), alpha=None)
        objects = self._result.with_parts(
            self._result.parts, specimen=replace(specimen, image=image)
        )
        return {**vars(self), "_result": objects}

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} objects in {' x '.join(map(str, self.shape))} pixels>"

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `labels`."""
        return self._squeezed(np.broadcast_to(np.int32(0), self._five_axes)).shape

    @property
    def _five_axes(self) -> tuple[int, ...]:
        t, z, _, y, x = self._result.image.pixels.shape
        return t, z, len(self._result.channels), y, x

    @cached_property
    def labels(self) -> np.ndarray:
        """int32, with 0 on the background. Frames, slices and channels come first, if several."""
        return self._assembled([part.labels(part.box) for part in self._result.parts])

    def _assembled(self, fields: Sequence[np.ndarray]) -> np.ndarray:
        if len(fields) == 1:
            return fields[0].reshape(self.shape).copy()
        pixels, objects = np.zeros(self._five_axes, np.int32), self._result
        for field, labels in zip(objects.by_field, fields, strict=True):
            pixels[field.t, field.depth, objects.channels.index(field.c)] = labels
        return self._squeezed(pixels)

    def _known(self, name: str) -> np.ndarray:
        parts = self._result.parts
        return np.concatenate([p.known.get(name, np.full(len(p.ids), np.nan)) for p in parts])

    @property
    def ids(self) -> np.ndarray:
        return self._known("id")

    @property
    def clump(self) -> np.ndarray:
        """The number, from 1 in scan order, of the connected clump that each object came from."""
        return self._known("clump")

    @property
    def count(self) -> np.ndarray:
        """K: the number of objects that each one's clump was split into, before any filter."""
        return self._known("k")

    @property
    def confidence(self) -> np.ndarray:
        """From 0 to 1: how likely each object is one whole cell."""
        return self._known("confidence")

    @property
    def ellipses(self) -> Ellipses:
        """Each object's fitted ellipse or, where it needed no fit, that of its own pixels."""
        found = [ellipses_of(part, self.spacing) for part in self._result.parts]
        return Ellipses(*map(np.concatenate, zip(*found, strict=True)))

    @property
    def calibration(self) -> Calibration:
        return self._result.image.calibration

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.calibration.spacing(self._result.ndim)

    @property
    def unit(self) -> str:
        return self.calibration.unit

    @property
    def quality(self) -> Any:
        """From 0 to 1: the F1 that the model expects of this result. None if no model found it."""
        return self._result.facts.get("quality")

    @property
    def channel(self) -> int | None:
        """The channel, from 0, that they were found in. None for several together."""
        number = self._result.facts.get("channel")
        return None if number is None else int(number) - 1

    @property
    def find(self) -> Any:
        """What the model looked for: "nuclei" or "cells"."""
        return self._result.facts.get("find")

    @property
    def diameter(self) -> Any:
        """The typical diameter that the model looked for."""
        return self._result.facts.get("diameter")

    @property
    def model_digest(self) -> Any:
        """Of the cell model that found or guided them, if one did."""
        return self._result.facts.get("model")

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about this result."""
        return tuple(views.objects.notes_of(self._result))

    @property
    def flags(self) -> tuple[str, ...]:
        """Why numbers in `table` or `summary` are left empty."""
        return measuring.tables.measured(self._as_labelled).flags

    def _table(self, kind: str | None = None) -> Any:
        exists = kind is None or kind in measuring.tables.measured(self._as_labelled).tables
        return views.objects.shown_table(self._as_labelled, kind, first=0) if exists else None

    @property
    def _as_labelled(self) -> Objects:
        """With whatever the user has written into `labels`."""
        objects, (part, *others) = self._result, self._result.parts
        if others or "labels" not in vars(self):
            return objects
        now = repainted(part, self.labels.reshape(extent(part.box)))
        return objects if now is part else objects.with_parts([now])

    def _outcome(self) -> "Outcome":
        return views.outcome_of(self._as_labelled)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each object in each frame. It is made when first read."""
        return self._table()

    @cached_property
    def spots(self) -> "pd.DataFrame | None":
        """With `spots`: one row for each spot, with its `parent`."""
        return self._table("spots")

    @cached_property
    def regions(self) -> "pd.DataFrame | None":
        """With `by_region`: the count and density in each region."""
        return self._table("regions")

    @cached_property
    def phenotypes(self) -> "pd.DataFrame | None":
        """With markers in `positive`: each type's count, share and density, also by region."""
        return self._table("phenotypes")

    @property
    def summary(self) -> dict[str, float]:
        """The count, covered area, density, and share of positive cells, as means over frames."""
        frames, count = self._result.image.frames, len(measuring.tables.on_tissue(self.table))
        return {
            "count": count / frames if frames > 1 else count,
            **views.objects.totals_of(self._as_labelled),
        }

    def to_anndata(self) -> "AnnData":
        """Cells by channels, with each one's mean. It needs the `anndata` extra.

        The table's other columns are in `obs`, and x, y and any z in `obsm["spatial"]`.
        """
        from anndata import AnnData

        specimen = self._result.specimen
        numbers = [f"c{c + 1}" for c in range(specimen.image.channels * specimen.has_intensities)]
        means = [specimen.measures.heading(f"mean_{number}") for number in numbers]
        table = self.table.rename(index=str)
        centres = table.filter(["x", "y", "z"])
        texts = dict.fromkeys(table.select_dtypes(exclude="number"), "category")
        cells = AnnData(
            table[means].to_numpy(np.float32),
            table.drop(columns=[*means, *centres]).astype(texts),
            obsm={"spatial": centres.to_numpy(float)},
        )
        cells.var_names = list(specimen.image.names or numbers)[: len(numbers)]
        return cells

    def _grown(self, kind: str) -> np.ndarray | None:
        parts, rows = self._result.parts, measuring.rows.rows_of(self._as_labelled)
        if kind not in rows[0].grown:
            return None
        return self._assembled([paint(*rows[n].grown[kind], p.box) for n, p in enumerate(parts)])

    @property
    def rings(self) -> np.ndarray | None:
        """With `ring`: the rings as labels, without their nuclei."""
        return None if (rings := self._grown("rings")) is None else rings * (self.labels == 0)

    @property
    def cells(self) -> np.ndarray | None:
        """With `cells`: the whole cells, each under the label of its largest nucleus."""
        return self._grown("cells")

    @property
    def nuclei(self) -> np.ndarray | None:
        """With `nuclei`: the nuclei, under the labels of their cells."""
        return self._grown("nuclei")

    def plot(self, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the outlines on the image or, for a marker or a `column`, its histogram."""
        if column is None:
            return views.plots.show(self._picture(), ax)
        axes, objects = views.plots.axes_or_new(ax), self._as_labelled
        measures = measuring.tables.measured(objects).measures
        markers = {marker.name: marker.column for marker in measures.markers}
        column = markers.get(column) or numbered_column(column, measures.names)
        views.plots.draw_histogram(axes, views.objects.table_of(objects, first=0), column, measures)
        return axes

    def add(self, mask: Any, to: int | None = None) -> Self:
        """Make the free pixels of `mask` a new object, or add them `to` the one of that ID.

        A point, as a tuple, is a click: the cell model outlines the cell there, which takes the
        place of an outline that was wrong.
        """
        field, voxels = self._voxels(mask)
        if isinstance(mask, tuple) and np.ndim(mask) == 1 and to is None:
            return self._new(clicked(self._as_labelled, field, voxels[0]))
        return self._new(outlines.add(self._as_labelled, field, voxels, to))

    def delete(self, cell: Any, *others: Any, frame: int | None = None) -> Self:
        """Remove these objects. `frame` is for IDs that occur in several."""
        if not (cells := _one_by_one([cell, *others])):
            return self
        return self._new(outlines.delete(self._as_labelled, *self._named(cells, frame)))

    def merge(self, *objects: Any, frame: int | None = None) -> Self:
        """Make these objects one, which keeps the lowest ID."""
        return self._new(outlines.merge(self._as_labelled, *self._named(objects, frame)))

    def split(
        self, cell: Any, count: int = 2, *, seeds: Any = (), frame: int | None = None
    ) -> Self:
        """Divide an object into `count`, or into one for each of `seeds`, the points in it."""
        count = CorrectOptions.from_python({"count": count}).count
        field, ids = self._named([cell], frame)
        points = np.array([self._voxels(tuple(seed))[1][0] for seed in seeds], int).reshape(-1, 3)
        if not np.isin(outlines.labels_at(self._as_labelled.part(field), points), ids).all():
            raise InputError("A seed lies outside the object. Move it in, or remove it.")
        return self._new(outlines.split(self._as_labelled, field, ids, count, points))

    def undo(self) -> Self:
        """Take back the last edit."""
        return self._new(undone(self._as_labelled)[0])

    def _new(self, objects: Objects) -> Self:
        return type(self)(objects, self._axes)

    def _voxels(self, where: Any) -> tuple[Field, np.ndarray]:
        """The one field of a point or a mask, and its rows of z, y and x there."""
        shape, objects = self.shape, self._result
        if isinstance(where, tuple) and np.shape(where) == (len(shape),):
            indices = np.floor(np.array([where], float) + 0.5)
            if not ((indices >= 0) & (indices < shape)).all():
                raise InputError(f"The point {where} lies outside the labels, of shape {shape}.")
        elif np.shape(where) != shape or not len(indices := np.argwhere(where)):
            raise InputError(
                f"Give an ID, a point as a tuple, or a mask of shape {shape} with pixels."
            )
        flat = np.ravel_multi_index(tuple(indices.astype(int).T), shape)
        t, z, c, y, x = np.unravel_index(flat, self._five_axes)
        planar = objects.ndim == 2
        if np.ptp(t) or np.ptp(c) or (planar and np.ptp(z)):
            raise InputError("An edit is made in one plane or volume at a time.")
        field = Field(int(t[0]), int(z[0]) if planar else None, objects.channels[c[0]])
        return field, np.column_stack([0 * z if planar else z, y, x])

    def _named(self, cells: Sequence[Any], frame: int | None) -> tuple[Field, list[int]]:
        found: list[tuple[Field, int]] = []
        for cell in _one_by_one(cells):
            if isinstance(cell, Integral):
                parts = (p for p in self._as_labelled.parts if frame in (None, p.field.t))
                if not (fields := [part.field for part in parts if cell in part.ids]):
                    raise InputError(f"There is no object {cell}.")
                found += [(field, int(cell)) for field in fields]
            else:
                field, voxels = self._voxels(cell)
                found += product([field], covered(self._as_labelled.part(field), voxels))
        if len({field for field, _ in found}) != 1:
            raise InputError(
                "These objects lie in several frames or slices. Give 'frame', or points."
                if found
                else "There is no object there."
            )
        return found[0][0], list(dict.fromkeys(label for _, label in found))


class TracksResult(ObjectsResult):
    """Cells numbered from 1 in the order in which they appear. Frames count from 0.

    An edit raises `InputError` if it names a track or a frame that is not there.
    """

    _NAME = "movie"

    def __len__(self) -> int:
        return len(np.unique(self.ids))

    def __repr__(self) -> str:
        return f"<Tracks of {len(self)} cells in {self.shape[0]} frames>"

    @property
    def interval(self) -> float:
        """The time between frames; 1 where it is unknown, and times are in frames."""
        return self.calibration.interval or 1.0

    @property
    def parents(self) -> dict[int, int]:
        """The mother of each cell that was born in the movie."""
        return parents_of(self._result)

    @property
    def edits(self) -> tuple[TrackEdit, ...]:
        """Those of the links. Pass them to `demarcate.track` to have them made again."""
        return tuple(edit.track for edit in self._result.edits if edit.track)

    def frame(self, t: int) -> np.ndarray:
        """The labels of one frame, without loading the others."""
        part = self._result.parts[t]
        return part.labels(part.box)

    @cached_property
    def labels(self) -> np.ndarray:
        """The whole label movie as int32: a cell keeps its label, and 0 is background."""
        labels = np.empty(self.shape, np.int32)
        for t in range(len(labels)):
            labels[t] = self.frame(t)
        return labels

    @cached_property
    def tracks(self) -> "pd.DataFrame":
        """One row for each cell: its family, its fate, and how it moved."""
        return self._table("tracks")

    @property
    def doubtful(self) -> "pd.DataFrame":
        """The rows of `table` whose link from the frame before is worth a look, worst first."""
        rows = self.table[self.table["link_confidence"] < DOUBTFUL_LINK]
        return rows.sort_values("link_confidence", kind="stable")

    def link(self, earlier: int, later: int, frame: int | None = None) -> Self:
        """Let track `later`, from its start or from `frame`, go on from track `earlier`.

        What followed `earlier` there becomes a track of its own.
        """
        return self._new(edit_tracks(self._result, "link", [earlier, later], frame))

    def unlink(self, cell: int, frame: int | None = None) -> Self:
        """Begin a new track in `frame` or, without one, part `cell` from her mother."""
        return self._new(edit_tracks(self._result, "unlink", [cell], frame))

    def set_parent(self, cell: int, parent: int, frame: int | None = None) -> Self:
        """Make `cell`, from its start or from `frame`, a daughter of `parent`.

        If the mother's track goes on, the rest of it becomes the other daughter.
        """
        return self._new(edit_tracks(self._result, "parent", [parent, cell], frame))

    def delete(self, cell: Any, *others: Any, frame: int | None = None) -> Self:
        """Remove tracks, by their IDs, from every frame. A point or `frame` removes one outline."""
        cells = _one_by_one([cell, *others])
        if cells and frame is None and all(isinstance(each, Integral) for each in cells):
            return self._new(edit_tracks(self._result, "delete-track", cells, None))
        return super().delete(cells, frame=frame)

    def plot(self, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the trajectories or, for a `column` of `table`, its course in each cell."""
        plots = views.plots
        if column is None:
            plots.draw_trajectories(axes := plots.axes_or_new(ax), self.table, self.calibration)
        else:
            plots.check_column(self.table, column)
            plots.draw_course(axes := plots.axes_or_new(ax), self.table, column, self.calibration)
        return axes

    def _picture(self) -> np.ndarray:
        return self._outcome().pictures["trajectories"]()


class TissueResult(_Shown):
    """A classified image."""

    def __init__(self, tissue: "Tissue", axes: str = "") -> None:
        self._result: Tissue = tissue
        self._axes = axes
        self.notes = tuple(tissue.notes)
        """What the user should know about this result."""

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.labels.shape))
        return f"<{len(self.model.classes)} tissue classes in {shape} pixels>"

    @property
    def model(self) -> "TissueModel":
        return self._result.model

    @property
    def quality(self) -> float | None:
        """From 0 to 1, how well the model fits this image. A note tells of a poor fit."""
        return self._result.quality

    @property
    def spacing(self) -> tuple[float, ...]:
        return self._result.executor.job.image.calibration.spacing(self._result.ndim)

    def _channels_last(self, kind: str) -> np.ndarray:
        pixels = np.asarray(self._outcome().image(kind).pixels)
        return self._squeezed(np.moveaxis(pixels, 2, -1)[:, :, None])

    @cached_property
    def labels(self) -> np.ndarray:
        """uint8 class numbers in the input's spatial shape; 0 where nothing was classified."""
        tissue = self._result
        planes = np.stack([tissue.labels[tile.field](tile.box) for tile in tissue.tiles])
        t, z, _, y, x = tissue.executor.job.image.pixels.shape
        return self._squeezed(planes.reshape(t, z, 1, y, x))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each class: its name, colour, size and spectrum."""
        return views.tissue.tissue_outcome(self._result, first=0).table()

    @cached_property
    def stained(self) -> np.ndarray:
        """The digitally stained picture: uint8, with red, green and blue on the last axis."""
        return self._channels_last("stained")

    @cached_property
    def scores(self) -> np.ndarray:
        """float32 from 0 to 1, with the classes on the last axis in the order of the table."""
        return self._channels_last("scores")

    @property
    def spectra(self) -> "Spectra":
        """The class spectra, with `.before` and `.after` (μ and μ_avg) and `.plot()`."""
        return self._result.spectra

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the classes on the image, with a legend."""
        axes = views.plots.show(self._picture(), ax)
        views.plots.colour_key(axes, {entry.name: entry.colour for entry in self.model.classes})
        return axes

    def _picture(self) -> np.ndarray:
        outcome = self._outcome()
        return preview(outcome.labels, outcome.backdrop)


class Evaluation:
    """How well labels match the truth. `table` has a row for each image, and one for them all."""

    def __init__(
        self, scores: PooledResult, inputs: Sequence[Path], labels: Sequence[Image]
    ) -> None:
        assert scores.table is not None
        self._scores, self._inputs, self._labels = scores, inputs, labels
        self.notes, self.table = tuple(scores.notes), scores.table

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write what `demarcate evaluate` writes. `overwrite` moves earlier files aside."""
        Destination(Path(folder), self._inputs, overwrite).write(self._scores.files)

    def plot(self, index: int = 0, ax: "Axes | None" = None) -> "Axes":
        """Draw the labels of the image at `index` with their errors, in the plane that has most."""
        from demarcate.evaluation.command import ERROR_COLOURS

        image, errors = self._labels[index], self._scores.drawings[index]
        planes = [tuple(n or 0 for n in place_of(roi, image)[:2]) for roi in errors]
        t, z = max(planes, key=Counter(planes).__getitem__, default=(0, image.slices // 2))
        labels = image.frame(t)[z].max(axis=0)
        picture = np.where((labels != 0) & ~rims(labels), 110, 0)
        picture = np.repeat(picture[..., None], 3, axis=-1).astype(np.uint8)
        for roi in (roi for roi, plane in zip(errors, planes, strict=True) if plane == (t, z)):
            picture[roi_pixels(roi, labels.shape)] = ERROR_COLOURS[roi.name]
        axes = views.plots.show(picture, ax)
        axes.set_title(f"{image.name}: F1 {self.table['f1_50'].iloc[index]:.3f}", parse_math=False)
        views.plots.colour_key(
            axes, {kind: np.divide(rgb, 255) for kind, rgb in ERROR_COLOURS.items()}
        )
        return axes

    def _repr_png_(self) -> bytes:
        return encode_picture(views.plots.picture_of(lambda axes: self.plot(ax=axes), right=110))

    def __repr__(self) -> str:
        return self._scores.summary
