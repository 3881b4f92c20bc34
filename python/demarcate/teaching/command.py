"""The train command: gather the examples of all inputs, and teach a model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.inputs.outlines import Outlines, complete_area
from demarcate.inputs.pooled import Openers, PooledResult
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_area, is_object, roi_properties
from demarcate.models.model import as_model
from demarcate.objects.edits import corrected_fields
from demarcate.objects.overlay import read_objects, stored_edits
from demarcate.objects.store import Objects
from demarcate.teaching.options import TrainOptions
from demarcate.teaching.teaching import STEPS, Labelled, teach
from demarcate.tissue.legend import button_of

_SCALE_BAR = "|SB|"


def run(inputs: Openers, options: TrainOptions) -> PooledResult:
    """The model, with how it did as the summary."""
    start, examples, notes = as_model(options.model), list[Labelled](), []
    for open_request in steps(inputs, "Reading the examples", len(inputs)):
        request = open_request()
        start = as_model(request.values.get("model", start))
        given = TeachingInput(request, options.stack)
        labelled = list(given.labelled())
        examples += labelled
        notes.append(given.describe(sum(example.cells for example in labelled)))
    if not any(example.cells for example in examples):
        raise InputError(
            "There are no outlined cells to learn from. Segment an image and correct it, or name "
            "ROIs or label images that hold some in 'labels'."
        )
    channels, length = options.channel_indices(), options.steps or STEPS
    model = teach(examples, start, channels, options.seed, length, options.find, options.complete)
    return PooledResult(model.report, {"": model.to_bytes}, [*notes, *model.notes], model=model)


def overlaid_cells(image: Image) -> list[ImagejRoi]:
    """The overlay's objects if any was corrected, else the user's own areas if there are any."""
    drawn = (roi for roi in image.overlay if is_area(roi) and not roi_properties(roi))
    users = [roi for roi in drawn if roi.name != _SCALE_BAR and not button_of(roi)]
    return users if users and not stored_edits(image) else list(filter(is_object, image.overlay))


class TeachingInput:
    """What one input has to teach. A selection that was saved with it counts as one made now."""

    def __init__(self, request: Request, stack: str) -> None:
        image = request.image
        self.request = replace(request, selection=request.selection or image.selection)
        named, rois = Outlines.named(request, "labels", stack), overlaid_cells(image)
        self.objects: Objects | None = None
        """Those of the image's overlay, if they are the examples."""
        if named is None and any(map(is_object, rois)):
            self.objects = read_objects(request)
            stack = "slices" if self.objects.ndim == 2 else stack
        self.stack, self.cells = stack, named or Outlines(image, stack, rois)
        if self.cells.is_points:
            raise InputError(f"The ROIs of {image.name} are points. Training needs outlines.")

    @cached_property
    def fields(self) -> list[Field]:
        """Once objects have been corrected, the frames and slices that were not do not count."""
        fields = [field._replace(c=0) for field in self.cells.marked()]
        return [field for field in fields if self._corrected(field).any()] or fields

    def area(self, field: Field) -> np.ndarray | None:
        return complete_area(self.request, field, self.cells.rois)

    def labelled(self) -> Iterator[Labelled]:
        """Corrections count outside the area too."""
        for field in self.fields:
            labels, area = self.cells.labels(field), self.area(field)
            if area is not None and self._corrected(field).any():
                area = area | self._corrected(field)
            example = Labelled.of(self.request.image, field, labels, area)
            example = replace(example, checked=example.checked or self.objects is not None)
            if example.cells or area is not None or (len(self.fields) == 1 and self.cells.painted):
                yield example

    def describe(self, cells: int) -> str:
        """A note that lets the user check how the examples were understood."""
        name = self.request.image.name
        if not cells:
            return f"{name} has no outlined cell."
        where = "in the whole image" if self.area(self.fields[0]) is None else "within the area"
        return f"{name}: {cells} outlined, taken to be all the cells {where}."

    def _corrected(self, field: Field) -> np.ndarray:
        """Where in `field` the user has made corrections."""
        t, z, _ = field
        if self.objects is not None and self.objects.image.time_as_slices:
            t, z = z or 0, 0
        if (t, z) in self._regions or (t, None) not in self._regions:
            return self._regions.get((t, z), np.zeros((), bool))
        return self._regions[t, None][z]

    @cached_property
    def _regions(self) -> dict[tuple[int, int | None], np.ndarray]:
        fields = corrected_fields(self.objects) if self.objects else {}
        return {(t, z): region for (t, z, _), (region, _) in fields.items()}
