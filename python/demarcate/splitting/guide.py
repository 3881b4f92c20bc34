"""Find the cells in the image behind a mask, which then guide its splitting."""

from dataclasses import dataclass, replace

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.image import Calibration, Image
from demarcate.geometry.ellipses import radius_of
from demarcate.models.appearance import find_appearance
from demarcate.models.intensity import Levels
from demarcate.models.model import Model
from demarcate.models.sample import sample_planes
from demarcate.models.tiles import Found, PaddedTile, TilePredictor
from demarcate.splitting.counting.population import relative_sides, relative_spacing
from demarcate.splitting.settings import Settings

_DIAMETERS = (3, 999)
"""In pixels."""


@dataclass(frozen=True)
class Guide:
    """The intensities behind one field of a mask."""

    image: Image
    field: Field
    channel: int | None
    """None to take the channel that shows cells best."""
    model: Model
    settings: Settings

    def predictor(self) -> TilePredictor:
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
        return TilePredictor(self.field, box, sides, appearance, levels, self.settings.splitting)

    def find(self, predictor: TilePredictor, tile: PaddedTile) -> Found:
        return predictor.find(self.image, self.model, None, tile)


def typical_size(predictor: TilePredictor) -> float:
    """The pixels of a cell of the size that `predictor` looks for."""
    ndim = predictor.field.ndim
    size = (predictor.appearance.diameter / 2 / radius_of(1.0, ndim)) ** ndim
    return float(size / np.prod(predictor.spacing))
