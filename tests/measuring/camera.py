"""What a camera records under uneven light."""

import numpy as np
from scipy import ndimage


def vignette(shape, corners):
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    return corners ** (((y - 0.1) ** 2 + x**2) / 2)


def photographed(signal, rng, corners=1.0, exposure=1.0):
    """The medium glows, and the camera adds 100 and noise."""
    light = (
        exposure * vignette(signal.shape, corners) * (ndimage.gaussian_filter(signal, 0.5) + 150)
    )
    return rng.poisson(light) + rng.normal(100, 2, signal.shape)
