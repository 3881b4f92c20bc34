"""Random textures, blur and noise."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

_SIDE = 512


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur along the last two axes; for a wide one, two passes of a box."""
    values = values.astype(np.float32, copy=False)
    if sigma < 3:
        return ndimage.gaussian_filter(values, sigma, truncate=3, axes=(-2, -1))
    for _ in range(2):
        values = ndimage.uniform_filter(values, 2 * round(1.22 * sigma) + 1, axes=(-2, -1))
    return values


@cache
def _texture(width: float, length: float, angle: float) -> np.ndarray:
    """Noise that repeats at its edges, blurred by `length` along `angle` and `width` across it."""
    v, u = fft.fftfreq(_SIDE)[:, None], fft.rfftfreq(_SIDE)
    along, across = v * np.cos(angle) + u * np.sin(angle), u * np.cos(angle) - v * np.sin(angle)
    gain = np.exp(-2 * np.pi**2 * ((along * length) ** 2 + (across * width) ** 2))
    gain[0, 0] = 0
    white = np.random.default_rng(round(100 * (width + angle))).normal(size=(_SIDE, _SIDE))
    texture = fft.irfft2(fft.rfft2(white) * gain)
    return np.tile(texture / texture.std(), (2, 2)).astype(np.float32)


def noise(
    rng: Generator, shape: tuple[int, ...], sigma: float, streaks: bool = False
) -> np.ndarray:
    """Smooth noise of unit variance, at most 512 pixels a side. `sigma` is its grain in pixels."""
    width = 2 ** (round(2 * np.log2(np.clip(sigma, 0.25, 64))) / 2)
    angle = np.pi / 8 * rng.integers(1, 9) if streaks else 0.0
    texture = _texture(width, min(8 * width, 64) if streaks else width, angle)
    y, x = rng.integers(_SIDE, size=2)
    return texture[y : y + shape[-2], x : x + shape[-1]] * np.float32(rng.choice((-1, 1)))


def white(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Independent noise of unit variance in each plane of `shape`."""
    planes = [noise(rng, shape, 0) for _ in range(int(np.prod(shape[:-2])))]
    return np.stack(planes).reshape(shape)


def grainy(rng: Generator, values: np.ndarray, strength: float, shot: bool) -> np.ndarray:
    """With a camera's noise, which grows with the signal if `shot`."""
    gain = np.sqrt(np.maximum(values, 0) * 2 + 0.1) if shot else 1
    return values + strength * gain * white(rng, values.shape)


def contrast(planes: np.ndarray) -> float:
    return float(planes[0, :, ::3, ::3].std(axis=(1, 2)).mean())
