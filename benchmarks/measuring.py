"""Counting foci: `python -m benchmarks.measuring foci` or `textures`."""

import sys

import numpy as np
import tifffile
from scipy import ndimage
from scipy.special import ndtr

import demarcate
from benchmarks.data import DATA, cell_images

_PIXELS_PER_FOCUS = 45
"""A nucleus gets no more foci than fit in it."""


def _fields(part: str, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    images, labels = (cell_images("bbbc039", part, kind)[:count] for kind in ("images", "labels"))
    return list(zip(images, labels, strict=True))


def with_foci(
    image: np.ndarray,
    labels: np.ndarray,
    snr: float,
    rng: np.random.Generator,
    brightest: float = 2,
    apart: float = 5,
) -> tuple[np.ndarray, dict[int, int]]:
    """Add 0 to 30 foci to each nucleus, on its own texture. Returns the image and the counts.

    A focus is 2 to 4 pixels wide at half its height, which is 1 to `brightest` times the
    nucleus's brightness. `snr` is the weakest one's height over the noise.
    """
    background, counts = np.median(image[labels == 0]), {}
    level = np.median(image[labels > 0]) - background
    picture = (image - background) / level
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is None:
            continue
        inside = labels[box] == label
        free = np.argwhere(ndimage.binary_erosion(inside, iterations=2)).astype(float)
        own = max(float(np.median(picture[box][inside])), 1)
        y, x = np.indices(inside.shape)
        counts[label] = 0
        for _ in range(min(int(rng.integers(31)), int(inside.sum()) // _PIXELS_PER_FOCUS)):
            if len(free):
                centre = rng.choice(free) + rng.uniform(-0.5, 0.5, 2)
                free = free[np.linalg.norm(free - centre, axis=1) >= apart + 0.7]
                spread = rng.uniform(2, 4) / 2.355
                bell = np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / (2 * spread**2))
                picture[box] += rng.uniform(1, brightest) * own * bell
                counts[label] += 1
    return picture + rng.normal(1, 1 / snr, picture.shape), counts


def ideal(snr: float, counts: list[int], pixels: list[int]) -> float:
    """The share of exact counts that noise alone allows a matched filter, at its best threshold.

    The filter is told the nucleus's texture, the other foci and each focus's width. Its false foci
    are the expected peaks of noise in the narrowest filter.
    """
    rng = np.random.default_rng(0)
    spreads, heights = rng.uniform(2, 4, 10_000) / 2.355, rng.uniform(1, 2, 10_000)
    thresholds = np.arange(3, 8, 0.05)[:, None]
    found = ndtr(snr * heights * spreads * np.pi**0.5 - thresholds).mean(axis=1, keepdims=True)
    peaks = thresholds * np.exp(-(thresholds**2) / 2) / (2 * np.pi) ** 1.5 / (2 * (2 / 2.355) ** 2)
    return float((found ** np.array(counts) * np.exp(-peaks * pixels)).mean(axis=1).max())


def foci(part: str = "validation", fields: int = 4) -> None:
    """The share of nuclei with the exact count. They are enlarged by half, to hold 30 foci."""
    images = _fields(part, fields)
    for snr in (40, 10, 6, 4):
        rng, errors, pixels = np.random.default_rng(0), [], []
        true: list[int] = []
        for image, labels in images:
            labels = ndimage.zoom(labels, 1.5, order=0)
            picture, counts = with_foci(ndimage.zoom(image, 1.5, float, 1), labels, snr, rng)
            table = demarcate.measure(labels, picture, spots=0, shape=False).table
            errors += (table["spots_c1"] - table["id"].map(counts)).tolist()
            true += counts.values()
            pixels += np.bincount(labels.ravel())[list(counts)].tolist()
        exact, more = np.mean(np.equal(errors, 0)), np.mean(np.greater(errors, 0))
        print(f"SNR {snr}: {exact:.1%} of {len(errors)} exact, {more:.1%} too many")
        print(f"An ideal detector: {ideal(snr, true, pixels):.1%}. Up to {max(true)} foci.")


def textures() -> None:
    """The same on other nuclei, with foci 6 pixels apart and a threefold range of heights."""
    folders = ("aitslab_nuclei/", "bbbc038/fluorescence-", "bitdepth/", "bsst265/")
    for folder in (*(f"cells/{name}validation" for name in folders), "unseen/ucsb_nuclei"):
        rng, errors, means = np.random.default_rng(0), [], []
        paths = sorted((DATA / folder / "labels").glob("*.tif"))
        for path in paths[:: len(paths) // 8 + 1]:
            image = tifffile.imread(DATA / folder / "images" / path.name)[:400, :400]
            labels = tifffile.imread(path)[:400, :400]
            if image.ndim == 2 and labels.any():
                picture, counts = with_foci(image.astype(float), labels, 10, rng, 3, 6)
                table = demarcate.measure(labels, picture, spots=0, shape=False).table
                errors += (table["spots_c1"] - table["id"].map(counts)).tolist()
                means.append(table["spots_c1"].sum() / max(sum(counts.values()), 1))
        exact, more = np.mean(np.equal(errors, 0)), np.mean(np.greater(errors, 0))
        print(f"{folder}: {exact:.1%} of {len(errors)} exact, {more:.1%} too many")
        print("Each image's mean over the true one:", *(f"{mean:.2f}" for mean in sorted(means)))


if __name__ == "__main__":
    {"foci": foci, "textures": textures}[sys.argv[1]]()
