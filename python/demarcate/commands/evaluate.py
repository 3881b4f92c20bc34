"""The evaluate command: score each input's cells against its truth, and draw the errors."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from roifile import ImagejRoi
from skimage.segmentation import expand_labels

from demarcate import __version__
from demarcate.citation import references
from demarcate.commands.contract import Request
from demarcate.commands.findings import Findings, Openers
from demarcate.commands.outlined import Outlined, complete_area
from demarcate.commands.overlaid import is_object, own_properties
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, list_fields
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.evaluation.comparison import Comparison
from demarcate.evaluation.scores import score_table, summary
from demarcate.io.outlines import FORMAT_VERSION, area_roi, outlines
from demarcate.io.rois import Place, position_fields
from demarcate.io.tables import write_table
from demarcate.io.write import encode_image
from demarcate.objects.masks import is_mask
from demarcate.options.evaluate import SCORES_FILE, EvaluateOptions

if TYPE_CHECKING:
    import pandas as pd

ERROR_COLOURS = {
    "missed": (0, 114, 255),
    "spurious": (255, 40, 0),
    "split": (255, 225, 0),
    "merged": (0, 220, 140),
}
_OPACITY = 130
_POINT_RADIUS = 3


def run(inputs: Openers, options: EvaluateOptions) -> Findings:
    """The table of scores, and each input's errors as ROIs."""
    names, counts, drawings = [], [], []
    for open_request in steps(inputs, "Scoring", len(inputs)):
        request = open_request()
        own, errors = _compare(request, options)
        names.append(request.image.name)
        counts.append(own)
        drawings.append(errors)
    if not any(own["tp"] + own["fn"] for own in counts):
        raise InputError("The truth holds no cell to score against. Check 'truth' and the area.")
    table = score_table(names, counts)
    files: dict[str, Callable[[], bytes]] = {SCORES_FILE: partial(_encoded, table)}
    files["methods.txt"] = _methods(table, len(names), options).encode
    for name, opener, errors in zip(names, inputs, drawings, strict=True):
        files[f"errors/{name}.tif"] = partial(_with_errors, opener, errors)
    return Findings(summary(dict(table.iloc[-1])), files, table=table, drawings=drawings)


def _methods(table: "pd.DataFrame", images: int, options: EvaluateOptions) -> str:
    row = dict(table.iloc[-1])
    match = "with a point that it held" if np.isnan(row["f1_75"]) else "at an IoU above 0.5"
    sentences = [f"Labels were scored with Demarcate {__version__}, each object matching {match}."]
    if options.min_pixels:
        sentences.append(f"Objects under {options.min_pixels} pixels counted as no error.")
    if images > 1:
        sentences.append(f"Counts were pooled over {images} images, resampled for the interval.")
    return f"{' '.join(sentences)} {summary(row)}\n\n{references(__version__, {})}"


def is_error(roi: ImagejRoi) -> bool:
    """Whether an evaluation drew it."""
    return "error" in own_properties(roi)


def _compare(request: Request, options: EvaluateOptions) -> tuple[Counter[str], list[ImagejRoi]]:
    image, truth = request.image, Outlined.named(request, "truth")
    if truth is None:
        raise InputError("Name the true cells in 'truth': label images, ROIs or points.")
    fields = list_fields(image, options.stack, [0])
    found = Outlined.named(request, "labels") or _own_cells(image, fields[0])
    if found.is_points:
        raise InputError(f"The cells to score in {image.name} are points. They must be outlines.")
    counts, errors = Counter[str](), list[ImagejRoi]()
    for field in truth.marked(fields) or fields:
        true, labels = truth.labels(field), found.labels(field)
        area = complete_area(request, field, [*truth.rois, *found.rois])
        result = Comparison.of(true, labels, area, options.min_pixels, truth.is_points)
        counts.update(result.counts)
        radius = _POINT_RADIUS * truth.is_points
        errors += _drawn(true, result.true_errors, field, image, radius)
        errors += _drawn(labels, result.found_errors, field, image)
    return counts, errors


def _own_cells(image: Image, field: Field) -> Outlined:
    if objects := list(filter(is_object, image.overlay)):
        return Outlined(image, objects)
    if not is_mask(field.channels(image)[0]):
        raise InputError(
            f"{image.name} is no label image, and has no objects in its overlay. "
            "Segment it first, or name its cells in 'labels'."
        )
    return Outlined(image, painted=image)


def _drawn(
    labels: np.ndarray, errors: Mapping[int, str], field: Field, on: Image, radius: int = 0
) -> Iterator[ImagejRoi]:
    """Filled areas, which stand apart from the outlines of objects."""
    wrong = np.where(np.isin(labels, list(errors)), labels, 0).reshape(-1, *labels.shape[-2:])
    for z, plane in enumerate(wrong if errors else (), field.z or 0):
        position = position_fields(Place(field.t, z), on)
        for label, loops in outlines(expand_labels(plane, radius) if radius else plane).items():
            kind = errors[label]
            yield area_roi(
                loops,
                name=kind,
                fill_color=bytes((_OPACITY, *ERROR_COLOURS[kind])),
                props=f"demarcate: {FORMAT_VERSION}\nerror: {kind}\n",
                **position,
            )


def _with_errors(open_request: Callable[[], Request], errors: list[ImagejRoi]) -> bytes:
    image = open_request().image
    others = [roi for roi in image.overlay if not is_error(roi)]
    return encode_image(replace(image, overlay=[*others, *errors]))


def _encoded(table: "pd.DataFrame") -> bytes:
    buffer: Any = BytesIO()
    write_table(buffer, table)
    return cast(bytes, buffer.getvalue())
