"""Nuclei of known volume, as a lens records them."""

import numpy as np
from scipy import ndimage


def blurred_nuclei(seed, blur, step):
    """A stack of nine with planes `step` pixels apart, and their labels.

    `blur` is the lens's along z, in the nuclei's half depths. Their size, flatness, crowding,
    texture and nucleoli, the haze and the exposure are drawn at random.
    """
    rng = np.random.default_rng(seed)
    radius, flat, gap = rng.uniform(7, 11), rng.choice([1, 1, 0.7]), rng.uniform(2.3, 3.6)
    nucleolus, blur = rng.choice([1, 1, 0.3, 2]), blur * radius * flat
    shape = (int(radius * (2 + 2 * flat) + 4 * blur), *[int(radius * (3 * gap + 1.5))] * 2)
    truth, stain = np.zeros(shape, np.int32), np.zeros(shape)
    places = (np.moveaxis(np.indices(shape), 0, -1) - np.divide(shape, 2)) / radius
    for label, (row, column) in enumerate(np.ndindex(3, 3), 1):
        centre = gap * np.array([0, row - 1, column - 1]) + rng.uniform(-1, 1, 3) * (0.5, 0.1, 0.1)
        radii = rng.uniform(0.85, 1.15, 3) * (flat, 1, 1)
        distance = np.linalg.norm((places - centre) / radii, axis=-1)
        truth[distance < 1], stain[distance < 1] = label, rng.lognormal(0, 0.3)
        stain[distance < 0.35] *= nucleolus
    texture = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    stain *= np.exp(rng.uniform(0, 0.3) * texture / texture.std())
    light = ndimage.gaussian_filter(stain, (blur, 1, 1))
    light += rng.choice([0, 0.3]) * ndimage.gaussian_filter(light, (2 * blur, 5, 5))
    photons = rng.choice([15, 100, 500]) * (light[::step] + 0.1)
    return rng.poisson(photons).astype(np.uint16), truth[::step]
