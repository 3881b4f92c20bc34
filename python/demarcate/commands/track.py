"""The track command: decide what the movie is, track it, and offer the results lazily."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
from roifile import ImagejRoi

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.corrections import corrected_frames
from demarcate.commands.fields import Field, check_channel, check_same_size
from demarcate.commands.marks import selected_area
from demarcate.errors import InputError
from demarcate.io.colours import LABEL_LUT, label_colour
from demarcate.io.image import Calibration, Image
from demarcate.io.outlines import Style, label_rois
from demarcate.io.rois import Place, place_of
from demarcate.io.tables import write_table
from demarcate.io.tracks import track_rois, write_challenge
from demarcate.io.write import label_dtype
from demarcate.options.track import TrackOptions
from demarcate.tracking.challenge import break_at_gaps
from demarcate.tracking.finding import Choices, Finder
from demarcate.tracking.movie import Movie
from demarcate.tracking.result import Tracks
from demarcate.tracking.track import Corrections, track_objects

_SLICES_AS_TIME = (
    "The stack has slices and no frames, so its slices were taken as time. "
    "If it is one volume, set the option 'slices' to 'depth'."
)
_CHOICES = {"kind", "invert", "model", "split_labels", "diameter", "splitting", "min_size", "seed"}
_ONE_FRAME = "There is only one frame, so its cells were split but there was nothing to follow."


def run(request: Request, options: TrackOptions) -> Outcome:
    """Track the cells of `request.image`."""
    fields = _time_points(request.image, options.slices, _channel(request, options))
    source = _calibrated(request.image, request.images.get("image"))
    finder = _finder(request, options, source, fields)
    tracks = track_objects(finder, _corrections(request.image, fields), options.max_gap)
    notes = [_ONE_FRAME] * (len(fields) == 1)
    notes += [_SLICES_AS_TIME] * (len(fields) > request.image.frames and options.slices == "auto")
    results = _Results(tracks, source, fields, request.images.get("image", request.image))
    return Outcome(
        results.labels,
        results.table,
        results.rois,
        results.backdrop,
        drawings={"trails": results.trails},
        pictures={"lineages": results.lineage},
        files={"tracks.csv": results.write_tracks, "ctc": results.write_challenge},
        notes=[*notes, *tracks.notes],
    )


def _channel(request: Request, options: TrackOptions) -> int:
    image = request.image
    if options.channel is not None:
        return check_channel(options.channel, image)
    if image.channels > 1 and not image.rgb and request.channel is None:
        raise InputError(
            f"The movie has {image.channels} channels. Say which shows the cells, with the option "
            "'channel'. If the channels are really time points, save them as frames."
        )
    return 0 if image.rgb else request.channel or 0


def _time_points(image: Image, slices: str, channel: int) -> list[Field]:
    """Where each time point is: in a frame or, in a stack without frames, perhaps in a slice."""
    if image.frames > 1 and image.slices > 1 and slices == "time":
        raise InputError("The movie has frames as well as slices. Leave the option 'slices' out.")
    if image.frames > 1 or image.slices == 1 or slices == "depth":
        return [Field(t, None if image.slices > 1 else 0, channel) for t in range(image.frames)]
    if slices == "auto" and image.calibration.z != 1:
        step = f"{image.calibration.z:g} {image.calibration.unit}"
        raise InputError(
            f"The stack has {image.slices} slices, {step} apart, and no frames. Set the option "
            "'slices' to 'time' if they are time points, or to 'depth' if they are one volume."
        )
    return [Field(0, z, channel) for z in range(image.slices)]


def _corrections(image: Image, fields: Sequence[Field]) -> Corrections:
    corrected = corrected_frames(image)
    return {
        t: (corrected[field.t][0][field.depth], corrected[field.t][1][field.depth])
        for t, field in enumerate(fields)
        if field.t in corrected and corrected[field.t][0][field.depth].any()
    }


def _finder(request: Request, options: TrackOptions, source: Image, fields: list[Field]) -> Finder:
    behind = request.images.get("image")
    movie = Movie(
        lambda t: fields[t].channels(source),
        len(fields),
        source.calibration.spacing(fields[0].ndim),
        source.rgb,
        None if behind is None else lambda t: fields[t].channels(behind),
        lambda t: fields[t].describe(source),
    )
    choices = Choices(
        channel=None if source.rgb and options.channel is None else fields[0].c,
        threshold=request.threshold if options.threshold is None else options.threshold,
        within=selected_area(request),
        **options.model_dump(include=_CHOICES),
    )
    return Finder(movie, choices)


def _calibrated(masks: Image, behind: Image | None) -> Image:
    """Masks that lost their calibration, as PNGs do, take that of their intensity movie."""
    if behind is None:
        return masks
    check_same_size(masks, behind, "image")
    lost = masks.calibration == Calibration()
    return replace(masks, calibration=behind.calibration) if lost else masks


class _Results:
    """The tracks on the input's own axes, with frames counted from 1 as in ImageJ."""

    def __init__(
        self, tracks: Tracks, source: Image, fields: Sequence[Field], backdrop: Image
    ) -> None:
        self.tracks, self.source, self.fields, self.backdrop = tracks, source, fields, backdrop

    @cached_property
    def labels(self) -> Image:
        t, z, _, y, x = self.source.pixels.shape
        block = (1, t * z // len(self.fields), 1, y, x)
        dtype = label_dtype(len(self.tracks))

        def read(block_id: tuple[int, ...]) -> np.ndarray:
            return self.tracks.frame(block_id[0] + block_id[1]).astype(dtype).reshape(block)

        chunks = da.core.normalize_chunks(block, (t, z, 1, y, x))
        meta = np.empty((0,) * 5, dtype)
        pixels = da.map_blocks(read, name=f"tracks-{uuid4()}", chunks=chunks, meta=meta)
        return Image(pixels, self.source.name, self.source.calibration, lut=LABEL_LUT)

    def table(self) -> pd.DataFrame:
        table, calibration = self.tracks.table, self.source.calibration
        table = table.assign(frame=table["frame"] + 1, unit=calibration.unit)
        if calibration.interval:
            table.insert(3, "time", (table["frame"] - 1) * calibration.interval)
            table["time_unit"] = calibration.time_unit
        return table

    def _track_table(self) -> pd.DataFrame:
        table = self.tracks.tracks.copy()
        table[["first_frame", "last_frame"]] += 1
        return table

    def rois(self) -> Iterator[ImagejRoi]:
        def style(cell: int) -> Style:
            return Style(
                str(cell), label_colour(cell), {"parent": self.tracks.parents.get(cell, 0)}
            )

        for roi in label_rois(self.labels, style, self.backdrop):
            t, z, _ = place_of(roi, self.backdrop)
            time = z if len(self.fields) > self.source.frames else t
            roi.props += f"frame: {(time or 0) + 1}\n"
            yield roi

    def trails(self) -> Iterator[ImagejRoi]:
        places = [Place(field.t, field.z) for field in self.fields]
        return track_rois(self.tracks.table, self.source.calibration, places, self.backdrop)

    def lineage(self) -> np.ndarray:
        from demarcate.tracking.picture import lineage_picture

        return lineage_picture(self._track_table(), label_colour)

    def write_tracks(self, path: Path) -> None:
        write_table(path, self._track_table())

    def write_challenge(self, folder: Path) -> None:
        lineage, rows = break_at_gaps(self.tracks.lineage)
        unbroken = replace(self.tracks, lineage=lineage)
        length = len(self.fields)
        write_challenge(folder, map(unbroken.frame, range(length)), length, rows)
