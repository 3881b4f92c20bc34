"""Let the cells that the cell model finds in the image guide the splitting of a mask."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.image import Calibration, Image
from demarcate.objects.ellipses import radius_of
from demarcate.objects.moments import as_volume
from demarcate.segmentation.appearance import find_appearance
from demarcate.segmentation.intensity import Levels
from demarcate.segmentation.model import Model
from demarcate.segmentation.sample import sample_planes
from demarcate.segmentation.tiles import Finder, Found, Tile
from demarcate.splitting import regions
from demarcate.splitting.counting.automatic import Pieces
from demarcate.splitting.counting.population import relative_sides, relative_spacing
from demarcate.splitting.settings import Settings

_DIAMETERS = (3, 999)
"""In pixels."""
_COVER = 0.5
"""The cells have no say in an object of which they cover less."""
_TRUST = 2.0
"""The factor on the odds of the cells, when they are weighed against those of an object's shape."""
_SLIVER = 0.1
"""A smaller share of a typical cell is no object."""


class Cells(NamedTuple):
    """What the model found."""

    labels: np.ndarray
    """Over the same pixels as the clumps."""
    confidence: np.ndarray
    """For each label from 1."""
    size: float
    """The pixels of a typical cell."""


@dataclass(frozen=True)
class Guide:
    """The intensities behind one field of a mask."""

    image: Image
    field: Field
    channel: int | None
    """None to take the channel that shows cells best."""
    model: Model
    settings: Settings

    @classmethod
    def of(cls, channels: np.ndarray, model: Model, settings: Settings) -> "Guide":
        """From an array with its channels first."""
        field = Field(0, None if channels.ndim == 4 else 0, 0)
        pixels = channels[:, None] if field.ndim == 2 else channels
        return cls(Image(pixels.swapaxes(0, 1)[None]), field, None, model, settings)

    def finder(self) -> Finder:
        """Decide on the channel, the cells' size and the scaling."""
        spacing, radius = self.settings.spacing, self.settings.radius
        # Arrays carry neither flag nor unit, and files must give the same cells.
        image = replace(self.image, calibration=Calibration(*relative_spacing(spacing)), rgb=False)
        box = self.field.whole(image)
        sample = sample_planes(image, [self.field], box)
        # The mask's objects may be of any size, but the model's cells may not.
        pixel = relative_spacing(spacing)[1:].min()
        diameter = radius and float(np.clip(2 * radius, *np.multiply(_DIAMETERS, pixel)))
        appearance = find_appearance(image, sample, self.model, self.channel, "auto", diameter)
        planes = [plane[list(appearance.channels)] for plane in sample]
        levels = Levels.of(planes, self.model.description.colours)
        sides = relative_sides(spacing, self.field.ndim)
        return Finder(self.field, box, sides, appearance, levels, self.settings.splitting)

    def find(self, finder: Finder, tile: Tile) -> Found:
        return finder.find(self.image, self.model, None, tile)

    def cells(self) -> Cells:
        """Find them in memory."""
        finder = self.finder()
        labels = np.zeros([side.stop for side in finder.box], np.int32)
        confidence, _ = finder.paint(self.image, self.model, None, as_volume(labels))
        return Cells(labels, confidence, typical_size(finder))


def typical_size(finder: Finder) -> float:
    """The pixels of a cell of the size that `finder` looks for."""
    ndim = finder.field.ndim
    size = (finder.appearance.diameter / 2 / radius_of(1.0, ndim)) ** ndim
    return float(size / np.prod(finder.spacing))


def follow(found: Pieces, inside: np.ndarray, seen: np.ndarray, cells: Cells) -> Pieces:
    """Replace those of a clump's objects that the model's cells explain, and keep the others.

    `found` are its objects by shape, and `seen` the cells' labels over its box.
    """
    count = len(found.confidence)
    objects = np.zeros(inside.sum(), int) if found.labels is None else found.labels[inside] - 1
    ids, owners = np.unique(seen[inside], return_inverse=True)
    sure = np.zeros(len(ids))
    sure[ids > 0] = cells.confidence[ids[ids > 0] - 1]
    sizes = np.bincount(objects)
    covered = np.bincount(objects, ids[owners] > 0)
    image, shape = np.bincount(objects, sure[owners]) / np.maximum(covered, 1), found.confidence
    yields = (covered > _COVER * sizes) & (_TRUST * image * (1 - shape) > shape * (1 - image))
    taken = np.bincount(owners, yields[objects]) * (ids > 0)
    used = (taken >= min(_SLIVER * cells.size, taken.max())) & (taken > 0)
    if not used.any():
        return found

    of_cell = np.where(used, np.cumsum(used), regions.UNCLAIMED)
    of_object = used.sum() + np.cumsum(~yields)
    claims = np.where(yields[objects], of_cell[owners], of_object[objects])
    confidence = np.concatenate([sure[used], shape[~yields]])
    labels = np.zeros(inside.shape, np.int32)
    labels[inside] = claims
    labels = regions.connect(as_volume(labels), len(confidence)).reshape(inside.shape)

    # Where shape and image agree on an object, it is as sure as the surer of them.
    keys, shared = np.unique((labels[inside] - 1) * np.int64(count) + objects, return_counts=True)
    new, old = np.divmod(keys, count)
    same = shared > 0.7 * (np.bincount(new, shared)[new] + sizes[old] - shared)
    confidence[new[same]] = np.maximum(confidence[new[same]], shape[old[same]])
    return Pieces(labels if len(confidence) > 1 else None, confidence)
