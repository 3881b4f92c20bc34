"""Train on My Cells in ImageJ: learn from the image, and find its cells again."""

from itertools import count
from pathlib import Path

from demarcate.imagej import macro
from demarcate.imagej import outputs as out
from demarcate.imagej.following import Following
from demarcate.imagej.menu import FOLDER
from demarcate.imagej.options import MANAGER, PooledOptions
from demarcate.imagej.pooled import PooledTask
from demarcate.inputs.pooled import PooledResult
from demarcate.inputs.request import Request
from demarcate.io.names import file_name
from demarcate.io.outlines import roi_properties
from demarcate.objects.overlay import read_objects, without_objects
from demarcate.segmentation import command as segment
from demarcate.segmentation.options import SegmentOptions
from demarcate.teaching.command import TeachingInput, overlaid_cells
from demarcate.teaching.options import TrainOptions
from demarcate.teaching.renewing import renew

_MODELS = "Demarcate models"
_DIALOGS = ("train", "train.files", "segment", f"{FOLDER}.segment")


class TrainingTask(PooledTask):
    tips = (
        "Select the area in which you have checked every cell, or nothing for all.",
        "The image is then segmented again, and your corrections stay.",
    )

    def completed(self, options: TrainOptions, where: PooledOptions) -> TrainOptions:
        filled = {}
        if options.out is None:
            name = file_name(Path(where.input).name if where.input else self.window.name)
            paths = (Path.home() / _MODELS / f"{name}-{n}.safetensors" for n in count(1))
            filled["out"] = str(next(path for path in paths if not path.exists()))
        if options.labels is None and where.input is None and self.host.manager():
            filled |= {} if overlaid_cells(self.window.image(lazy=True)) else {"labels": MANAGER}
        return options.model_copy(update=filled)

    def show(self, findings: PooledResult, options: TrainOptions, request: Request | None) -> None:
        model = str(Path(options.out or "").expanduser().absolute())
        self.host.log(f"The model is {model}")
        for dialog in _DIALOGS:
            values = self.host.recall(dialog) | {"model": model}
            self.host.call("remember", dialog, macro.compose(values))
        if request is None:
            return
        if any("frame" in roi_properties(roi) for roi in request.image.overlay):
            self.host.log("The tracks stay as they are. Give the model to Track Cells.")
        else:
            self._segment_again(TeachingInput(request, options.stack), model)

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
        self.host.call("corrected", self.window.handle)  # F4 would else delete the whole selection
        Following(self.window, *renewal).everywhere()
