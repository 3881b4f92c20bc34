"""The track command: find each frame's cells, let its neighbours revise them, and link them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from demarcate.core.executor import Chunks
from demarcate.core.grid import in_field, whole_box
from demarcate.core.progress import listening, steps
from demarcate.inputs.request import Request
from demarcate.inputs.stacks import as_movie, depth_notes
from demarcate.objects.edits import corrected_fields
from demarcate.objects.overlay import read_objects, stored_edits
from demarcate.objects.store import Edit, Objects, Part
from demarcate.objects.tracks import replayed, with_links, without_short_tracks
from demarcate.splitting.job import shown_by
from demarcate.tracking.corrections import Corrections, Corrector
from demarcate.tracking.detections import FrameStore, Pieces, detect, estimate_motion
from demarcate.tracking.finding import FrameSegmenter
from demarcate.tracking.following import Follower, already_parted, are_rods
from demarcate.tracking.linking import link
from demarcate.tracking.options import TrackOptions

_ONE_FRAME = "There is only one frame, so its cells were found but there was nothing to follow."


def run(request: Request, options: TrackOptions, chunks: Chunks | None = None) -> Objects:
    """Track the cells of `request.image`, with the corrections that were saved in it."""
    request = as_movie(request, options.slices)
    corrections, edits = _earlier_work(request)
    cells = FrameSegmenter(request, options)
    objects = _tracked(cells, corrections, options.max_gap)
    objects = replace(objects, shown=shown_by(options))
    return without_short_tracks(replayed(objects, edits), options.min_frames)


def _earlier_work(request: Request) -> tuple[Corrections, list[Edit]]:
    """The outlines that the user has settled, by frame, and all the edits in order."""
    corrections, edits = dict(request.values.get("corrections", {})), list[Edit]()
    if stored_edits(request.image):
        earlier = read_objects(request)
        corrections |= {field.t: pair for field, pair in corrected_fields(earlier).items()}
        edits += earlier.edits
    return corrections, edits + [Edit(track=edit) for edit in request.values.get("edits", ())]


def _tracked(cells: FrameSegmenter, corrections: Corrections, max_gap: int) -> Objects:
    image, fields = cells.job.image, cells.job.fields
    spacing = image.calibration.spacing(fields[0].ndim)
    store, frames, qualities = FrameStore(), list[Pieces](), []
    for field in steps(fields, "Finding cells", len(fields)):
        with listening(None), in_field(field, image):
            partition, quality = cells.find(field)
        store[field.t] = partition.labels
        frames.append(Pieces.of(partition, spacing))
        qualities.append(quality)
    several = sum(len(pieces) > 0 for pieces in frames) > 1
    revised = several and not (
        cells.keeps_labels or already_parted(store, frames) or are_rods(frames)
    )
    if corrections or revised:
        motion = estimate_motion([pieces.found for pieces in frames])
        Corrector(store, frames, spacing, motion).apply(corrections)
        if revised:
            Follower(store, frames, spacing, motion).follow()

    found, parts = [pieces.found for pieces in frames], []
    for field in steps(fields, "Reading intensities", len(fields)):
        t, clumps, intensities = field.t, frames[field.t].clump, cells.intensities(field)
        if intensities is not None:
            found[t] = detect(store[t], len(clumps), spacing, intensities)
        known = {"id": np.arange(1, len(clumps) + 1), "k": np.bincount(clumps)[clumps]}
        parts.append(Part(field, whole_box(image, field), known, partial(store.labels, t)))
    links = link(found, store, spacing, max_gap)
    facts, remarks = cells.about(qualities)
    notes = [*depth_notes(image, fields), *remarks, *_blank_stretch(frames, max_gap)]
    if len(fields) == 1:
        notes.insert(0, _ONE_FRAME)
    objects = Objects(cells.specimen, parts, notes=list(dict.fromkeys(notes)), facts=facts)
    return with_links(objects, links, links.numbered())


def _blank_stretch(frames: Sequence[Pieces], max_gap: int) -> list[str]:
    """A note, if empty frames have ended every track."""
    longest = np.diff(np.flatnonzero([len(pieces) for pieces in frames])).max(initial=1) - 1
    if longest <= max_gap:
        return []
    return [
        f"No cell was found in {longest} frame(s) in a row, so all tracks end there. "
        f"To bridge them, set 'max_gap' to {longest}."
    ]
