"""ROIs that overlap. One label image cannot hold them, so they are measured in layers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.io.raster import roi_pixels
from demarcate.objects.rois import RoiLabels, Sections
from demarcate.objects.store import Part


@dataclass(frozen=True, eq=False)
class Layered(RoiLabels):
    """Where two objects overlap, the smaller shows."""

    layers: Mapping[int, int]
    """By ID. The objects of one layer share no pixel."""
    hidden: int
    """The pixels that objects have and do not show."""


def layered(sections: Mapping[int, Sections], image: Image, field: Field) -> Layered | None:
    """The labels of these objects, if any of them overlap."""
    plane, pixels = image.pixels.shape[-2:], {}
    for label, areas in sections.items():
        filled = ((z, *roi_pixels(roi, plane)) for z, roi in areas)
        flat = [(z * plane[0] + y) * plane[1] + x for z, y, x in filled]
        pixels[label] = np.unique(np.hstack(flat))
    places, counts = np.unique(np.hstack([-1, *pixels.values()]), return_counts=True)
    if counts.max() == 1:
        return None
    order = sorted((n for n in pixels if len(pixels[n])), key=lambda n: -len(pixels[n]))
    layers, taken = {}, defaultdict[int, set[int]](set)
    for label in order:
        shared = set(pixels[label][counts[np.searchsorted(places, pixels[label])] > 1].tolist())
        layers[label] = next(n for n in range(len(order)) if taken[n].isdisjoint(shared))
        taken[layers[label]] |= shared
    hidden = int(counts.sum()) - len(places)
    return Layered({label: sections[label] for label in order}, plane, field.ndim, layers, hidden)


def layers_of(part: Part) -> list[Part]:
    """Parts whose objects are whole in their labels. The others show around them."""
    if not isinstance(labels := part.labels, Layered):
        return [part]
    parts, numbers = [], np.array([labels.layers.get(label, 0) for label in part.ids.tolist()])
    for own in numbers == np.unique(numbers)[:, None]:
        ids = set(part.ids[own].tolist())
        on_top = dict(sorted(labels.sections.items(), key=lambda item: item[0] in ids))
        known = {name: values[own] for name, values in part.known.items()}
        rois = {label: given for label, given in part.rois.items() if label in ids}
        whole = RoiLabels(on_top, labels.plane, labels.ndim)
        parts.append(replace(part, known=known, labels=whole, rois=rois))
    return parts
