"""The options of `demarcate evaluate` and Evaluate."""

from demarcate.core.options import Options, Stack, like, option
from demarcate.measuring.options import MeasureOptions

SCORES_FILE = "evaluation.csv"


class EvaluateOptions(Options):
    basic = "truth labels within stack"

    truth: str | None = option(
        None,
        "True cells",
        "Label images, area ROIs, or a point in each cell.",
        role="marks",
        cells=True,
    )
    labels: str | None = option(
        None,
        "Cells to score",
        "ROIs or label images. Left out, the overlay's objects, or else the image as labels.",
        role="marks",
        unset="this image's",
        cells=True,
    )
    within: str | None = option(
        None,
        "Score within",
        "ROIs or a mask of where the truth is complete. Left out, the selection, or everywhere.",
        role="marks",
        unset="selection, or all",
    )
    stack: Stack = like(
        MeasureOptions, "stack", help="Match 3-D objects, or each slice's outlines."
    )
    min_pixels: int = option(
        0,
        "Ignore specks under",
        "Smaller objects, true or found, count as no error.",
        unit="pixels",
        ge=0,
    )
    out: str | None = option(
        None,
        "Save scores in",
        "A folder for evaluation.csv, and for each image with its errors as an overlay.",
        role="new file",
    )
