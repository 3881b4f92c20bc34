"""Measure Objects in ImageJ: rows go to the Results table, and the objects stay as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from roifile import ImagejRoi

from demarcate.imagej import cutoff, results
from demarcate.imagej import outputs as out
from demarcate.imagej.inputs import Inputs
from demarcate.imagej.settings import OVERLAY
from demarcate.imagej.task import ImageTask
from demarcate.io.outlines import is_object, roi_properties
from demarcate.measuring.options import MeasureOptions
from demarcate.views.objects import MEASURED_DRAWINGS
from demarcate.views.outcome import Outcome

_DRAWN = {*MEASURED_DRAWINGS.values(), "measured"}
"""The properties that mark what measuring has drawn."""


class MeasuringTask(ImageTask):
    tips = ("Fill in 'Positive by column' to set a cut-off on a histogram.",)
    unused = ("replace", "discard_corrections", "rois", "table", "roi_manager")

    def run(self, values: Mapping[str, Any]) -> str:
        options, outputs = self.parse(values)
        window, inputs = self.window, Inputs(self.window, self.command)
        request = out.with_sources(window, inputs.request(options, None), ["image"])
        saver = out.saver(window, outputs, inputs.files)
        if saver or not self.host.about.has_display:
            inputs.check_whole()
        outcome = self.command.run(request, options)
        if saver:
            saver.save(outcome)
        if self._draw(outcome, cast(MeasureOptions, options)):
            earlier = window.linked(out.SOURCES["image"])
            out.remember(window, outcome, ({"image": earlier} if earlier else {}) | inputs.windows)
            window.set_property(results.LABEL, results.cell(window.title))
        results.replace_rows(self.host, results.cell(window.title), outcome.table())
        out.show_images(window, outcome, outputs, "labels")
        self.tell(outcome, is_measured=True)
        return self.reported(self.describe(outcome, []))

    def draw_preview(self, values: Mapping[str, Any]) -> tuple[Outcome, list[ImagejRoi]]:
        options = cast(MeasureOptions, self.parse(values)[0])
        request = Inputs(self.window, self.command).request(options, None)
        outcome = self.command.run(out.with_sources(self.window, request, ["image"]), options)
        self._draw(outcome, options)
        return outcome, list(outcome.rois())

    def describe(self, outcome: Outcome, rois: list[ImagejRoi]) -> str:
        count, covered = len(outcome.table()), outcome.totals()["percent_covered"]
        return f"{count} object{'s' * (count != 1)}, {covered:.1f} % covered{cutoff.share(outcome)}"

    def _draw(self, outcome: Outcome, options: MeasureOptions) -> bool:
        """Returns whether the objects are the overlay's. Others are only outlined there."""
        overlay, rois = self.window.overlay, list(outcome.rois())
        overlaid = options.objects in (None, OVERLAY) and any(map(is_object, overlay))
        recoloured = overlaid and options.positive is not None

        def is_outdated(roi: ImagejRoi) -> bool:
            return bool(_DRAWN & roi_properties(roi).keys()) or (recoloured and is_object(roi))

        if not overlaid:
            rois = [replace(roi, props=roi.props.replace("\nid: ", "\nmeasured: ")) for roi in rois]
        kinds = [kind for kind in outcome.drawings if kind in MEASURED_DRAWINGS]
        drawn = [roi for kind in kinds for roi in outcome.drawings[kind]()]
        removed = [index for index, roi in enumerate(overlay) if is_outdated(roi)]
        self.window.edit_overlay(removed, rois * (recoloured or not overlaid) + drawn)
        return overlaid
