"""The evaluate command: score each input's cells against its truth, and draw the errors."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any, cast

import numpy as np
import pandas as pd
from roifile import ImagejRoi
from skimage.segmentation import expand_labels

from demarcate import __version__
from demarcate.citation import references
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.evaluation.matching import Comparison
from demarcate.evaluation.options import SCORES_FILE, EvaluateOptions
from demarcate.inputs.outlines import Outlines, complete_area
from demarcate.inputs.pooled import Openers, PooledResult
from demarcate.inputs.request import Request
from demarcate.io.outlines import area_roi, is_object, outlines, roi_fields, roi_properties
from demarcate.io.rois import Place, position_fields
from demarcate.io.tables import write_table
from demarcate.io.write import encode_image

ERROR_COLOURS = {
    "missed": (0, 114, 255),
    "spurious": (255, 40, 0),
    "split": (255, 225, 0),
    "merged": (0, 220, 140),
}
_OPACITY = 130
_POINT_RADIUS = 3
_POOLED = "all images"
_COUNTS = ("tp", "fp", "fn", "splits", "merges", "tp_75", "iou")
_RESAMPLES = 2000


def run(inputs: Openers, options: EvaluateOptions) -> PooledResult:
    """The table of scores, and each input's errors as ROIs."""
    names, counts, drawings, notes = [], [], [], []
    for open_request in steps(inputs, "Scoring", len(inputs)):
        request = open_request()
        counted, errors, partly = _compare(request, options)
        if partly:
            notes.append(f"{request.image.name} was scored only within an area.")
        names.append(request.image.name)
        counts.append(counted)
        drawings.append(errors)
    if not any(each["tp"] + each["fn"] for each in counts):
        raise InputError("The truth holds no cell to score against. Check 'truth' and the area.")
    table = _score_table(names, counts)
    files: dict[str, Callable[[], bytes]] = {SCORES_FILE: partial(_encoded, table)}
    files["methods.txt"] = _methods(table, len(names), options, bool(notes)).encode
    for name, opener, errors in zip(names, inputs, drawings, strict=True):
        files[f"errors/{name}.tif"] = partial(_with_errors, opener, errors)
    return PooledResult(_summary(dict(table.iloc[-1])), files, notes, table, drawings)


def _score_table(names: Sequence[str], counts: Sequence[Counter[str]]) -> pd.DataFrame:
    """A row for each image and, for several, a last row of all their objects together.

    That row has 95 % intervals, from resampling the images.
    """
    each = np.array([[image.get(key, np.nan) for key in _COUNTS] for image in counts], float)
    if len(each) == 1:
        return pd.DataFrame({"image": names, **_scores(each)})
    table = pd.DataFrame({"image": [*names, _POOLED], **_scores(np.vstack([each, each.sum(0)]))})
    shares = np.full(len(each), 1 / len(each))
    resampled = _scores(np.random.default_rng(0).multinomial(len(each), shares, _RESAMPLES) @ each)
    for name in ("f1_50", "count_error"):
        low, high = pd.Series(resampled[name]).quantile([0.025, 0.975])
        table.loc[len(each), [f"{name}_low", f"{name}_high"]] = low, high
    return table


def _scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """A share of nothing is NaN, except that F1 is 1 where there is nothing to find or fault."""
    tp, fp, fn = counts[:, :3].T.astype(int)
    splits, merges, tp_75, iou = counts[:, 3:].T
    true, found = tp + fn, tp + fp
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "true_count": true,
            "count": found,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "splits": splits if np.isnan(splits).any() else splits.astype(int),
            "merges": merges.astype(int),
            "precision": tp / found,
            "recall": tp / true,
            "f1_50": np.where(true + found, 2 * tp / (true + found), 1),
            "f1_75": np.where(true + found, 2 * tp_75 / (true + found), 1 + tp_75),
            "mean_iou": iou / tp,
            "count_error": np.where(true, (found - true) / true, np.nan),
        }


def _summary(row: Mapping[Any, Any]) -> str:
    """A row of the table in words."""
    interval = ""
    if "f1_50_low" in row:
        interval = f" (95 % interval {row['f1_50_low']:.3f} to {row['f1_50_high']:.3f})"
    return (
        f"F1 {row['f1_50']:.3f}{interval}: of {row['true_count']:,} true cells, {row['tp']:,} "
        f"were matched and {row['fn']:,} missed; {row['fp']:,} spurious."
    )


def _methods(table: pd.DataFrame, images: int, options: EvaluateOptions, partly: bool) -> str:
    row = dict(table.iloc[-1])
    match = "with a point that it held" if np.isnan(row["f1_75"]) else "at an IoU above 0.5"
    sentences = [f"Labels were scored with Demarcate {__version__}, each object matching {match}."]
    if options.min_pixels:
        sentences.append(f"Objects under {options.min_pixels} pixels counted as no error.")
    if partly:
        sentences.append("Only objects that lay mostly within a given area were counted.")
    if images > 1:
        sentences.append(f"Counts were pooled over {images} images, resampled for the interval.")
    return f"{' '.join(sentences)} {_summary(row)}\n\n{references(__version__, {})}"


def is_error(roi: ImagejRoi) -> bool:
    """Whether an evaluation drew it."""
    return "error" in roi_properties(roi)


def _compare(
    request: Request, options: EvaluateOptions
) -> tuple[Counter[str], list[ImagejRoi], bool]:
    """The counts, the errors, and whether only an area was scored."""
    image, truth = request.image, Outlines.named(request, "truth", options.stack)
    if truth is None:
        raise InputError("Name the true cells in 'truth': label images, ROIs or points.")
    found = Outlines.named(request, "labels", options.stack) or _cells_in(image, options.stack)
    if found.is_points:
        raise InputError(f"The cells to score in {image.name} are points. They must be outlines.")
    counts, errors, area = Counter[str](), list[ImagejRoi](), None
    for field in truth.marked() or truth.fields:
        true, labels = truth.labels(field), found.labels(field)
        area = complete_area(request, field, [*truth.rois, *found.rois])
        result = Comparison.of(true, labels, area, options.min_pixels, truth.is_points)
        counts.update(result.counts)
        radius = _POINT_RADIUS * truth.is_points
        errors += _drawn(true, result.true_errors, field, image, radius)
        errors += _drawn(labels, result.found_errors, field, image)
    return counts, errors, area is not None


def _cells_in(image: Image, stack: str) -> Outlines:
    if objects := list(filter(is_object, image.overlay)):
        return Outlines(image, stack, objects)
    if not (cells := Outlines(image, stack, painted=image)).channels:
        raise InputError(
            f"{image.name} is no label image, and has no objects in its overlay. "
            "Segment it first, or name its cells in 'labels'."
        )
    return cells


def _drawn(
    labels: np.ndarray, errors: Mapping[int, str], field: Field, on: Image, radius: int = 0
) -> Iterator[ImagejRoi]:
    """Filled areas, which stand apart from the outlines of objects."""
    wrong = np.where(np.isin(labels, list(errors)), labels, 0).reshape(-1, *labels.shape[-2:])
    for z, plane in enumerate(wrong if errors else (), field.z or 0):
        position = position_fields(Place(field.t, z), on)
        for label, loops in outlines(expand_labels(plane, radius) if radius else plane).items():
            colour = ERROR_COLOURS[kind := errors[label]]
            fields = roi_fields(kind, colour, error=kind) | {"stroke_color": bytes(4)}
            yield area_roi(loops, fill_color=bytes((_OPACITY, *colour)), **fields, **position)


def _with_errors(open_request: Callable[[], Request], errors: list[ImagejRoi]) -> bytes:
    image = open_request().image
    others = [roi for roi in image.overlay if not is_error(roi)]
    return encode_image(replace(image, overlay=[*others, *errors]))


def _encoded(table: pd.DataFrame) -> bytes:
    buffer: Any = BytesIO()
    write_table(buffer, table)
    return cast(bytes, buffer.getvalue())
