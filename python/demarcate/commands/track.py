"""The track command: hand a request's movie, choices and corrections to the tracker."""

from dataclasses import replace
from typing import Any

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.corrections import corrected_frames, read_edits
from demarcate.commands.marks import selected_area
from demarcate.commands.measured import with_measurements
from demarcate.commands.regions import regions_of
from demarcate.commands.tracked import TrackResults, label_movie
from demarcate.core.fields import Field, check_channel
from demarcate.core.image import Image
from demarcate.options.track import TrackOptions
from demarcate.tracking.finding import Choices, Finder
from demarcate.tracking.movie import Movie, check_one_channel, movie_of_images
from demarcate.tracking.track import Corrections, track_objects

_ONE_FRAME = "There is only one frame, so its cells were found but there was nothing to follow."


def run(request: Request, options: TrackOptions) -> Outcome:
    """Track the cells of `request.image`."""
    image, behind = request.image, request.images.get("image")
    movie, channel = movie_of_images(image, behind, options.slices), _channel(request, options)
    threshold = request.threshold if options.threshold is None else options.threshold
    choices = Choices(options, channel, threshold, options.model, selected_area(request))
    edits = tuple(edit.track for edit in read_edits(image) if edit.track)

    def measuring(t: int) -> dict[str, Any]:
        field = Field(0, t, 0) if movie.along_z else Field(t, None if movie.ndim == 3 else 0, 0)
        regions = regions_of(request, field)
        return {"rgb": (behind or image).rgb, "measures": options.measures(), "regions": regions}

    tracks = track_objects(Finder(movie, choices), _corrections(image, movie), edits, measuring)
    results = TrackResults(tracks, label_movie(tracks, image.name, movie.along_z), behind or image)
    outcome = results.outcome([_ONE_FRAME] * (movie.length == 1), options.plot)
    outcome = with_measurements(
        outcome, options.measures(), results.measured, by_region=bool(options.by_region)
    )
    facts = {"channel": None if channel is None else channel + 1, "quality": tracks.found.quality}
    known = {name: value for name, value in facts.items() if value is not None}
    return replace(outcome, facts={**known, **outcome.facts})


def _channel(request: Request, options: TrackOptions) -> int | None:
    """From 0, or None where the three colours are looked at together."""
    if options.channel is not None:
        return check_channel(options.channel, request.image)
    if request.channel is None:
        check_one_channel(request.image)
    return None if request.image.rgb else request.channel or 0


def _corrections(image: Image, movie: Movie) -> Corrections:
    corrected = corrected_frames(image)
    if movie.along_z:
        planes = enumerate(zip(*corrected[0], strict=True)) if corrected else ()
        return {z: (region, labels) for z, (region, labels) in planes if region.any()}
    depth = 0 if movie.ndim == 2 else slice(None)
    return {t: (region[depth], labels[depth]) for t, (region, labels) in corrected.items()}
