"""The work on one item, in whichever process it lands."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex

import numpy as np
from scipy import ndimage

from demarcate.catalogue import commands
from demarcate.core.channels import find_channel, listed
from demarcate.core.engine import Engine
from demarcate.core.errors import InputError
from demarcate.core.executor import in_chunks
from demarcate.core.fields import Field
from demarcate.core.grid import middle, read, whole_box
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.core.options import plain_options
from demarcate.experiment.checks import inspected
from demarcate.experiment.units import check_lengths, hours, in_time_unit
from demarcate.inputs.calibration import in_unit, with_spacing
from demarcate.inputs.channels import aligned
from demarcate.inputs.request import Request
from demarcate.io.axes import with_planes_as
from demarcate.io.calibration import stamped
from demarcate.io.names import ROI_SUFFIXES
from demarcate.io.rois import read_rois
from demarcate.measuring.options import MeasuringOptions
from demarcate.objects.store import Objects
from demarcate.run.settings import RunSettings
from demarcate.run.sources import Item, StoredImage
from demarcate.run.writer import Draft, write_results
from demarcate.views import outcome_of
from demarcate.views.outcome import Outcome

_PROCESS_BYTES, _BYTES_PER_PIXEL = 400 * 10**6, 34
"""A generous allowance for any command and all its results: 5 GB just below `LARGE_PIXELS`."""
_CHUNK_PIXELS = 2**25
_PROCESS = token_hex(3)
"""Names a folder for all its drafts: making and removing one for each would take longer."""


def drafted(outcome: Outcome, name: str, digests: list[str], drafts: Path) -> Draft:
    """Write the results to this process's folder in `drafts`."""
    draft = write_results(outcome, drafts / _PROCESS, name)
    return replace(draft, summary=inspected(draft.summary, outcome), digests=digests)


def open_request(item: Item, settings: RunSettings) -> Request:
    """Open the item's image and its companions. Movies and huge images stay on disk."""
    lazy = commands()[settings.command].movie or settings.chunk_size is not None

    def is_rois(source: StoredImage) -> bool:
        return source.paths[0].suffix.lower() in ROI_SUFFIXES

    def opened(source: StoredImage) -> Image:
        image = source.open(lazy)
        # A second image that names its frames or channels keeps them.
        if source is item.source or image.frames == image.channels == 1:
            image = with_planes_as(image, settings.planes)
        if settings.voxel_size is not None:
            image = with_spacing(image, [*map(float, settings.voxel_size.split(","))][::-1], "µm")
        times = dict(enumerate(hours(time) or 0 for time in item.times))
        image = replace(image, calibration=stamped(image.calibration, times, "h"))
        if decided := settings.decided:
            timed = in_time_unit(image.calibration, decided.time_unit)
            image = in_unit(replace(image, calibration=timed), decided.unit)
        return image

    companions = item.companions.items()
    images = {option: opened(source) for option, source in companions if not is_rois(source)}
    image = opened(item.source)
    images[""] = replace(image, name=item.name, names=item.channels or image.names)
    measured = "image" if "image" in images else ""
    images[measured] = _aligned(images[measured], settings, is_input=not measured)
    if settings.project is not None:
        depths = None if settings.project == "max" else _sharpest(images.get("image", images[""]))
        images = {option: _projected(image, depths) for option, image in images.items()}
    marks = {option: read_rois(source.paths[0]) for option, source in companions if is_rois(source)}
    return Request(images.pop(""), images, marks)


def _aligned(image: Image, settings: RunSettings, is_input: bool) -> Image:
    """With the run's channels. Masks, and tissue that is to be classified, can lack none."""
    if settings.decided is None:
        return image
    run, values = settings.decided.channels, settings.options | settings.decided.options
    names, needed = listed(values.get("names")) or run, {}
    for option, (is_channel, _) in plain_options(commands()[settings.command].options).items():
        if is_channel and values.get(option) and (is_input or option != "channel"):
            needed[option] = find_channel(str(values[option]), names)
    pads = not is_input or settings.command in ("segment", "track", "measure")
    return aligned(image, run, {o: c for o, c in needed.items() if c is not None}, pads)


def _sharpest(image: Image) -> list[int]:
    """In each frame, the slice whose middle has most fine detail. All channels count alike."""
    box, depths = middle(whole_box(image, Field(0, None, 0)), (image.slices, 1024, 1024)), []
    for t in range(image.frames):
        stack = np.nan_to_num(read(image, Field(t, None, 0), box).swapaxes(0, 1).astype(np.float32))
        fine, coarse = (ndimage.gaussian_filter(stack, (0, 0, s, s)) for s in (1, 2))
        detail = (fine - coarse).var(axis=(2, 3))
        depths.append(int((detail / (detail.max(axis=0) + 1e-30)).sum(axis=1).argmax()))
    return depths


def _projected(image: Image, depths: list[int] | None) -> Image:
    """With these slices of its frames, or else the maximum."""
    if image.slices == 1:
        return image
    if depths is None:
        pixels = image.pixels.max(axis=1, keepdims=True)
    else:
        pixels = np.concatenate([image.pixels[t : t + 1, z : z + 1] for t, z in enumerate(depths)])
    return replace(image, pixels=pixels, alpha=None, overlay=(), selection=None, properties={})


class NeedsChunks(Exception):
    """The item is to be divided among the workers, not given to one."""


def process(
    item: Item,
    settings: RunSettings,
    drafts: Path,
    engine: Engine | None = None,
    found: Objects | None = None,
) -> Draft:
    """Run the command on `item`, and write the results to `drafts`.

    A huge image needs `engine` for its chunks. Objects that were `found` in it are only measured.
    """
    command, options = commands()[settings.command], settings.parsed_options()
    request = open_request(item, settings)
    unit = request.image.calibration.unit
    if settings.decided and unit != settings.decided.unit:
        check_lengths(options, unit, settings.decided.unit)
    pixels = request.image.pixels
    huge = pixels.size > LARGE_PIXELS and not isinstance(pixels, np.ndarray)
    chunked = (huge or settings.chunk_size is not None) and item.portable and not command.movie
    if chunked and engine is None:
        raise NeedsChunks
    digests, opener = item.digests(), partial(open_request, item, settings)
    with ExitStack() as stack:
        chunks = None
        if chunked and engine is not None:
            chunks = stack.enter_context(in_chunks(opener, engine, drafts, settings.chunk_size))
        if found and not chunked and np.array_equal(found.image.pixels, request.image.pixels):
            assert isinstance(options, MeasuringOptions)
            specimen = replace(found.specimen, measures=options.resolved(request).measures())
            outcome = outcome_of(replace(found, specimen=specimen))
        else:
            outcome = command.run(request, options, chunks)
        draft = drafted(outcome, item.name, digests, drafts)
    draft.summary.fields = item.fields
    if len(item.times) == len(draft.summary.times):
        draft.summary.times = list(item.times)
    return draft


def memory_needed(items: Sequence[Item], settings: RunSettings) -> int:
    """The bytes that a worker takes at most, judged by the largest file."""

    def size(item: Item) -> int:
        return item.paths[0].stat().st_size if item.paths[0].is_file() else 0

    pixels = _CHUNK_PIXELS
    with suppress(InputError):
        image = open_request(max(items, key=size), settings).image
        at_once = image.pixels.size // (image.frames if commands()[settings.command].movie else 1)
        pixels = at_once if at_once <= LARGE_PIXELS else _CHUNK_PIXELS
    return _PROCESS_BYTES + _BYTES_PER_PIXEL * int(pixels)
