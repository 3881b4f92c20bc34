"""From an ImagePlus and the options that name images and ROIs, to a command's request."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

from roifile import ImagejRoi

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import whole_box
from demarcate.core.image import Image
from demarcate.core.options import Options, traits
from demarcate.imagej.pointing import only_shows
from demarcate.imagej.settings import MANAGER, OVERLAY, SELECTION
from demarcate.imagej.window import Window
from demarcate.inputs.marks import Drawn
from demarcate.inputs.request import Request
from demarcate.io.names import ROI_SUFFIXES, TIFF_SUFFIXES
from demarcate.io.outlines import area_roi, is_area, is_object, outlines, roi_properties
from demarcate.io.raster import is_points
from demarcate.io.read import read_image
from demarcate.io.rois import is_among, read_rois


class Inputs:
    """Gathers what one run reads."""

    def __init__(self, window: Window, command: Command) -> None:
        self.window, self.host, self.command = window, window.host, command
        self.lazy = command.movie or command.imagej_only or window.sizes["frames"] > 1
        self.image = window.image(self.lazy)
        self.windows: dict[str, Window] = {}
        """The open images that options named."""
        self.files: list[Path] = [window.file] if window.file else []
        """Those that the images and ROIs come from."""

    def request(self, options: Options, rois: str | None) -> Request:
        images, marks = {}, {}
        for name, info in type(options).model_fields.items():
            role, text = traits(info).role, getattr(options, name)
            if text is not None and role in ("image", "marks"):
                found = self._rois(name, text, traits(info).cells) if role == "marks" else None
                if found is None:
                    images[name] = self._second_image(name, text)
                else:
                    marks[name] = found
        selection = self.image.selection
        if only_shows(selection) and not self.command.imagej_only:
            selection = None
        # The last stroke that was added to the ROI Manager is still selected, and limits nothing.
        if selection and is_among(selection, chain(*marks.values())):
            selection = None
        image, window = replace(self.image, selection=selection), self.window
        request = Request(image, images, marks, selection, window.threshold, window.channel)
        return request if rois is None else self._with_rois(request, rois)

    def check_whole(self) -> None:
        """Refuse a TIFF that is cut short. ImageJ opens one, and shows the rest as black."""
        for file in self.files:
            if file.suffix.lower() in TIFF_SUFFIXES and file.is_file():
                try:
                    read_image(file, lazy=True)
                except InputError as error:
                    # With no cause behind it, the file is sound and only not of a kind read here.
                    if error.__cause__ is not None:
                        raise

    def _second_image(self, option: str, text: str) -> Image:
        window = Window.find(self.host, text)
        if window is not None:
            self.windows[option] = window
            self.files += [window.file] if window.file else []
            return window.image(self.lazy)
        if not Path(text).expanduser().exists():
            raise InputError(f"Option '{option}' is {text!r}, which is no open image and no file.")
        self.files.append(Path(text).expanduser())
        return read_image(self.files[-1], lazy=self.command.movie)

    def _rois(self, option: str, text: str, cells: bool = False) -> list[ImagejRoi] | None:
        """None if `text` names an image."""
        if text == MANAGER and not self.host.about.has_display:
            self.host.log(f"With no display there is no ROI Manager: '{option}' is the overlay.")
            text = OVERLAY
        if text == MANAGER:
            rois = self.host.manager()
        elif text == OVERLAY:
            rois = self.window.overlay
        elif text == SELECTION:
            rois = [self.image.selection] if self.image.selection else []
        elif text == f"<{option}>" and self.host.call("find", title=text) is None:
            rois = self.host.rois("given_rois", name=text)
        elif Path(text).suffix.lower() in ROI_SUFFIXES and Window.find(self.host, text) is None:
            self.files.append(Path(text).expanduser())
            return read_rois(self.files[-1])
        else:
            return None
        if not rois:
            raise InputError(
                f"Option '{option}' ({text}) holds no ROIs. Add some, or leave it out."
            )
        if cells and text != OVERLAY:
            return [roi for roi in rois if is_object(roi) or not roi_properties(roi)]
        return _without_results(rois, areas_matter=option == "clumps")

    def _with_rois(self, request: Request, text: str) -> Request:
        """Give areas and points to whichever of the command's options take them."""
        rois = self._rois("rois", text)
        if rois is None:
            raise InputError(f"Option 'rois' is {text!r}. Name the ROI Manager or a ROI file.")
        takes = self.command.options.model_fields
        areas, points = list(filter(is_area, rois)), list(filter(is_points, rois))
        target = next((name for name in ("clumps", "regions") if name in takes), None)
        marks: dict[str, list[ImagejRoi]] = {target: areas} if target and areas else {}
        if points and "seeds" in takes:
            marks["seeds"] = points
        if not marks and not areas:
            raise InputError(f"Option 'rois' holds nothing that {self.command.name} can use.")
        for name in marks.keys() & {*request.marks, *request.images}:
            raise InputError(f"Give only one of the options 'rois' and '{name}'.")
        selection = _union(areas, self.image) if areas and not target else None
        return replace(request, marks={**request.marks, **marks}, selection=selection)


def _without_results(rois: Sequence[ImagejRoi], areas_matter: bool) -> list[ImagejRoi]:
    """Earlier results count as marks only where the user has drawn none."""
    drawn = [roi for roi in rois if not roi_properties(roi)]
    if any(is_area(roi) or not areas_matter for roi in drawn):
        return drawn
    return [roi for roi in rois if "id" in roi_properties(roi)] + drawn


def _union(areas: Sequence[ImagejRoi], image: Image) -> ImagejRoi:
    plane = Field(0, 0, 0)
    inside = Drawn.of(image, zip(areas, repeat(1)), "tzc")(plane, whole_box(image, plane))
    if not inside.any():
        raise InputError("The areas of option 'rois' lie outside the image.")
    return area_roi(outlines(inside)[1])
