"""Train on My Cells in ImageJ: learn from the image, and find its cells again."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from demarcate.geometry.moments import as_volume
from demarcate.imagej import outputs as out
from demarcate.imagej import settings
from demarcate.imagej.following import Following
from demarcate.imagej.menu import FOLDER
from demarcate.imagej.pooled import PooledTask
from demarcate.imagej.subject import Subject
from demarcate.inputs.request import Request
from demarcate.io.names import file_name
from demarcate.io.outlines import roi_properties
from demarcate.models.confidence import SURE
from demarcate.objects.overlay import read_objects, without_objects
from demarcate.objects.store import Cell, Edit, Objects
from demarcate.segmentation import command as segment
from demarcate.segmentation.options import SegmentOptions
from demarcate.teaching.command import TeachingInput, overlaid_cells
from demarcate.teaching.renewing import renew

_DIALOGS = ("train", "segment", "track", f"{FOLDER}.segment", f"{FOLDER}.track")
"""Those that offer a new model, for images like the ones that it was taught on."""
_MOST_NAMED = 5


class TrainingTask(PooledTask):
    tips = (
        "Select the area in which you have checked every cell, or nothing for all.",
        "The image is then segmented again, and your corrections stay.",
    )

    def run(self, values: Mapping[str, Any]) -> str:
        (options, where), filled = self.parse(values), {}
        if options.out is None:
            name = file_name(Path(where.input).name if where.input else self.window.name)
            paths = (Path.home() / settings.MODELS / f"{name}-{n}.safetensors" for n in count(1))
            filled["out"] = str(next(path for path in paths if not path.exists()))
        is_listed = options.labels is None and where.input is None and self.host.manager()
        if is_listed and not overlaid_cells(self.window.image(lazy=True)):
            filled["labels"] = settings.MANAGER
        findings, request = self.pool(options := options.model_copy(update=filled), where)

        model = str(Path(options.out).expanduser().absolute())
        self.host.log(f"The model is {model}")
        settings.note_model(self.host, model)
        subject = Subject.of(self.window) if request else Subject.of_folder(self.host, values)
        for dialog in _DIALOGS:
            offered = self.host.recall(dialog, subject.kind()) | {"model": model}
            self.host.remember(dialog, offered, subject.kind())
        if request and any("frame" in roi_properties(roi) for roi in request.image.overlay):
            self.host.log("The tracks stay as they are. Give the model to Track Cells.")
        elif request:
            self._segment_again(TeachingInput(request, options.stack), model)
        return findings.summary

    def _segment_again(self, examples: TeachingInput, model: str) -> None:
        image = without_objects(examples.request.image)
        options = SegmentOptions.parse({"model": model, "stack": examples.stack})
        found = segment.run(Request(image), options)
        checked = {field: examples.area(field) for field in examples.fields if examples.objects}
        request = Request(examples.request.image, channel=found.channels[0])
        earlier = read_objects(out.with_sources(self.window, request), examples.stack)
        renewal = renew(
            earlier, found, {f: area for f, area in checked.items() if area is not None}
        )
        self.host.show_progress("Showing the results", 1.0)  # the last chance for Esc
        self.window.call("corrected")  # F4 would else delete the whole selection
        Following(self.window, *renewal).everywhere()
        if lost := _lost(*renewal):
            places = (cell.voxels.mean(axis=0) for cell in lost[:_MOST_NAMED])
            self.host.log(
                f"The new model no longer finds {len(lost)} cell(s) that were sure, such as at "
                f"{'; '.join(f'x={x:.0f}, y={y:.0f}' for _, y, x in places)} (in pixels). If they "
                "are cells that you want, click on them with the Demarcate Tool and train again."
            )


def _lost(objects: Objects, change: Edit) -> list[Cell]:
    """The sure cells that `change` has turned mostly into background."""
    sure = [cell for cell in change.removed if cell.known["confidence"] >= SURE]
    now = {part.field: as_volume(part.labels(part.box)) for part in objects.parts}
    return [cell for cell in sure if (now[cell.field][*cell.voxels.T] > 0).mean() < 0.5]
