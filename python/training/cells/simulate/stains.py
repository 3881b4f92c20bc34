"""Pictures in colour: stained sections and smears, by Beer and Lambert's law, and agar plates."""

import numpy as np

from training.cells.augment import as_jpeg
from training.cells.simulate.fluorescence import chromatin, cytoplasm, junctions
from training.cells.simulate.scene import Scene

HAEMATOXYLIN, _EOSIN, _DAB = (0.65, 0.70, 0.29), (0.07, 0.99, 0.25), (0.27, 0.57, 0.78)
_BLUED, _BLOOD = (0.75, 0.58, 0.25), (0.1, 0.9, 0.65)

Stain = tuple[tuple[float, float, float], np.ndarray]


def absorbed(s: Scene, *stains: Stain) -> np.ndarray:
    density = sum(
        np.abs(s.rng.normal(colour, 0.07)).astype(np.float32)[:, None, None] * amount
        for colour, amount in stains
    )
    return np.exp(-np.maximum(density, 0))


def _tissue(s: Scene, cells: Scene) -> np.ndarray:
    """Cytoplasm, and between the cells fibrous stroma with clefts and lumina."""
    stroma = np.exp(s.uniform(0.15, 0.6) * s.fibres()) * s.texture(0.3, 1.5, 0.5)
    stroma *= np.clip(2 * (s.noise(0.15, 1.5) + s.uniform(0, 2)), 0.03, 1) * s.wide(0.4, 1.5)
    within = cells.each(0.15) * s.texture(0.03, 0.1, 0.3) * s.texture(0.15, 0.4, 0.3)
    within *= 1 - s.uniform(0, 0.8) * s.spots(0.08, 0.25, 1.0)
    return stroma * (1 - cells.inside) + within * (1 - s.uniform(0.1, 0.7) * s.inside)


def _nuclear_stain(s: Scene) -> np.ndarray:
    stain = np.minimum(chromatin(s), 2)
    if s.maybe(0.5):  # vesicular nuclei: pale, with a dark envelope and nucleoli
        dark = s.rim(0.03, 0.08) + s.spots(0.04, 0.09, 1.2)
        stain *= 1 - s.some(s.uniform(0.3, 1)) * s.uniform(0.3, 0.65) * (1 - dark)
    return stain


def haematoxylin_and_eosin(s: Scene) -> np.ndarray:
    tissue = _tissue(s, s.around(0.15, 1))
    purple = s.wide(0.6, 1.8) * (_nuclear_stain(s) + s.uniform(0.05, 0.35) * tissue)
    stains: list[Stain] = [(HAEMATOXYLIN, purple), (_EOSIN, s.wide(0.15, 0.9) * tissue)]
    if s.maybe(0.25):
        stains.append((_BLOOD, s.spots(0.12, 0.2, 1.6) * (1 - s.inside) * s.uniform(0.6, 1.5)))
    return s.recorded(absorbed(s, *stains), 0.02, 0.12)


def _epithelium(s: Scene) -> np.ndarray:
    """1 in the glands or nests that a marker stains, and 0 in the stroma between them."""
    return np.clip(s.wide(2, 12) * (s.noise(1.2, 4) + s.uniform(-0.3, 0.8)), 0, 1)


def _walls(s: Scene) -> np.ndarray:
    """The membranes around nuclei, or the side walls of tall cells."""
    if s.maybe(0.5):
        return junctions(s.around(0.3, 1.2))
    return np.exp(-((s.noise(0.1, 0.3, streaks=True) / s.uniform(0.2, 0.5)) ** 2))


def immunostained(s: Scene) -> np.ndarray:
    """DAB in some nuclei, in the cytoplasm or on membranes, over pale haematoxylin."""
    cells, stain = s.around(0.2, 1), _nuclear_stain(s)
    tissue, place = _tissue(s, cells), s.rng.random()
    blue = s.wide(0.15, 0.9) * (stain + s.uniform(0.05, 0.3) * tissue)
    if place < 0.4:
        positive = s.some(s.uniform(0.05, 0.9))
        brown, blue = positive * stain * s.each(0.5), blue * (1 - 0.6 * positive)
    else:
        brown = s.wide(0.1, 1) * tissue ** s.uniform(0.2, 1) + (place > 0.6) * 0.6 * _walls(s)
        brown *= _epithelium(s) * (1 - s.uniform(0.4, 1) * s.inside)
    brown = s.wide(0.6, 2) * brown + s.wide(0.01, 0.12) * tissue
    return s.recorded(absorbed(s, (_BLUED, blue), (_DAB, brown)), 0.02, 0.12)


def restained(s: Scene) -> np.ndarray:
    """A real H&E section, with DAB in place of some of its dye."""
    assert s.real is not None
    density = -np.log(0.12 + 0.88 * np.clip(s.real, 0, 1)) * s.wide(0.25, 1.1)
    if s.maybe(0.4):
        share = s.blur(s.some(s.uniform(0.1, 0.9)), 0.02, 0.05) * s.uniform(0.6, 1)
        brown = share * density * s.wide(0.8, 2) + s.wide(0.01, 0.2) * density
    else:
        region = _epithelium(s)
        share = region * (1 - s.blur(s.inside, 0.02, 0.05))
        even = s.wide(0.1, 0.9) * s.texture(0.1, 1, 0.5) + s.wide(0.05, 1) * _walls(s)
        brown = share * (density * s.wide(0.3, 2) + even) + s.uniform(0, 0.5) * region * even
    return absorbed(s, (_BLUED, density * (1 - 0.8 * share)), (_DAB, brown))


def smear(s: Scene) -> np.ndarray:
    """Red cells with pale middles, a few white cells, parasites and platelets."""
    red = s.dome**0.3 * s.each(0.12) * (1 - s.uniform(0, 0.8) * s.blur(s.nucleus, 0.05, 0.12))
    red += s.uniform(0, 0.6) * s.rim(0.02, 0.05)
    purple = s.some(s.uniform(0, 0.08)) * s.texture(0.08, 0.15, 0.6) * s.uniform(0.5, 2)
    purple += s.uniform(0, 1) * s.spots(0.03, 0.07, s.uniform(2.3, 3.3))
    pink = (s.uniform(0.15, 0.7), s.uniform(0.6, 0.9), s.uniform(0.3, 0.7))
    image = absorbed(s, (pink, s.wide(0.2, 0.9) * red), (HAEMATOXYLIN, purple))
    return s.recorded(image, 0.02, 0.2)


def dyed_cells(s: Scene) -> np.ndarray:
    """Whole cells in one dye, such as crystal violet."""
    dye = (s.uniform(0.3, 0.8), s.uniform(0.5, 1), s.uniform(0.1, 0.5))
    return s.recorded(absorbed(s, (dye, s.wide(0.3, 1.2) * cytoplasm(s, s.nucleus))), 0.02, 0.2)


def colonies(s: Scene) -> np.ndarray:
    """Colonies, beads and grains, lit from one side, on a ground of any colour."""
    ground = s.rng.uniform(0.05, 0.7) * s.rng.uniform(0.5, 1.2, 3)
    change = s.rng.choice((1, 1, -0.7)) * s.wide(0.08, 0.6) * s.rng.uniform(0.4, 1.2, 3)
    body = s.dome ** s.uniform(0.05, 1.2) * s.each(s.uniform(0, 0.45)) * s.texture(0.03, 0.2, 0.12)
    image = ground[:, None, None] * s.texture(0.1, 4, 0.06) + change[:, None, None] * body
    image += s.some(s.uniform(0, 0.3)) * s.rng.normal(0, 0.12, (3, 1, 1))
    slope = s.slopes(0.03, 0.08)[s.rng.integers(2)] * s.diameter
    image += s.uniform(-1, 1) * np.abs(change).mean() * 0.12 * slope
    image = s.recorded(image, 0.005, 0.25)
    if s.maybe(0.5):  # the dish's rim and the light through the agar outshine them
        slope, contrast = s.noise(3, 6), np.abs(change).max()
        rim = np.exp(-np.minimum(((slope - slope.mean() - s.uniform(0, 1)) / 0.04) ** 2, 30))
        glare = s.wide(0.3, 2) * slope + s.wide(1, 6) * rim
        image += contrast * s.rng.uniform(0.4, 1, (3, 1, 1)) * glare
    return image


def grains(s: Scene) -> np.ndarray:
    """Stones or seeds, each of its own shade, with their shadows on sand or on a plain ground."""
    hue = s.uniform(0.03, 0.2)
    shade = s.each(s.uniform(0.1, 0.45)) * s.texture(0.015, 0.06, 0.2) * s.texture(0.08, 0.4, 0.25)
    axis, way = int(s.rng.integers(2)), int(s.rng.choice((-1, 1)))
    slope = s.slopes(0.03, 0.08)[axis] * s.diameter * way
    light = s.dome ** s.uniform(0.1, 0.6) * np.exp(s.uniform(0, 0.1) * slope)
    shadow = np.roll(
        s.blur(s.inside, 0.04, 0.15), way * round(s.diameter * s.uniform(0, 0.2)), axis
    )
    ground = s.wide(0.15, 1.3) * (1 - s.uniform(0.2, 0.95) * shadow) * (1 - s.inside)
    ground *= s.texture(0.015, 0.06, s.wide(0.2, 0.9))
    tints = np.exp(s.rng.normal(0, 0.12, (3, 2))).tolist()
    image = np.stack([a * shade * light * s.each(hue) + b * ground for a, b in tints])
    return s.recorded(image, 0.005, 0.1)


def blank(s: Scene) -> np.ndarray:
    """Empty glass or a dark frame: uneven light, a camera's noise, and few grey levels."""
    y, x = np.indices(s.labels.shape, np.float32) / len(s.labels) - s.rng.normal(
        0.5, 0.1, (2, 1, 1)
    )
    vignette = np.exp(-y * y * s.wide(1.5, 6) - x * x * s.wide(1.5, 6))
    shapes = (y, vignette, vignette, s.noise(1, 4) / 4, 0 * y)
    light = shapes[int(s.rng.integers(len(shapes)))] * s.wide(0.3, 100) * s.rng.choice((-1, 1))
    if s.maybe(0.25):  # stripes of the sensor
        light = light + s.wide(0.1, 0.7) * s.noise(0.01, 0.02)[:, :1] + s.noise(0.01, 1)[:1] / 3
    colours = s.rng.uniform(0.3, 1, (s.rng.choice((1, 3)), 1, 1))
    if s.maybe(0.2):  # single photons, or hot pixels
        return s.rng.poisson(s.wide(0.002, 1), (len(colours), *y.shape)).astype(np.float32)
    grain = 0.012 if s.maybe(0.6) else s.wide(0.02, 0.06)
    image = np.stack([c * light + s.maybe(0.9) * s.noise(grain, grain) for c in colours])
    if s.maybe(0.5):
        return as_jpeg(
            s.rng, (image - image.mean()) * min(s.wide(0.6, 3), 100 / (np.ptp(image) + 1)) + 128
        )
    return (image * s.wide(0.15, 4) + s.rng.random()).round() if s.maybe(0.5) else image
