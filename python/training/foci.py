"""Train the network that tells foci from other peaks, on foci painted into real nuclei."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from numpy.random import Generator
from scipy import ndimage
from scipy.special import expit
from skimage.segmentation import relabel_sequential

from demarcate.measuring.spots import FEATURES, SHIPPED, candidates
from demarcate.teaching.batches import log_uniform
from training.perceptron import Learner, save_network

_FOLDERS = ["aitslab_nuclei/", "bbbc038/fluorescence-", "bbbc039/", "bitdepth/", "bsst265/"]
_FOLDERS += ["cellbindb/"]
_FIELDS, _SIDE, _STEPS, _BATCH = 9000, 160, 60_000, 512


def nuclei(rng: Generator, cells: Path) -> tuple[np.ndarray, np.ndarray]:
    """A crop of a training image, with a background of 0 and nuclei of about 1, and its labels."""
    paths = sorted((cells / f"{rng.choice(_FOLDERS)}train/labels").glob("*.tif"))
    path, zoom = paths[rng.integers(len(paths))], rng.choice([1, 1, 1, 1.5, 2, 3])
    labels, image = tifffile.imread(path), tifffile.imread(path.parents[1] / "images" / path.name)
    side = int(_SIDE / zoom)
    starts = (rng.integers(max(n - side, 0) + 1) for n in labels.shape)
    box = tuple(slice(start, start + side) for start in starts)
    ground, labels = np.median(image[labels == 0]), relabel_sequential(labels[box])[0]
    if image.ndim > 2 or not labels.any() or np.median(image[box][labels > 0]) <= ground:
        return nuclei(rng, cells)
    image = (image[box] - ground) / (np.median(image[box][labels > 0]) - ground)
    return ndimage.zoom(image, zoom, order=1), ndimage.zoom(labels, zoom, order=0)


def painted(
    rng: Generator, image: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The image with foci, noise and hot pixels; the foci's places; and the spread of each.

    The foci of one image differ up to twofold in width, and up to fivefold in height.
    """
    narrowest, contrast = 0.7 * 4 ** (rng.random() ** 2), 0.8 * 30 ** (rng.random() ** 3)
    heights, most, depth = (
        rng.uniform(1.5, 5),
        rng.choice([1, 4, 12, 35, 35, 35]),
        rng.uniform(0.7, 2),
    )
    picture, places, spreads = image.copy(), [], []
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        if tight is None or rng.random() < 0.15:
            continue
        inside, own = labels == label, max(np.median(image[labels == label]), rng.choice([0.5, 1]))
        free = np.argwhere(ndimage.binary_erosion(inside, iterations=rng.choice([1, 2, 2])))
        for _ in range(min(rng.integers(most), int(inside.sum() / (25 + 25 * narrowest**2)))):
            if not len(free):
                break
            spread = narrowest * rng.uniform(1, 2)
            centre = rng.choice(free) + rng.uniform(-0.5, 0.5, image.ndim)
            free = free[np.linalg.norm(free - centre, axis=1) > rng.uniform(2, 3) + 3 * narrowest]
            box = tuple(slice(max(int(c) - 20, 0), int(c) + 21) for c in centre)
            widths = (spread * rng.lognormal(0, 0.1, 3) * (depth / spread, 1, 1))[-image.ndim :]
            offsets = np.moveaxis(np.indices(picture[box].shape), 0, -1) + [s.start for s in box]
            squares = np.square((offsets - centre) / widths).sum(axis=-1)
            picture[box] += own * contrast * rng.uniform(1, heights) * np.exp(-squares / 2)
            places.append(centre)
            spreads.append(spread)
    picture = recorded(rng, picture / contrast)
    if rng.random() < 0.1:
        picture = np.minimum(picture, 2 / contrast + 0.6 * heights)
    return picture, np.reshape(places, (-1, image.ndim)), np.array(spreads)


def recorded(rng: Generator, light: np.ndarray) -> np.ndarray:
    """With the noise of a camera or of counted photons. The faintest foci are 1 high."""
    snr = log_uniform(rng, 3.5, 60)
    if rng.random() < 0.3:
        ground = log_uniform(rng, 0.002, 1)
        picture = rng.poisson(snr**2 / 2 * (np.maximum(light, 0) + ground)) * 2 / snr**2 - ground
    else:
        picture = rng.normal(light, 1 / snr)
    if rng.random() < 0.25:  # as resampling, deconvolution or compression leave it
        noise = ndimage.gaussian_filter(picture - light, rng.uniform(0.4, 0.9), axes=(-2, -1))
        picture = light + 1.5 * noise
    if rng.random() < 0.3:
        hot = rng.random(picture.shape) < 0.001
        picture[hot] += np.exp(rng.uniform(0, 4, hot.sum()))
    return picture


def examples(cells: Path, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each object, its candidates' features, and whether each is the first on a focus."""
    rng = np.random.default_rng(seed)
    (image, labels), spacing = nuclei(rng, cells), [1.0, 1.0]
    if rng.random() < 0.3:  # most markers fill a nucleus more evenly than a stain of its DNA
        means = np.append(0, ndimage.mean(image, labels, range(1, labels.max() + 1)))
        even = ndimage.gaussian_filter(np.nan_to_num(means)[labels], rng.choice([0, 0.7, 1.5]))
        image = even + rng.uniform(0, 0.4) * (image - even)
    if rng.random() < 0.15:  # or hardly at all
        image = image * log_uniform(rng, 0.001, 0.2)
    if rng.random() < 0.08:
        filled = np.pad(np.ones(rng.integers(3, 10), int), 2)[:, None, None]
        image, labels = filled * image[:96, :96], filled * relabel_sequential(labels[:96, :96])[0]
        image, spacing = ndimage.gaussian_filter1d(image, 1, 0), [rng.uniform(1, 5), 1, 1]
    labels = relabel_sequential(labels)[0]
    picture, places, spreads = painted(rng, image, labels)
    for peaks, features in candidates(labels, picture, np.zeros(labels.max()), spacing):
        near = np.linalg.norm(peaks.places - places[:, None], axis=2) < 1.2 + spreads[:, None] / 2
        is_focus = np.zeros(len(features), bool)
        is_focus[near.argmax(axis=1)[near.any(axis=1)]] = True
        yield features, is_focus


def fit(features: np.ndarray, is_focus: np.ndarray, path: Path) -> None:
    rng = np.random.default_rng(0)
    learner = Learner(features, (48, 24), rng)
    rows = (features - learner.mean) * learner.scale
    for step in range(_STEPS):
        batch = rng.integers(len(rows), size=_BATCH)
        error = expit(learner(rows[batch])) - is_focus[batch]
        learner.update(error / _BATCH, 3e-3 * (1 - step / _STEPS), 0.03)
    save_network(learner.network(), path, FEATURES)


def rebuild(cells: Path, out: Path) -> None:
    found = [each for seed in range(_FIELDS) for each in examples(cells, seed)]
    features, is_focus = map(np.concatenate, zip(*found, strict=True))
    fit(features, is_focus, out / SHIPPED.name)
