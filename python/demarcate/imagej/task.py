"""A command that is run on one open image."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.options import Options, traits
from demarcate.imagej import cutoff, results, settings
from demarcate.imagej import outputs as out
from demarcate.imagej.dialog import Task
from demarcate.imagej.forms import FURTHER, PREVIEW, SETTINGS, Form
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.outputs import ImageJOptions
from demarcate.imagej.subject import Subject
from demarcate.inputs.request import Request
from demarcate.io.outlines import roi_properties
from demarcate.io.raster import is_points
from demarcate.io.rois import place_of, position_fields
from demarcate.objects.overlay import read_objects, stored_edits, without_objects
from demarcate.views.outcome import Outcome

_ON_REQUEST = ("stained", "spectra", "tracks")
"""Windows that a macro gets unless it declines them, and a person only by a tick."""


class ImageTask(Task):
    """Finds objects or classes, and puts them in the image's overlay."""

    finds_classes = False
    unused: tuple[str, ...] = ()
    """Those of ImageJ's own options that it does not take."""
    hidden: tuple[str, ...] = ()
    """Those that only a macro can set."""

    def forms(self, values: Mapping[str, Any]) -> dict[str, Form]:
        """Where there is a preview, a cut-off is set in a dialog of its own."""
        declared = self.command.options.model_fields
        outputs = out.output_options(self.command).model_fields
        further = {n: outputs[n] for n in outputs if n not in (*self.unused, *self.hidden)}
        further |= {name: declared[name] for name in ("cut_mask", "ellipses") if name in declared}
        picked = {} if self.command.movie else {traits(i).picks: n for n, i in declared.items()}
        first = {n: declared[n] for n in declared if n not in further and n != picked.get("cutoff")}
        advanced = self.command.options.advanced() | ImageJOptions.advanced()
        if "find" in first and "channels" in self.subject.lacks:
            advanced |= {"cells", "nuclei"}
        forms = {
            self.command.name: Form(
                self.menu.rstrip("."),
                self.command.summary,
                {"": first, FURTHER: further},
                self.subject,
                list(dict.fromkeys(self.host.call("titles"))),
                tips=self.tips,
                bottom=[PREVIEW] * (not self.command.movie)
                + [SETTINGS] * self.command.gives_labels,
                advanced=advanced,
                defaults={name: False for name in _ON_REQUEST if name in further},
            )
        }
        if "cutoff" in picked and (chosen := values.get(picked["column"])):
            second = cutoff.form(declared, picked["column"], picked["cutoff"], chosen.strip())
            forms[f"{self.command.name}.cutoff"] = replace(second, subject=self.subject)
        return forms

    @cached_property
    def subject(self) -> Subject:
        return Subject.of(self.window)

    def parse(self, values: Mapping[str, Any]) -> tuple[Options, ImageJOptions]:
        outputs = out.output_options(self.command)
        return settings.parse(values, self.command.options, outputs, unused=self.unused)

    def run(self, values: Mapping[str, Any]) -> str:
        options, outputs = self.parse(values)
        window = self.window
        inputs = Inputs(window, self.command)
        request = self._guard_corrections(inputs.request(options, outputs.rois), outputs)
        saver = out.saver(window, outputs, [*inputs.files, *options.files().values()])
        if saver or not self.host.about.has_display:  # nobody may be looking at the image
            inputs.check_whole()
        outcome, files = self._find(request, options, inputs.files)
        self.shown = _shown_channel(request, outcome)
        rois, drawn = list(outcome.rois()), out.drawings(outcome, outputs)
        self.host.show_progress("Showing the results", 1.0)  # the last chance for Esc

        if saver:
            saver.save(outcome)
        for write in files:
            write()
        stale = None
        if outputs.table and not self.finds_classes and results.LABEL in window.properties:
            parts = read_objects(Request(without_objects(window.layout()))).parts
            stale = out.rows_of(window, (p.cell(n) for p in parts for n in p.ids.tolist()))
        out.replace_overlay(
            window, [*map(self.styled, rois), *drawn], self.finds_classes, outputs.replace
        )
        if not self.finds_classes:
            out.remember(window, outcome, inputs.windows)
            window.set_property(results.LABEL, results.cell(window.title) * outputs.table)
            window.link(out.LABELS, None)
            window.link(out.CUT_MASK, None)
        if outputs.roi_manager:
            out.add_to_manager(window, rois, outputs.replace)
        self.show_further(outcome, outputs)
        if outputs.table:  # last, since a macro's saveAs("Results") takes the table in front
            out.add_to_results(window, outcome, outputs.replace, stale)
        self.tell(outcome, outputs.table and not self.finds_classes)
        line = self.describe(outcome, rois)  # a count alone is not worth a new window
        return self.reported(line) if self.host.about.has_log or cutoff.share(outcome) else line

    def tell(self, outcome: Outcome, is_measured: bool) -> None:
        flags = outcome.flags() if is_measured else ()
        for note in [*outcome.notes, *(f"{f} (see Empty numbers in the manual)" for f in flags)]:
            self.host.log(f"{self.window.title}: {note}")

    def reported(self, line: str) -> str:
        """The status bar lasts only until the mouse moves, so a person's Log gets the line too."""
        if self.host.about.is_person:
            self.host.log(f"{self.window.title}: {line}")
        return line

    def show_further(self, outcome: Outcome, outputs: ImageJOptions) -> None:
        out.show_images(self.window, outcome, outputs, "labels")

    def styled(self, roi: ImagejRoi) -> ImagejRoi:
        """A ROI as the overlay shows it."""
        return roi

    def _find(
        self, request: Request, options: Options, inputs: list[Path]
    ) -> tuple[Outcome, list[Callable[[], None]]]:
        """The outcome, and the files that options ask for. Those hold what the command decides."""
        if not any(getattr(options, name) for name in options.saving()):
            return self.command.run(request, options), []
        from demarcate.run.decisions import applied, new_files

        decided, notes = self.command.decide([request], options)
        files = new_files(options, decided, inputs)
        with TemporaryDirectory(prefix="demarcate-") as scratch:
            outcome = self.command.run(request, applied(options, decided, Path(scratch)))
        return replace(outcome, notes=[*notes, *outcome.notes]), files

    def _guard_corrections(self, request: Request, outputs: ImageJOptions) -> Request:
        """Only tracking builds on corrections. No other command throws them away unasked."""
        if self.finds_classes and not outputs.replace:
            return request
        edits = [] if outputs.discard_corrections else stored_edits(request.image)
        if edits and self.command.movie:
            return request
        if edits:
            raise InputError(
                f"This would discard the corrections made to '{self.window.title}'. "
                "Work on a duplicate, or set 'Discard corrections' (discard_corrections)."
            )
        return replace(request, image=without_objects(request.image))

    def preview(self, values: Mapping[str, Any]) -> str:
        return self.describe(*self.draw_preview(values))

    def advise(self, values: Mapping[str, Any]) -> dict[str, Any]:
        outcome, rois = self.draw_preview(values)
        return {"line": self.describe(outcome, rois), **cutoff.histograms(outcome, rois)}

    def draw_preview(self, values: Mapping[str, Any]) -> tuple[Outcome, list[ImagejRoi]]:
        """The outcome, and its ROIs, in the order in which they were added to the overlay."""
        options, outputs = self.parse(values)
        request = Inputs(self.window, self.command).request(options, outputs.rois)
        if not self.command.movie:
            request = replace(request, image=without_objects(request.image))
        part, put_back = _shown_part(request, self.window.shown["frame"] - 1)
        outcome = self.command.run(part, options)
        rois = list(outcome.rois())
        drawn = map(put_back, [*map(self.styled, rois), *out.drawings(outcome, outputs)])
        out.replace_overlay(self.window, drawn, self.finds_classes, outputs.replace)
        return outcome, rois

    def describe(self, outcome: Outcome, rois: list[ImagejRoi]) -> str:
        count = len({roi_properties(roi).get("id") for roi in rois} - {None})
        one, many = ("class", "classes") if self.finds_classes else ("object", "objects")
        return f"{count} {one if count == 1 else many}{cutoff.share(outcome)}"


def _shown_channel(request: Request, outcome: Outcome) -> dict[str, Any]:
    """The option that names the channel which was worked on, where it was one of several."""
    channel, several = outcome.facts.get("channel"), request.image.channels > 1
    return {"channel": channel} if channel and several and not request.image.rgb else {}


def _shown_part(request: Request, t: int) -> tuple[Request, Callable[[ImagejRoi], ImagejRoi]]:
    """The request for frame `t` alone, and a function that puts a ROI of it in that frame.

    Marks may lie in any frame, so a request that has some stays whole.
    """
    whole = request.image
    has_points = request.selection is not None and is_points(request.selection)
    if whole.frames == 1 or request.marks or has_points:
        return request, lambda roi: roi

    def frame_of(image: Image) -> Image:
        fits = image.frames == whole.frames
        return replace(image, pixels=image.pixels[t : t + 1]) if fits else image

    part = frame_of(whole)

    def put_back(roi: ImagejRoi) -> ImagejRoi:
        position: dict[str, Any] = position_fields(place_of(roi, part)._replace(t=t), whole)
        return replace(replace(roi, position=0), **position)

    images = {name: frame_of(image) for name, image in request.images.items()}
    return replace(request, image=part, images=images), put_back
