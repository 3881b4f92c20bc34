"""The train command: gather the examples of all inputs, and teach a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Request
from demarcate.commands.corrections import corrected_frames, read_edits
from demarcate.commands.findings import Findings, Openers
from demarcate.commands.outlined import Outlined, complete_area
from demarcate.commands.overlaid import is_object, outlines_of, own_properties
from demarcate.commands.picking import is_planar
from demarcate.commands.scribbles import button_of
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, list_fields
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.io.raster import is_area
from demarcate.learn.teaching import STEPS, Labelled, teach
from demarcate.options.train import TrainOptions
from demarcate.segmentation.model import as_model

_SCALE_BAR = "|SB|"


def run(inputs: Openers, options: TrainOptions) -> Findings:
    """The model, with how it did as the summary."""
    start, examples, notes = as_model(options.model), list[Labelled](), []
    for open_request in steps(inputs, "Reading the examples", len(inputs)):
        given = TeachingInput(open_request(), options.stack)
        own = list(given.labelled())
        examples += own
        notes.append(given.describe(sum(example.cells for example in own)))
    if not any(example.cells for example in examples):
        raise InputError(
            "There are no outlined cells to learn from. Segment an image and correct it, or name "
            "ROIs or label images that hold some in 'labels'."
        )
    channels = options.channel_indices()
    model = teach(examples, start, channels, options.seed, options.steps or STEPS)
    return Findings(model.report, {"": model.to_bytes}, notes)


def overlaid_cells(image: Image) -> list[ImagejRoi]:
    """The overlay's objects if any was corrected, else the user's own areas if there are any."""
    drawn = (roi for roi in image.overlay if is_area(roi) and not own_properties(roi))
    own = (
        []
        if read_edits(image)
        else [roi for roi in drawn if roi.name != _SCALE_BAR and not button_of(roi)]
    )
    return own or list(filter(is_object, image.overlay))


@dataclass(frozen=True, eq=False)
class TeachingInput:
    """What one input has to teach."""

    request: Request
    asked_stack: str

    @cached_property
    def cells(self) -> Outlined:
        image = self.request.image
        cells = Outlined.named(self.request, "labels") or Outlined(image, overlaid_cells(image))
        if cells.is_points:
            raise InputError(f"The ROIs of {image.name} are points. Training needs outlines.")
        return cells

    @cached_property
    def are_objects(self) -> bool:
        """Whether they are the objects in the image's overlay."""
        named = "labels" in self.request.images or "labels" in self.request.marks
        return not named and any(map(is_object, self.cells.rois))

    @cached_property
    def stack(self) -> str:
        """Objects that were found slice by slice stay so."""
        image = self.request.image
        planar = self.are_objects and is_planar(outlines_of(image.overlay, image), image)
        return "slices" if planar else self.asked_stack

    @cached_property
    def fields(self) -> list[Field]:
        """Once objects have been corrected, the frames and slices that were not do not count."""
        fields = self.cells.marked(list_fields(self.request.image, self.stack, [0]))
        corrected = self._corrected
        checked = [f for f in fields if f.t in corrected and corrected[f.t][f.depth].any()]
        return checked or fields

    def area(self, field: Field) -> np.ndarray | None:
        return complete_area(self.request, field, self.cells.rois)

    def labelled(self) -> Iterator[Labelled]:
        """Corrections count outside the area too."""
        for field in self.fields:
            area = self.area(field)
            if area is not None and field.t in self._corrected:
                area = area | self._corrected[field.t][field.depth]
            example = Labelled.of(self.request.image, field, self.cells.labels(field), area)
            if example.cells or area is not None or (len(self.fields) == 1 and self.cells.painted):
                yield example

    def describe(self, cells: int) -> str:
        """A note that lets the user check how the examples were understood."""
        name = self.request.image.name
        if not cells:
            return f"{name} has no outlined cell."
        where = "in the whole image" if self.area(self.fields[0]) is None else "within the area"
        return f"{name}: {cells} outlined, taken to be all the cells {where}."

    @cached_property
    def _corrected(self) -> dict[int, np.ndarray]:
        frames = corrected_frames(self.request.image) if self.are_objects else {}
        return {t: region for t, (region, _) in frames.items()}
