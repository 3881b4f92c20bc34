"""What all the images of a run are measured with: the stains' colours, and the cut-off."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.core.options import Decision
from demarcate.core.progress import listening
from demarcate.core.windows import read_window
from demarcate.inputs.request import Request
from demarcate.measuring.levels import sample_boxes
from demarcate.measuring.options import MeasuringOptions

_SAMPLE_PIXELS = 2**24


def decide_measures(
    command: Command, sample: Callable[[], Iterable[Request]], options: MeasuringOptions
) -> Decision:
    """`sample` opens some inputs, spread over the run."""
    values: dict[str, Any] = {}
    if options.stains is None:
        images = (request.backdrop for request in sample())
        if boxes := [_boxes(image) for image in takewhile(lambda image: image.rgb, images)]:
            from demarcate.measuring.stains import estimate_stains

            values["stains"] = estimate_stains(boxes)
    if options.positive is None or options.cutoff is not None or not options.propose:
        return Decision(values)
    import pandas as pd

    from demarcate.measuring.positive import with_cutoff

    plain, tables = options.model_copy(update={**values, "propose": False, "by_region": None}), []
    for request in () if options.positive.endswith("_dab") else sample():
        # A file that fails here does so again, with its message, when its turn comes.
        with suppress(InputError), listening(None):
            table = command.run(_affordable(request), plain).table()
            tables.append(table.assign(control=request.values.get("role") == "negative"))
    cells = pd.concat(tables or [pd.DataFrame({options.positive: [], "control": []})])
    found, note = with_cutoff(options.measures(), cells, cells["control"].to_numpy())
    values |= {"positive": found.positive, "cutoff": found.cutoff, "propose": found.propose}
    return Decision(values, [note])


def _boxes(image: Image) -> tuple[list[np.ndarray], list[int]]:
    field = Field(0, None if image.slices > 1 else 0, 0)
    shape = [side.stop for side in field.whole(image)]
    return [field.channels(image, box) for box in sample_boxes(shape)], shape


def _affordable(request: Request) -> Request:
    """The request or, if its image is huge, the middle of some of its frames."""
    if request.image.pixels.size <= LARGE_PIXELS:
        return request
    frames, depth, _, height, width = request.image.pixels.shape
    chosen = np.unique(np.linspace(0, frames - 1, 4).astype(int)).tolist()
    side = int(np.sqrt(_SAMPLE_PIXELS / len(chosen) / min(depth, 64)))
    z, y, x = (
        slice(max(n - most, 0) // 2, min((n + most) // 2, n))
        for n, most in ((depth, 64), (height, side), (width, side))
    )

    def cropped(image: Image) -> Image:
        parts = [read_window(image.pixels, (slice(t, t + 1), z, slice(None), y, x)) for t in chosen]
        return replace(image, pixels=np.concatenate(parts), overlay=(), properties={})

    return Request(cropped(request.image), {n: cropped(i) for n, i in request.images.items()})
