"""Pictures of stained nuclei, cytoplasm and membranes, alone and merged."""

import numpy as np

from training.cells.simulate.scene import Scene


def chromatin(s: Scene) -> np.ndarray:
    """The stain in each nucleus, around 1."""
    if s.real is not None:
        return s.real
    stain = s.dome ** s.uniform(0.02, 0.9) * s.texture(0.02, 0.12, 0.35)
    if s.maybe(0.4):  # nucleoli
        stain *= 1 - s.uniform(0.3, 0.8) * s.spots(0.06, 0.12, 1.0)
    if s.maybe(0.25):  # chromocentres and foci
        stain *= 1 + s.wide(0.5, 3) * s.spots(0.025, 0.06)
    if s.maybe(0.3):  # open chromatin, which lines the envelope
        stain *= 1 - s.some(s.uniform(0.3, 1)) * s.uniform(0.2, 0.7) * (1 - s.rim(0.04, 0.12))
    if s.maybe(0.3):  # condensed chromosomes
        stain *= 1 + s.some(s.wide(0.05, 1)) * (s.texture(0.05, 0.11, 1.1) - 1)
    if s.maybe(0.3):  # mitotic and dying cells
        stain *= 1 + s.some(s.uniform(0, 0.2)) * s.uniform(0.5, 2) * s.texture(0.04, 0.09, 0.7)
    return stain * s.each(s.uniform(0.08, 0.55))


def background(s: Scene, signal: np.ndarray) -> np.ndarray:
    """Light from other planes, autofluorescence, and specks."""
    light = s.uniform(0, 0.8) * s.blur(signal, 0.2, 0.9)
    if s.maybe(0.5):
        light += s.wide(0.02, 0.25) * s.texture(0.4, 3, 0.7) * s.texture(0.03, 0.2, 0.5)
    if s.maybe(0.15):
        light += s.wide(0.05, 0.3) * np.maximum(s.fibres() - s.uniform(0, 1.5), 0)
    if s.maybe(0.25):
        light += s.wide(0.1, 1.2) * s.spots(0.02, 0.06, s.uniform(1.8, 3.2))
    elif s.maybe(0.2):
        light += _granules(s)
    return light


def _granules(s: Scene) -> np.ndarray:
    """Yolk, pigment or vesicles that shine all over the field."""
    granules = np.maximum(s.noise(0.04, 0.11) - s.uniform(-1, 1.2), 0) * s.texture(0.08, 0.3, 0.6)
    return s.wide(0.06, 0.3) * granules * s.texture(0.8, 3, 0.7)


def among_granules(s: Scene) -> np.ndarray:
    """Nuclei or chromosomes in an embryo, or in tissue that shines by itself."""
    stain = chromatin(s) * s.texture(0.05, 0.16, 0.7)
    glow = s.uniform(0, 1.5) * s.blur(stain, 0.2, 0.9)
    return s.recorded(stain + glow + _granules(s) * np.exp(-3 * glow), 0.02, 0.3)[None]


def even(s: Scene) -> np.ndarray:
    """Beads, and cells that are saturated or evenly stained, at times with no blur or noise."""
    image = s.each(s.uniform(0, 1.2))
    if s.maybe(0.5):
        return s.recorded(image, 0.001, 0.2)[None]
    return (image + s.maybe(0.6) * s.wide(0.005, 0.1) * s.noise(0.001, 0.002))[None]


def nuclei(s: Scene) -> np.ndarray:
    stain = chromatin(s)
    if s.maybe(0.12):  # only the envelope, or a bacterium's wall
        stain = s.each(0.3) * (s.rim(0.02, 0.08) * s.texture(0.03, 0.1, 0.6) + s.wide(0.02, 0.4))
    elif s.maybe(0.2):
        stain = stain + s.wide(0.05, 0.22) * cytoplasm(s.around(0.25, 1), s.inside)
    return s.recorded(stain + background(s, stain), 0.02, 0.7)[None]


def cytoplasm(s: Scene, nucleus: np.ndarray) -> np.ndarray:
    """A stain of the whole cell, around 1."""
    seam = s.uniform(0, 1)
    body = seam * s.dome ** s.uniform(0.3, 2) + (1 - seam) * s.inside
    body *= s.uniform(0.2, 1) + s.uniform(0, 1.2) * np.exp(-0.4 * s.from_nucleus**2)
    stain = (body if s.real is None else s.real) * s.texture(0.015, 0.08, 0.35)
    stain *= s.texture(0.1, 0.3, 0.25)
    if s.maybe(0.35):  # actin, tubulin
        stain *= np.exp(s.uniform(0.1, 0.45) * s.fibres())
    if s.maybe(0.3):  # vesicles, mitochondria
        stain *= 1 + s.wide(0.4, 3) * s.spots(0.012, 0.035, s.uniform(0.3, 2))
    hollow = s.uniform(-0.85, -0.2) if s.maybe(0.6) else s.uniform(-0.1, 0.9)
    stain *= 1 + hollow * s.blur(nucleus, 0.01, 0.04)
    if s.maybe(0.35):  # cortex
        stain += s.wide(0.15, 1) * s.rim(0.02, 0.07) * s.texture(0.1, 0.4, 0.7)
    return stain * s.each(s.uniform(0.08, 0.5))


def whole_cells(s: Scene) -> np.ndarray:
    stain = cytoplasm(s, s.nucleus)
    return s.recorded(stain + 0.5 * background(s, stain), 0.02, 0.4)[None]


def junctions(s: Scene) -> np.ndarray:
    """A stain of the cells' borders, around 1."""
    stain = s.rim(0.015, 0.11) * s.texture(0.15, 0.6, 0.6) * s.texture(0.02, 0.08, 0.45)
    if s.maybe(0.4):  # the free edge of a colony has no junctions
        stain *= np.clip(s.blur(s.inside, 0.04, 0.08), 0.3, 1) ** 2
    if s.maybe(0.25):  # in tissue, a marker is patchy and misses some cells
        stain *= (1 - 0.8 * s.some(s.uniform(0, 0.3))) * s.texture(0.05, 0.2, 0.8)
    return stain * s.each(s.uniform(0, 0.45))


def membranes(s: Scene) -> np.ndarray:
    """Bright borders or, inverted, the dark walls of plant cells and endothelia."""
    within = s.each(0.4) * s.texture(0.02, 0.15, 0.5) * (1 - s.uniform(-0.2, 0.9) * s.nucleus)
    stain = junctions(s) + s.wide(0.02, 0.55) * within
    if s.maybe(0.4):
        stain += s.wide(0.3, 2) * s.inside * s.spots(0.015, 0.05, s.uniform(1.8, 3))
    image = s.recorded(stain + 0.4 * background(s, stain), 0.03, 0.9)[None]
    return image.max() - image if s.maybe(0.2) else image


def merged(s: Scene) -> np.ndarray:
    """Nuclei in one colour, and in the others a marker of some of them, cytoplasm or membranes."""
    stain, cells = chromatin(s), s.around(0.15, 1.3)

    def counterstain(nuclear: bool) -> np.ndarray:
        if s.maybe(0.1):
            return 0 * stain
        if nuclear and s.maybe(0.15):
            return s.inside * s.spots(0.025, 0.05)
        if nuclear:
            marker = stain if s.maybe(0.5) else s.each(0.4) * s.texture(0.03, 0.15, 0.4)
            return s.some(s.uniform(0.1, 0.8)) * marker
        if s.maybe(0.2):
            return junctions(cells) * (1 - s.inside)
        body = cytoplasm(cells, s.inside) if s.maybe(0.6) else cells.each(0.3)
        return body * s.texture(0.03, 0.12, 0.6) * (1 - s.uniform(0, 1) * s.inside)

    colours = [counterstain(s.maybe(share)) * s.wide(0.4, 5) for share in (0.65, 0.3)]
    colours.insert(s.rng.choice(3, p=(0.1, 0.1, 0.8)), stain + 0.3 * background(s, stain))
    return s.recorded(np.stack(colours), 0.02, 0.25)
