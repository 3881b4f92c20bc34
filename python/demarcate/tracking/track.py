"""Follow cells through a movie, and let the neighbouring frames say how many each clump holds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from demarcate.core.progress import listening, steps
from demarcate.options.measuring import Measures
from demarcate.tracking.corrections import Corrector
from demarcate.tracking.detections import detect
from demarcate.tracking.edits import TrackEdit
from demarcate.tracking.finding import Finder
from demarcate.tracking.following import follow
from demarcate.tracking.linking.link import link
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.pieces import Pieces, already_parted
from demarcate.tracking.redrawing import redraw
from demarcate.tracking.result import Linked, Tracks
from demarcate.tracking.store import FrameStore

Corrections = Mapping[int, tuple[np.ndarray, np.ndarray]]


def track_objects(
    finder: Finder,
    corrections: Corrections,
    edits: tuple[TrackEdit, ...],
    measuring: Callable[[int], dict[str, Any]] = lambda t: {},
) -> Tracks:
    """Track what `finder` makes of each frame by itself. `measuring` is for `Found.measure`."""
    max_gap, min_frames = finder.choices.options.max_gap, finder.choices.options.min_frames
    length, spacing = finder.movie.length, finder.movie.spacing
    store, frames, qualities = FrameStore(), [], []
    notes = dict.fromkeys((*finder.movie.notes, *finder.coding.notes))
    for t in steps(range(length), "Finding cells", length):
        with listening(None):
            objects = finder.objects(t)
        store[t] = objects.labels
        frames.append(Pieces.of(objects))
        notes |= dict.fromkeys(objects.notes)
        qualities.append(objects.quality)
    several = sum(len(pieces) > 0 for pieces in frames) > 1
    revised = several and not (finder.keeps_labels or already_parted(store, frames))
    followed = {}
    if corrections or revised:
        motion = estimate_motion([pieces.found for pieces in frames])
        Corrector(store, frames, spacing, motion).apply(corrections)
        followed = follow(store, frames, spacing, motion) if revised else {}

    found, clumps = [pieces.found for pieces in frames], [pieces.clump for pieces in frames]
    for t in steps(range(length), "Drawing outlines", length):
        if t in followed:
            store[t] = redraw(store[t], frames[t], followed[t], spacing)
            clumps[t] = followed[t].clump
        if t in followed or finder.has_guide:
            found[t] = detect(store[t], len(clumps[t]), spacing, finder.guide(t))
    links = link(found, store, spacing, max_gap)
    told = (*notes, *_blank_stretch(frames, max_gap))
    known = [quality for quality in qualities if quality is not None and np.isfinite(quality)]
    quality = float(np.mean(known)) if known and finder.segment else None
    result = Linked(store, links, clumps, finder.movie.calibration, told, quality)
    asked = measuring(0).get("regions") or measuring(0).get("measures", Measures()) != Measures()
    if asked or finder.intensities(0) is not None:
        result.measure(finder.intensities, measuring)
    return Tracks(result, edits, min_frames)


def _blank_stretch(frames: Sequence[Pieces], max_gap: int) -> list[str]:
    """A note, if empty frames have ended every track."""
    longest = np.diff(np.flatnonzero([len(pieces) for pieces in frames])).max(initial=1) - 1
    if longest <= max_gap:
        return []
    return [
        f"No cell was found in {longest} frame(s) in a row, so all tracks end there. "
        f"To bridge them, set 'max_gap' to {longest}."
    ]
