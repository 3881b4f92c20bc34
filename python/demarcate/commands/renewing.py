"""Put newly found objects in place of an overlay's, and keep what the user has settled."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count, filterfalse

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Request
from demarcate.commands.correct import Correction
from demarcate.commands.corrections import corrected_frames, decoded, read_edits
from demarcate.commands.overlaid import by_object, outlines_of, own_properties
from demarcate.commands.pieces import Piece, outline_rois, voxels_of
from demarcate.io.outlines import Style
from demarcate.io.rois import Place


def renew(
    request: Request, found: Iterable[ImagejRoi], checked: Mapping[int, np.ndarray]
) -> Correction:
    """The change to the overlay of the request's image.

    Corrected objects stay with their IDs, so that undo still works, and so do those that reach
    into `checked`: by frame, a mask with axes Z, Y, X. A found object that lies mostly there, or
    where one was corrected, is dropped.
    """
    image = request.image
    edits = read_edits(image)
    made = outlines_of(decoded([data for edit in edits for data in edit.after]), image)
    gone = outlines_of(decoded([data for edit in edits for data in edit.before]), image)
    corrected = {outline.key for outline in made}
    kept = [
        outline
        for key, parts in by_object(outlines_of(image.overlay, image)).items()
        if key in corrected
        or any(o.t in checked and checked[o.t][o.z][o.pixels].any() for o in parts)
        for outline in parts
    ]
    taken = {t: region for t, (region, _) in corrected_frames(image).items()}
    for t, area in checked.items():
        taken.setdefault(t, np.zeros(area.shape, bool))
    for outline in kept:
        taken[outline.t][outline.z][outline.pixels] = True

    used = {outline.id for outline in (*kept, *made, *gone)}
    free = (label for label in count(1) if label not in used)
    added: list[ImagejRoi] = []
    for parts in by_object(outlines_of(found, image)).values():
        first, voxels = parts[0], voxels_of(parts)
        if first.t in taken:
            index = tuple(voxels.T)
            clash = taken[first.t][index]
            if np.mean(clash | checked[first.t][index] if first.t in checked else clash) >= 0.5:
                continue
            voxels = voxels[~clash]
        label, (_, red, green, blue) = next(free), first.roi.stroke_color or bytes(4)
        properties = {k: v for k, v in first.properties.items() if k not in ("demarcate", "id")}
        style = Style(str(label), (red, green, blue), properties)
        added += outline_rois(Piece.at(voxels), label, style, Place(first.t, None, first.c), image)

    ids = {str(outline.id) for outline in kept}

    def is_outdated(roi: ImagejRoi) -> bool:
        own = own_properties(roi)
        return bool(own) and "class" not in own and own.get("id", own.get("ellipse")) not in ids

    removed = list(filter(is_outdated, image.overlay))
    renewed = replace(image, overlay=[*filterfalse(is_outdated, image.overlay), *added])
    return Correction.of(request, renewed, removed, added)
