"""The methods that Kopriva et al. compare with, and the peers of the default method.

Each takes an image with its channels last and the number of classes, and returns labels from 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.feature import multiscale_basic_features
from skimage.segmentation import chan_vese
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA
from sklearn.ensemble import RandomForestClassifier

from demarcate.tissue import ekm

_SAMPLE = 8000


def _unit(image: np.ndarray) -> np.ndarray:
    return np.clip(image / np.float32(np.quantile(image, 0.999)), 0, None, dtype=np.float32)


def _rows(image: np.ndarray) -> np.ndarray:
    return image.reshape(-1, image.shape[-1])


def _sample(rows: np.ndarray, size: int = _SAMPLE) -> np.ndarray:
    return rows[np.random.default_rng(0).choice(len(rows), min(size, len(rows)), replace=False)]


def kmeans(image: np.ndarray, classes: int, starts: int = 10) -> np.ndarray:
    """scikit-learn's k-means on the raw pixels, with restarts."""
    rows = _rows(image).astype(np.float32)
    fit = KMeans(classes, n_init=starts, random_state=0).fit(_sample(rows))
    return fit.predict(rows).reshape(image.shape[:2]) + 1


def kmeans_lab(image: np.ndarray, classes: int, lightness: float = 1.0) -> np.ndarray:
    """k-means in CIE Lab. With a `lightness` of 0, it sees a* and b* alone."""
    colours = image if image.dtype == np.uint8 else image.clip(0, 1)
    return kmeans(rgb2lab(colours) * [lightness, 1, 1], classes)


def plain_l0(image: np.ndarray, classes: int) -> np.ndarray:
    """NMF_L0 on the colours themselves."""
    rows = _rows(_unit(image)).astype(float)
    spectra = ekm.nmf_l0(_sample(rows).T, classes, seed=0)
    return (rows @ spectra).argmax(axis=1).reshape(image.shape[:2]) + 1


def plain_nmu(image: np.ndarray, classes: int, recursive: bool = False) -> np.ndarray:
    """NMU on the colours of all pixels."""
    data = _rows(_unit(image)).T.astype(float, order="C")
    amounts = ekm.nmu_recursive(data, classes) if recursive else ekm.nmu_global(data, classes, 0)
    return ekm.strongest(amounts).reshape(image.shape[:2]) + 1


def _colour_chan_vese(image: np.ndarray, start: np.ndarray, length: float) -> np.ndarray:
    """The vector-valued model, by turns: for fixed mean colours it is the grey model of the
    image projected on the line between them."""
    level = start
    for _ in range(2):
        inside = level > 0
        if inside.all() or not inside.any():
            break
        direction = image[inside].mean(axis=0) - image[~inside].mean(axis=0)
        level = _chan_vese(image @ direction, level, length)
    return level


def _chan_vese(grey: np.ndarray, start: np.ndarray, length: float) -> np.ndarray:
    grey = np.clip(grey, *np.quantile(grey, [0.01, 0.99])).astype(np.float32)
    return chan_vese(grey, length, max_num_iter=30, init_level_set=start, extended_output=True)[1]


def _core(region: np.ndarray) -> np.ndarray:
    """Without its rim, where blurring mixes in other classes, unless it is mostly rim."""
    core = ndimage.binary_erosion(region, iterations=2, border_value=1)
    return core if core.sum() > region.sum() / 2 else region


def active_contours(
    image: np.ndarray, classes: int, length: float = 0.1, colour: bool = False
) -> np.ndarray:
    """Chan and Vese's contours, from scikit-image. `length` is the cost of a boundary.

    A contour parts two regions, so the class with the most scatter is parted until there are
    enough. Each contour starts from two-means of the slightly blurred class.
    """
    pixels = _unit(image) if colour else _unit(image).mean(axis=-1, keepdims=True)
    blurred = ndimage.gaussian_filter(pixels, (1, 1, 0))
    labels = np.ones(image.shape[:2], int)
    for new in range(2, classes + 1):
        regions = [labels == label for label in np.unique(labels)]
        cores = [_core(region) for region in regions]
        worst = np.argmax([blurred[core].var(axis=0).sum() * core.sum() for core in cores])
        region, core = regions[worst], cores[worst]
        # Outside the region, its nearest pixel stands in: other classes must not pull the means.
        nearest = tuple(ndimage.distance_transform_edt(~region, return_indices=True)[1])
        halves = KMeans(2, n_init=2, random_state=0).fit(_sample(blurred[core], 2000))
        inner = tuple(ndimage.distance_transform_edt(~core, return_indices=True)[1])
        start = 0.2 * halves.predict(_rows(blurred[inner])).reshape(labels.shape) - 0.1
        if colour:
            level = _colour_chan_vese(pixels[nearest], start, length)
        else:
            level = _chan_vese(pixels[nearest][..., 0], start, length)
        labels[region & (level > 0)] = new
    return labels


def ortseg(image: np.ndarray, classes: int, window: int = 7, colours: int = 8) -> np.ndarray:
    """After McCann et al.: factorise local histograms of quantised colours.

    This is our own reading of the method, without its last step, a deconvolution of the result.
    """
    quantised = kmeans(image, colours, starts=2)
    indicators = (quantised[..., None] == np.arange(1, colours + 1)).astype(np.float32)
    histograms = _rows(ndimage.uniform_filter(indicators, (window, window, 1)).clip(0))
    factors = NMF(classes, init="nndsvda", max_iter=500, tol=1e-3, random_state=0)
    factors.fit(_sample(histograms, 4000))
    shares = factors.transform(histograms) * factors.components_.sum(axis=1)
    return shares.argmax(axis=1).reshape(image.shape[:2]) + 1


def _variants(method: Callable[..., np.ndarray], name: str, *values: Any) -> list[partial[Any]]:
    return [partial(method, **{name: value}) for value in values]


RIVALS: dict[str, list[partial[Any]]] = {
    "k-means, Lab": _variants(kmeans_lab, "lightness", 0.0, 1.0, 3.0),
    "NMU": _variants(plain_nmu, "recursive", False, True),
    "NMF_L0": [partial(plain_l0)],
    "Grey contours": _variants(active_contours, "length", 0.02, 0.1, 0.4),
    "Colour contours": _variants(partial(active_contours, colour=True), "length", 0.02, 0.1, 0.4),
    "ORTSEG": [partial(ortseg, window=w, colours=c) for w in (3, 7, 13, 21) for c in (8, 16, 32)],
}
"""Each rival's settings. A comparison reports whichever scores best on its own images."""


def forest_features(image: np.ndarray, like: np.ndarray) -> np.ndarray:
    """scikit-image's multiscale filters, with a row for each pixel, on the scale of `like`."""
    scale = np.float32(np.quantile(like, 0.999))
    pixels = np.clip(image / scale, 0, None, dtype=np.float32)
    if pixels.shape[-1] > 8:
        bands = PCA(8, random_state=0).fit(_rows(_unit(like)))
        pixels = bands.transform(_rows(pixels)).reshape(*image.shape[:2], 8)
    filtered = multiscale_basic_features(pixels, sigma_max=8, channel_axis=-1, workers=1)
    return _rows(np.concatenate([pixels, filtered], axis=-1))


def taught_forest(features: np.ndarray, scribbles: np.ndarray) -> RandomForestClassifier:
    marks = scribbles.ravel()
    return RandomForestClassifier(50, random_state=0).fit(features[marks > 0], marks[marks > 0])


def random_forest(image: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From scribbles to labels."""
    features = forest_features(image, image)
    return lambda marks: taught_forest(features, marks).predict(features).reshape(marks.shape)
