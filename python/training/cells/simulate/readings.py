"""Pictures that show both nuclei and whole cells, so that the prompt has to say which is wanted."""

import numpy as np
from numpy.random import Generator

from demarcate.teaching.batches import log_uniform
from demarcate.teaching.example import UNKNOWN
from training.cells.example import Example
from training.cells.simulate import fluorescence, layouts, stains, transmitted
from training.cells.simulate.kinds import SIDE, Real, laid_out, one_of, unstained
from training.cells.simulate.scene import Scene


def _cells(rng: Generator, real: Real) -> Scene:
    choices = ("spread", "spread", "spread", "sheet", "sheet", "round", "real outlines of cells")
    return laid_out(rng, choices, real)


def _nuclei_of(s: Scene, size: float) -> Scene:
    """One in nearly every cell."""
    inside = (s.from_nucleus < size) * (s.depth > 1) * (1 - s.some(s.uniform(0, 0.06)))
    return Scene(s.rng, s.labels * (inside > 0))


def _merged(s: Scene, body: np.ndarray, nuclei: Scene) -> np.ndarray:
    """The body in green and the nuclei in blue or, at times, in any colours with a third stain."""

    def scaled(values: np.ndarray) -> np.ndarray:
        low, high = np.percentile(values[::3, ::3], (1, 99.7))
        return np.asarray((values - low) / (high - low or 1))

    stain = scaled(fluorescence.nuclei(nuclei)[0])
    image = np.stack([0 * body, scaled(body) * s.wide(0.6, 1.7), stain])
    if not s.maybe(0.35):
        return image
    third = fluorescence.whole_cells(s)[0] * s.some(s.uniform(0.3, 1))
    image[0] = s.maybe(0.5) * s.wide(0.3, 1.5) * third
    return np.asarray(image[s.rng.permutation(3) if s.maybe(0.3) else [1, 0, 2]])


def two_channels(rng: Generator, real: Real) -> list[Example]:
    """Nuclei within a stain of the cytoplasm or of the membranes, or within unstained cells."""
    s = _cells(rng, real)
    nuclei, way = _nuclei_of(s, s.uniform(0.8, 1.45)), rng.random()
    if way < 0.5:
        stain = fluorescence.cytoplasm(s, nuclei.inside)
        body = s.recorded(stain + 0.5 * fluorescence.background(s, stain), 0.02, 0.4)
    elif way < 0.75:
        stain = fluorescence.junctions(s) + s.wide(0.02, 0.6) * s.each(0.5) * (1 - nuclei.inside)
        body = s.recorded(stain + 0.4 * fluorescence.background(s, stain), 0.03, 0.7)
    else:
        body = (transmitted.haloed if s.maybe(0.3) else unstained(transmitted.adherent))(s)[0]
    image = _merged(s, body, nuclei)
    cells = Example.flat(image, s.labels, False, asked=True)
    return [cells, Example.flat(image, nuclei.labels, True)] if way < 0.75 else [cells]


def real_cells_with_nuclei(rng: Generator, real: Real) -> list[Example]:
    """A real picture of whole cells, with a simulated nuclear channel."""
    example = one_of(rng, *real["whole cells"])
    crop = example.crop(rng, log_uniform(rng, 24, 48) / (example.diameter or 30), SIDE)
    s = Scene(rng, crop.labels * ~crop.mirrored)
    image = _merged(s, crop.planes[0].mean(axis=0), _nuclei_of(s, s.uniform(0.7, 1.3)))
    return [Example.flat(image, np.where(crop.mirrored, UNKNOWN, s.labels), False, asked=True)]


def unstained_nuclei(rng: Generator, real: Real) -> list[Example]:
    """The nucleus as the hollow or the bright middle of a cell's stain."""
    s = _cells(rng, real)
    contrast = one_of(rng, s.uniform(-0.85, -0.45), s.uniform(0.6, 2))
    stain = fluorescence.cytoplasm(s, 0 * s.inside) * (1 + contrast * s.blur(s.nucleus, 0.01, 0.03))
    image = s.recorded(stain + 0.5 * fluorescence.background(s, stain), 0.02, 0.3)
    nuclei = Example.flat(image, s.labels * (s.nucleus > 0), True, asked=True)
    return [nuclei, Example.flat(image, s.labels, False)]


def cytology(rng: Generator, real: Real) -> list[Example]:
    """Pale, flat cells around dark nuclei, as in smears and cytospins."""
    width, is_round = log_uniform(rng, 35, 90), rng.random() < 0.6
    s = Scene(
        rng,
        layouts.rounded(rng, SIDE, width, 1.5) if is_round else layouts.spread(rng, SIDE, width),
    )
    nuclei = _nuclei_of(s, s.wide(0.25, 0.9))
    body = s.each(0.35) * s.texture(0.008, 0.03, 0.25) * s.texture(0.05, 0.3, 0.3)
    body *= 1 + s.uniform(0, 0.6) * s.rim(0.01, 0.04)
    body += s.uniform(0, 0.6) * s.inside * s.spots(0.006, 0.02, s.uniform(1, 2.5))
    chromatin = s.wide(0.7, 2.5) * np.minimum(fluorescence.chromatin(nuclei), 2)
    dye = (tuple(rng.uniform(0.2, 0.9, 3)), s.wide(0.15, 0.9) * body)
    image = nuclei.recorded(stains.absorbed(s, dye, (stains.HAEMATOXYLIN, chromatin)), 0.01, 0.12)
    image = image.mean(axis=0) if s.maybe(0.35) else image
    cells = Example.flat(image, s.labels, False, asked=True)
    return [Example.flat(image, nuclei.labels, True), cells]


def bright_cores(rng: Generator, real: Real) -> list[Example]:
    """Whole cells whose middle is many times as bright as their edge, or saturated."""
    choices = ("spread", "spread", "round", "oval", "slender", "real outlines of cells")
    s = laid_out(rng, choices, real)
    core = s.blur(s.nucleus, 0.02, 0.12) if s.maybe(0.5) else s.dome ** s.uniform(3, 8)
    stain = fluorescence.cytoplasm(s, 0 * s.inside) + s.wide(1, 8) * core * s.each(0.3)
    if s.labels.any():
        stain = np.minimum(stain, np.percentile(stain[s.labels > 0], s.uniform(60, 100)))
    image = s.recorded(stain + 0.1 * fluorescence.background(s, stain), 0.01, 0.1)
    return [Example.flat(image, s.labels, False, asked=s.maybe(0.6))]


def glowing_tissue(rng: Generator, real: Real) -> list[Example]:
    """Nuclei in an embryo or a thick section, where those of other planes light up the gaps."""
    packed = laid_out(rng, ("sheet", "sheet", "oval"), real)
    solid = packed.noise(1, 4) > packed.uniform(-1.2, 0.5)
    kept = (
        np.bincount(packed.labels.ravel(), solid.ravel()) > np.bincount(packed.labels.ravel()) / 2
    )
    cores = packed.blur(packed.dome > packed.uniform(0.4, 0.75), 0.1, 0.16) > 0.68
    s = Scene(rng, packed.labels * (kept[packed.labels] & cores))
    stain = fluorescence.chromatin(s) * s.texture(0.7, 3, 0.5)
    beyond = s.blur(np.rot90(fluorescence.chromatin(packed)), 0.2, 0.5) * s.texture(0.03, 0.15, 0.3)
    tissue = s.blur(solid | s.maybe(0.5) & (s.noise(2, 5) > -0.5), 0.2, 0.6)
    glow = s.uniform(0.2, 1.2) * s.blur(stain, 0.15, 0.5) + s.wide(0.1, 0.9) * beyond * tissue
    return [Example.flat(s.recorded(stain + glow, 0.02, 0.2), s.labels, True)]


def plain_shapes(rng: Generator, real: Real) -> list[Example]:
    """Objects that are all alike and show nothing inside, so that they answer either question."""
    s = laid_out(rng, ("arrayed", "arrayed", "arrayed", "round", "oval"), real)
    image = s.each(one_of(rng, 0, s.uniform(0, 0.3))) * s.dome ** one_of(rng, 0, 0, s.uniform(0, 1))
    image = s.recorded(image, 0.001, 0.2) if s.maybe(0.85) else image
    image = image.max() - image if s.maybe(0.2) else image
    return [Example.flat(image, s.labels, nuclei) for nuclei in (True, False)]


def rings(rng: Generator, real: Real) -> list[Example]:
    """Round cells with a bright or a dark rim. The cell reaches to the rim's outer edge."""
    s = laid_out(rng, ("round", "round", "oval", "scattered"), real)
    thick = s.blur(s.inside * (s.dome < s.uniform(0.6, 0.93)), 0.01, 0.05)
    rim = s.rim(0.06, 0.25) if s.maybe(0.5) else thick
    within = s.wide(0.03, 0.5) * s.texture(0.03, 0.15, 0.5)
    stain = s.each(s.uniform(0.1, 0.5)) * (rim * s.texture(0.1, 0.5, 0.5) + within)
    if s.maybe(0.3):  # a halo, as in phase contrast
        halo = s.uniform(0, 1.5) * s.blur(s.inside, 0.05, 0.15) * (1 - s.inside)
        stain = s.wide(0.5, 3) * s.each(0.3) * (1 - rim) - stain + halo
    image = s.recorded(stain + 0.3 * fluorescence.background(s, np.abs(stain)), 0.02, 0.4)
    image = image.max() - image if s.maybe(0.25) else image
    return [Example.flat(image, s.labels, False, asked=s.maybe(0.3))]
