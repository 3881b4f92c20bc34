"""Masks as thresholds give them, from real images and from rendered ones."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import label as components
from skimage.segmentation import watershed

from demarcate.geometry.distance import distance_map
from demarcate.teaching.batches import log_uniform
from training.counting.alterations import Rng, cropped, enlargement, flipped, with_mask
from training.counting.simulate import LabelledMask, one_of, smooth_noise


def otsu(
    scene: LabelledMask, sigma: float = 1.0, factor: float = 1.0, fill: bool = True
) -> LabelledMask:
    """The mask that most users bring: a blur, Otsu's threshold times `factor`, and holes filled.

    Each true label is stretched over the nearest pixels, and a clump without one is an object.
    """
    assert scene.image is not None
    blurred = ndimage.gaussian_filter(scene.image.astype(np.float32), sigma)
    lowest = blurred.min()
    above = blurred - lowest > (threshold_otsu(blurred) - lowest) * factor
    outside = components(np.pad(~above, 1, constant_values=True), connectivity=1)
    mask = outside[(slice(1, -1),) * above.ndim] != 1
    truth = watershed(np.zeros(mask.shape), scene.truth * mask, mask=mask, connectivity=mask.ndim)
    others = components(mask & (truth == 0))
    truth = np.where(others > 0, others + truth.max(), truth).astype(np.int32)
    return scene._replace(truth=truth, mask=mask if fill else above)


def otsu_masks(real: Sequence[LabelledMask]) -> list[LabelledMask]:
    """The Otsu masks that are fair ones: those with an IoU of 0.7 or more with the true mask."""
    return [found for scene in real if agreement(scene, found := otsu(scene)) >= 0.7]


def agreement(scene: LabelledMask, other: LabelledMask) -> float:
    """The intersection over union of two scenes' masks."""
    return float((scene.mask & other.mask).sum() / (scene.mask | other.mask).sum())


def _grey(scene: LabelledMask) -> np.ndarray:
    """One channel, in which the objects are bright and the background is about 0."""
    assert scene.image is not None
    grey = scene.image.reshape(*scene.truth.shape, -1).mean(axis=-1, dtype=np.float32)
    grey -= np.median(grey[~scene.mask])
    return grey * np.sign(grey[scene.mask].mean())


def thresholded(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """The mask that a threshold of the image gives, near the true objects."""
    scene = cropped(scene, [360] * scene.truth.ndim, rng)
    sigma = rng.uniform(0.5, 1.6) * min(scene.spacing) / np.array(scene.spacing)
    grey = ndimage.gaussian_filter(_grey(scene), sigma)
    if rng.random() < 0.5:
        level = threshold_otsu(grey) * rng.uniform(0.65, 1.1)
    else:
        nearby = ndimage.uniform_filter(ndimage.maximum_filter(grey, 9), 9)
        level = np.maximum(nearby * rng.uniform(0.35, 0.55), np.median(grey[scene.mask]) / 5)
    return with_mask(scene, (grey > level) & ndimage.maximum_filter(scene.mask, 7))


def near_otsu(scene: LabelledMask, rng: Rng) -> LabelledMask | None:
    """A rescaled image's mask by about Otsu's threshold, if that is near enough to its true one."""
    assert scene.image is not None
    large = enlargement(scene)
    scale = log_uniform(rng, 0.7, 1.3) * np.exp(rng.normal(0, 0.06, 2)) / large ** rng.random()
    scene = cropped(scene, 480 / scale, rng)
    image, truth = (
        ndimage.zoom(array, scale, dtype, order, "nearest", grid_mode=True)
        for array, dtype, order in ((scene.image, np.float32, 1), (scene.truth, np.int32, 0))
    )
    scene = LabelledMask(truth, truth > 0, scene.spacing, image)
    found = otsu(scene, rng.uniform(0.5, 1.5), rng.uniform(0.7, 1.15), rng.random() < 0.8)
    return flipped(found, rng) if agreement(scene, found) > 0.65 else None


def rendered(scene: LabelledMask, rng: Rng) -> LabelledMask | None:
    """The Otsu mask of a picture of the scene's objects, which differ in brightness and texture."""
    if not scene.mask.any():
        return None
    truth, depth = scene.truth, distance_map(scene.truth, scene.spacing)
    radius = 3 * float(depth[scene.mask].mean())
    brightness = np.exp(rng.normal(0, one_of(rng, 0.08, 0.15, 0.25), truth.max() + 1))
    image = (
        brightness[truth] * (truth > 0) * (1 - rng.uniform(0, 0.5) * np.exp(-4 * depth / radius))
    )
    image *= 1 + rng.uniform(0, 0.2) * smooth_noise(truth.shape, rng.uniform(0.7, 2.5), rng)
    image = ndimage.gaussian_filter(image, max(radius * rng.uniform(0.03, 0.2), 0.5))
    image += rng.normal(0, log_uniform(rng, 0.01, 0.1), truth.shape)
    found = otsu(scene._replace(image=image), 1.0, rng.uniform(0.72, 1.05), rng.random() < 0.8)
    return found if agreement(scene, found) > 0.65 else None
