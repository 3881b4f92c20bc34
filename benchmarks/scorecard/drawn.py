"""Drawn pictures whose right answer is plain."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from demarcate import segment
from tests.drawn import ellipsoids, errors, ovals, photo

Case = tuple[str, Callable[[], bool]]


def _finds(truth: np.ndarray, image: np.ndarray, **options: Any) -> Callable[[], bool]:
    return lambda: errors(truth, segment(image, **options).labels) == 0


def _grain(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), sigma, mode="wrap")
    return np.asarray(smooth / smooth.std())


def cells() -> Iterator[Case]:
    """Every cell is found, and nothing else."""
    for sign, shade in ((1, "bright"), (-1, "dark")):
        for width in (6, 10, 24, 40, 75, 200):
            image = sign * photo(ovals(width), blur=max(0.5, width / 30))
            yield f"{shade} cells {width} pixels wide", _finds(ovals(width), image)
        y, x = np.indices((truth := np.pad(ovals(), 40)).shape)
        light = 1.5 * x + 200 * np.exp(-((y - 60) ** 2 + (x - 150) ** 2) / 20000)
        yield f"{shade} cells in uneven light", _finds(truth, sign * photo(truth) + light)
    uneven = photo(ovals(), [2000, 400, 100, 2000, 100, 1000, 100, 2000, 150], noise=8)
    yield "dim cells beside bright ones", _finds(ovals(), uneven)
    y, x = np.indices((image := photo(truth := ovals(40))).shape)
    for cy, cx in ndimage.center_of_mass(truth > 0, truth, range(1, 10)):
        image[np.hypot(y - cy, x - cx - 3) < 5] -= 75
    yield "nuclei with nucleoli", _finds(truth, image)
    eosin = 0.5 + 0.25 * _grain(np.random.default_rng(1), ovals().shape, 5).clip(-2, 2)
    density = np.multiply.outer(photo(ovals()) / 100 - 0.2, (0.65, 0.70, 0.29))
    density += np.multiply.outer(eosin, (0.07, 0.99, 0.11))
    stained = (240 * np.exp(-density)).clip(0, 255).astype(np.uint8)
    yield "haematoxylin among patches of eosin", _finds(ovals(), stained)
    for width in (24, 60):
        image = np.random.default_rng(0).normal(128, np.where(ovals(width), 20, 2))
        yield f"cells {width} pixels wide that differ only in variance", _finds(ovals(width), image)
    y, x = np.mgrid[:1000, :1200]
    lone = {
        f"a lone cell of radius {r}": np.hypot(y - 128, x - 121)[:256, :256] < r
        for r in (10, 24, 40)
    }
    lone["a small cell in a wide field"] = np.hypot(y - 777, x - 301) < 7
    for name, truth in lone.items():
        yield name, _finds(truth * 1, photo(truth))
    for radius, step in ((11, 48), (11, 28), (20, 60), (30, 69)):
        rows, columns = np.mgrid[: 4 * step, : 5 * step]
        inside = np.hypot(rows % step - step / 2, columns % step - step / 2) < radius
        truth = ndimage.label(inside)[0]
        for find in ("auto", "nuclei", "cells"):
            name = f"discs of radius {radius} every {step} pixels, as {find}"
            yield name, _finds(truth, photo(truth, noise=1), find=find)
    truth = ((np.hypot(y - 4, x - 4) < 14) + 2 * (np.hypot(y - 70, x - 60) < 14))[:120, :120]
    yield "a cell in the corner", _finds(truth, photo(truth))
    flat = photo(truth := ellipsoids(6, 24), blur=(0.6, 1, 1), noise=6)
    for spacing in ((1, 1, 1), (4, 1, 1)):
        yield f"flat cells in voxels of {spacing}", _finds(truth, flat, spacing=spacing)
    for step in (1, 4):
        z, y, x = np.mgrid[:64:step, :64, :80]
        truth = np.zeros(z.shape, np.int32)
        for label, (a, b, c) in enumerate([(20, 20, 22), (42, 22, 22), (30, 44, 58)], 1):
            truth[(z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 < 12**2] = label
        image = photo(truth, [100, 100, 30], blur=(1.5 / step, 1, 1))
        yield (
            f"one cell above another, at a step of {step}",
            _finds(truth, image, spacing=(step, 1, 1)),
        )


def _is_empty(image: np.ndarray) -> bool:
    return len(segment(image)) == 0


def blanks() -> Iterator[Case]:
    """Nothing is found."""
    y, x = np.mgrid[:300, :340]
    vignette = 80 * np.exp(-((y - 140) ** 2 + (x - 180) ** 2) / 30000)
    for seed in (3, 10, 11):
        rng = np.random.default_rng(seed)
        noise, hot = rng.normal(size=y.shape), 4000 * (rng.random(y.shape) < 5e-4)
        images = {
            "few photons": rng.poisson(0.1, y.shape),
            "clouds": 10 * _grain(rng, y.shape, 40) + noise,
            "hot pixels": hot + 100,
            "hot pixels in noise": hot + 5 * noise,
        }
        if seed == 3:
            images |= {
                "noise": noise,
                "blurred noise": ndimage.gaussian_filter(noise, 1),
                "a slope": x + 0.3 * y,
                "an 8-bit slope": (x / 20).astype(np.uint8),
                "a noisy slope": x / 3 + noise,
                "a vignette": vignette + noise,
                "a shadow": -vignette + noise,
                "a blank slide": rng.normal(235, 3, (200, 200, 3)).astype(np.uint8),
                "a stack of noise": rng.poisson(20, (12, 80, 80)),
            }
        yield from ((f"{name}, seed {seed}", partial(_is_empty, i)) for name, i in images.items())
