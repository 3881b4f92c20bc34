"""The objects of one image. ROIs, tables and pictures are views of them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.executor import Executor, Job, Workers
from demarcate.core.fields import Field, list_fields
from demarcate.core.image import Image
from demarcate.inputs.mask_image import mask_channels
from demarcate.inputs.regions import Marked, given_regions
from demarcate.inputs.request import Request
from demarcate.objects.labels import Labels
from demarcate.objects.link_edits import TrackEdit
from demarcate.objects.measures import Measures

Facts = Mapping[str, float | int | str]
Known = Mapping[str, np.ndarray]
"""What is known of objects apart from their pixels, by column. Its "id" rises.

Finding them gives "clump", "k" and "confidence", and a fit its ellipses' "centre" and "shape".
Tracking gives "k", "parent" and "link_confidence". A value that is not known is NaN.
"""


@dataclass(frozen=True, eq=False)
class Specimen:
    """The image that objects lie on, and what is measured in it."""

    image: Image
    grey: bool | None
    """Whether it holds intensities rather than masks. None leaves that to a look at it."""
    measures: Measures = field(default_factory=Measures)
    regions: Marked | None = None
    model: Any = None
    """The cell model that the user named for it, as `as_model` takes it."""

    @classmethod
    def of(cls, request: Request, grey: bool | None, measures: Measures) -> "Specimen":
        """`grey` is said of the input itself. A second image holds intensities."""
        grey = True if "image" in request.images else grey
        image = replace(request.backdrop, names=measures.names or request.backdrop.names)
        return cls(image, grey, measures, given_regions(request))

    @cached_property
    def has_intensities(self) -> bool:
        if self.grey is not None:
            return self.grey
        masks = mask_channels(self.image, list_fields(self.image, "slices", [0]))
        return len(masks) < (1 if self.image.rgb else self.image.channels)


class SpecimenJob(Job):
    """A job that gives objects. The tasks that measure and draw them need only this of it."""

    def __init__(self, specimen: Specimen) -> None:
        self.specimen = specimen

    @property
    def backdrop(self) -> Image:
        return self.specimen.image


@dataclass(frozen=True, eq=False)
class Cell:
    """One object in one field, apart from the others."""

    field: Field
    known: Mapping[str, Any]
    """Its row of `Known`."""
    find: Callable[[], np.ndarray]
    rois: Sequence[ImagejRoi] = ()
    """The outlines and ellipses that it was read from, which stand for it as they are."""

    @classmethod
    def at(cls, field: Field, known: Mapping[str, Any], voxels: np.ndarray) -> "Cell":
        return cls(field, known, voxels.copy)

    @property
    def id(self) -> int:
        return int(self.known["id"])

    @property
    def key(self) -> tuple[Field, int]:
        return self.field, self.id

    @cached_property
    def voxels(self) -> np.ndarray:
        """Rows of z, y and x within its field. In a plane, z is 0."""
        return self.find()


class Edit(NamedTuple):
    """One change of the objects."""

    removed: Sequence[Cell] = ()
    added: Sequence[Cell] = ()
    track: TrackEdit | None = None
    """Where it changed links, and no outline."""


@dataclass(frozen=True, eq=False)
class Part:
    """Whole objects of one field, and a box that holds them. In memory, that is all of it."""

    field: Field
    box: np.ndarray
    known: Known
    labels: Labels
    """Of the whole field."""
    rois: Mapping[int, Sequence[ImagejRoi]] = dataclasses.field(default_factory=dict)
    """As in `Cell`, by ID."""

    @property
    def ids(self) -> np.ndarray:
        return self.known["id"]

    @property
    def columns(self) -> Known:
        """What is known without the fitted ellipses: one number for each object."""
        return {name: values for name, values in self.known.items() if values.ndim == 1}

    def cell(self, label: int) -> Cell:
        row = int(np.searchsorted(self.ids, label))
        if row == len(self.ids) or self.ids[row] != label:
            raise InputError(f"There is no object {label} here. Check the ID, slice and frame.")
        known = {name: values[row] for name, values in self.known.items()}
        find = getattr(self.labels, "voxels", partial(_voxels, self.labels, self.box))
        return Cell(self.field, known, partial(find, label), self.rois.get(label, ()))


def _voxels(labels: Labels, box: np.ndarray, label: int) -> np.ndarray:
    inside = labels(box) == label
    return np.argwhere(inside.reshape(-1, *inside.shape[-2:])) + box[:, 0]


@dataclass(frozen=True, eq=False)
class Objects:
    """IDs are unique in a field, and those of found objects in the image. Tracks keep theirs."""

    specimen: Specimen
    parts: Sequence[Part]
    """Field after field, with at least one for each."""
    tracked: bool = False
    edits: Sequence[Edit] = ()
    """The user's corrections, in order."""
    notes: Sequence[str] = ()
    """What the user should know, one line each."""
    facts: Facts = field(default_factory=dict)
    """How they were found: the channel from 1, the diameter, the quality, the model's digest."""
    shown: Mapping[str, Any] = field(default_factory=dict)
    """The options that ask for further views: "ellipses", "cut_mask", and the column to "plot"."""
    workers: Workers[Any] | None = None
    """Those that hold the labels, if they are not in memory."""
    cache: dict[Any, Any] = field(default_factory=dict, init=False)
    """What has been measured. An edit hands on that of the parts which it leaves alone."""

    @property
    def image(self) -> Image:
        return self.specimen.image

    @property
    def ndim(self) -> int:
        return self.parts[0].field.ndim

    @cached_property
    def by_field(self) -> dict[Field, list[Part]]:
        parts: dict[Field, list[Part]] = {}
        for part in self.parts:
            parts.setdefault(part.field, []).append(part)
        return parts

    @cached_property
    def channels(self) -> list[int]:
        """The input's channel behind each channel of the labels."""
        return sorted({field.c for field in self.by_field})

    @property
    def executor(self) -> Executor[SpecimenJob]:
        return self.workers or Executor(SpecimenJob(self.specimen))

    @property
    def highest_id(self) -> int:
        """That of a deleted object stays taken, for undo."""
        gone = (cell.id for edit in self.edits for cell in edit.removed)
        return max([*gone, *(int(part.ids.max(initial=0)) for part in self.parts)])

    def part(self, field: Field) -> Part:
        """The objects of a field that is in memory."""
        (part,) = self.by_field[field]
        return part

    def with_parts(self, parts: Sequence[Part], **changes: Any) -> "Objects":
        objects = replace(self, parts=parts, **changes)
        objects.cache.update({part: self.cache[part] for part in parts if part in self.cache})
        return objects
