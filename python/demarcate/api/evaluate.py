"""Score labels against the truth in Python."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from demarcate.api.shown import axes_or_new, colour_key
from demarcate.commands.contract import Request
from demarcate.commands.evaluate import ERROR_COLOURS, run
from demarcate.commands.findings import Findings
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.arrays import as_image, has_named_axes
from demarcate.io.names import ROI_SUFFIXES
from demarcate.io.preview import encode_picture, rims
from demarcate.io.raster import roi_pixels
from demarcate.io.rois import place_of, read_rois
from demarcate.options.evaluate import EvaluateOptions
from demarcate.options.objects import Stack

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DEFAULTS = EvaluateOptions()


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well labels match the truth."""

    _findings: Findings
    _inputs: Sequence[Path]
    _labels: Sequence[Image]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each image and, for several, a last row of them all."""
        assert self._findings.table is not None
        return self._findings.table

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write what `demarcate evaluate` writes. `overwrite` moves earlier files aside."""
        from demarcate.run.pooled import Destination

        Destination(Path(folder), self._inputs, overwrite).write(self._findings)

    def plot(self, index: int = 0, ax: "Axes | None" = None) -> "Axes":
        """Draw the labels of the image at `index` with their errors, in the plane that has most."""
        axes, image, errors = axes_or_new(ax), self._labels[index], self._findings.drawings[index]
        planes = [tuple(n or 0 for n in place_of(roi, image)[:2]) for roi in errors]
        t, z = max(planes, key=Counter(planes).__getitem__, default=(0, image.slices // 2))
        labels = image.frame(t)[z].max(axis=0)
        picture = np.where((labels != 0) & ~rims(labels), 110, 0)
        picture = np.repeat(picture[..., None], 3, axis=-1).astype(np.uint8)
        for roi in (roi for roi, plane in zip(errors, planes, strict=True) if plane == (t, z)):
            picture[roi_pixels(roi, labels.shape)] = ERROR_COLOURS[roi.name]
        axes.imshow(picture, interpolation="antialiased")
        axes.set_title(f"{image.name}: F1 {self.table['f1_50'].iloc[index]:.3f}", parse_math=False)
        axes.set_axis_off()
        colour_key(axes, {kind: np.divide(rgb, 255) for kind, rgb in ERROR_COLOURS.items()})
        return axes

    def _repr_png_(self) -> bytes:
        from demarcate.tracking.plots import picture_of

        def draw(axes: "Axes") -> None:
            self.plot(ax=axes)

        return encode_picture(picture_of(draw))

    def __repr__(self) -> str:
        return self._findings.summary


def evaluate(
    labels: Any,
    truth: Any,
    within: Any = None,
    *,
    stack: Stack = _DEFAULTS.stack,
    min_pixels: int = _DEFAULTS.min_pixels,
) -> Evaluation:
    """Score labels, from Demarcate or any other program, against the true cells.

    Parameters
    ----------
    labels
        A label image or mask in 2-D or 3-D, its path, or a result that has `.labels`. For several
        images, a list of these, with a list for `truth` and for `within` too.
    truth
        The same; or the path of a ROI file; or an (n, 2) or (n, 3) array with a point in each
        cell, in the order of the axes.
    within
        A mask or ROI file of where the truth is complete. Objects count if they lie mostly in it.
    stack : {"volume", "slices"}
        Match 3-D objects, or the outlines in each slice.
    min_pixels
        Smaller objects, true or found, count as no error.

    Returns
    -------
    Evaluation
        Its `.table` has `tp`, `fp`, `fn`, `splits`, `merges`, `precision`, `recall`, `f1_50`,
        `f1_75`, `mean_iou` and `count_error`.

    Raises
    ------
    InputError
        If the two differ in size or in number, or either holds grey levels.
    """
    options = EvaluateOptions.from_python(locals())
    if not isinstance(labels, list | tuple):
        labels, truth, within = [labels], [truth], [within]
    areas = [None] * len(labels) if within is None else within
    if not labels or any(
        not isinstance(given, list | tuple) or len(given) != len(labels) for given in (truth, areas)
    ):
        raise InputError("Give lists of equal length: a truth, and any area, for each image.")
    images = zip(labels, truth, areas, strict=True)
    requests = [_request(f"image {n}", *given) for n, given in enumerate(images, 1)]
    if len({request.image.name.casefold() for request in requests}) < len(requests):
        requests = [
            replace(r, image=replace(r.image, name=f"{r.image.name} {n}"))
            for n, r in enumerate(requests, 1)
        ]
    paths = [Path(p).expanduser() for p in (*labels, *truth, *areas) if _is_path(p)]
    findings = run([partial(replace, request) for request in requests], options)
    return Evaluation(findings, paths, [request.image for request in requests])


def _request(name: str, labels: Any, truth: Any, within: Any) -> Request:
    image = _image(labels, name)
    images, marks = {}, {}
    for option, data in (("truth", truth), ("within", within)):
        if _is_path(data) and Path(data).suffix.lower() in ROI_SUFFIXES:
            marks[option] = read_rois(Path(data).expanduser())
        elif option == "truth" and _is_points(data, image):
            marks[option] = _point_rois(np.asarray(data, float), image)
        elif data is not None:
            images[option] = _image(data, f"the {option} of {image.name}")
    if "within" in images and images["within"].slices == 1:
        pixels = images["within"].pixels
        shape = (pixels.shape[0], image.slices, *pixels.shape[2:])
        images["within"] = replace(images["within"], pixels=np.broadcast_to(pixels, shape))
    return Request(image, images, marks)


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _image(data: Any, name: str) -> Image:
    data = getattr(data, "labels", data)
    return as_image(data) if has_named_axes(data) else replace(as_image(data), name=name)


def _is_points(data: Any, image: Image) -> bool:
    shape = () if has_named_axes(data) else np.shape(data)
    ndim = 3 if image.slices > 1 else 2
    return shape[1:] == (ndim,) and shape != image.pixels.shape[-2:]


def _point_rois(points: np.ndarray, image: Image) -> list[ImagejRoi]:
    sides = (image.slices, *image.pixels.shape[-2:])[-points.shape[1] :]
    if not ((points >= -0.5) & (points < np.subtract(sides, 0.5))).all():
        raise InputError(f"A true point lies outside {image.name}. Give (z,) y, x in pixels.")
    rois = []
    for *z, y, x in np.floor(points + 0.5).astype(int).tolist():
        roi = ImagejRoi.frompoints([[x, y]], position=z[0] if z else None)
        rois.append(replace(roi, roitype=ROI_TYPE.POINT))
    return rois
