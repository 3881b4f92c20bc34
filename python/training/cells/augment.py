"""Change a crop as another stain, microscope, camera or export would have."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image

from demarcate.teaching.batches import log_uniform
from training.cells.randomness import blur, contrast, noise

_PURE = [(0, 0, 1), (0, 0, 1), (0, 1, 0), (0, 1, 0), (1, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]
_TINTS = np.array([*_PURE, (0.1, 0.4, 1), (1, 0.6, 0.2), (1, 0.9, 0.7), (0.7, 0.9, 1)], np.float32)


def retoned(rng: Generator, values: np.ndarray) -> np.ndarray:
    """Change values from about 0 to 1 one by one. Channels are on axis -3."""
    if values.shape[-3] == 3:
        # In grey, the nuclei of a merged fluorescence picture could not be told from its cells.
        if rng.random() < 0.2 and values.mean() > 0.35:
            weights = rng.dirichlet((1.2, 1.2, 0.6)).astype(np.float32)
            values = (values * weights[:, None, None]).sum(axis=-3, keepdims=True)
        elif rng.random() < 0.8:
            mix = np.eye(3) + rng.normal(0, rng.uniform(0.02, 0.14), (3, 3))
            values = (mix.astype(np.float32) @ values.reshape(len(values), 3, -1)).reshape(
                values.shape
            )
    if rng.random() < 0.5:
        gammas = log_uniform(rng, 0.55, 1.7) * np.exp(rng.normal(0, 0.12, (values.shape[-3], 1, 1)))
        values = np.maximum(values + 0.02, 0) ** gammas.astype(np.float32)
    sample = np.sort(values[..., ::4, ::4], axis=None)
    if rng.random() < 0.12:
        values = np.minimum(values, sample[int(len(sample) * rng.uniform(0.88, 0.999))])
    if rng.random() < 0.1:
        values = np.maximum(values, sample[int(len(sample) * rng.uniform(0.02, 0.3))])
    if values.shape[-3] == 1 and rng.random() < 0.12:
        values = sample[-1] - values
    return values


def tinted(rng: Generator, values: np.ndarray) -> np.ndarray:
    """A grey image in one colour."""
    return values * _TINTS[rng.integers(len(_TINTS)), :, None, None]


def lit(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """Uneven light, other optics, and a lens that is out of focus or an export that sharpens."""
    if rng.random() < 0.4:
        planes = planes * np.exp(0.35 * rng.random() ** 2 * noise(rng, planes.shape, 45))
    if rng.random() < 0.3:
        grain = log_uniform(rng, 25, 64)
        planes = planes + log_uniform(rng, 0.15, 2.5) * contrast(planes) * noise(
            rng, planes.shape, grain
        )
    if rng.random() < 0.2:
        planes = blur(planes, rng.uniform(0.5, 1.6))
    elif rng.random() < 0.08:
        planes = planes + rng.uniform(0.5, 2) * (planes - blur(planes, rng.uniform(0.8, 2.5)))
    if rng.random() < 0.06:  # oblique light shows slopes
        slopes = np.gradient(blur(planes, rng.uniform(0.6, 1.5)), axis=(-2, -1))
        planes = planes + rng.normal(0, 1.5) * slopes[0] + rng.normal(0, 1.5) * slopes[1]
    if rng.random() < 0.06:  # a phase ring, or a subtracted background, hollows broad features
        planes = planes - rng.uniform(0.4, 1) * (blur(planes, rng.uniform(3, 14)) - planes.mean())
    return planes


def stored(rng: Generator, planes: np.ndarray, jpeg: bool) -> np.ndarray:
    """Rounded to eight bits or fewer."""
    low, span = planes.min(), np.ptp(planes) or 1.0
    top = log_uniform(rng, 90 if jpeg else 20, 255)
    planes = ((planes - low) * np.float32(top / span)).round()
    planes = as_jpeg(rng, planes[0])[None] if jpeg else planes
    return planes * np.float32(span / top) + low


def as_jpeg(rng: Generator, plane: np.ndarray) -> np.ndarray:
    """Channels of 8-bit values, saved and opened again."""
    file = io.BytesIO()
    picture = Image.fromarray(np.moveaxis(plane, 0, -1).clip(0, 255).astype(np.uint8).squeeze())
    picture.save(file, "JPEG", quality=int(rng.integers(60, 96)))
    return np.moveaxis(np.atleast_3d(np.asarray(Image.open(file), np.float32)), -1, 0)
