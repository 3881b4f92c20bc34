"""Other masks of a scene's objects: flipped, cropped, resampled or roughened."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from demarcate.teaching.batches import log_uniform
from training.counting import simulate
from training.counting.simulate import LabelledMask

Rng = np.random.Generator


def with_mask(scene: LabelledMask, mask: np.ndarray) -> LabelledMask:
    """The scene under another mask, whose new pixels join the nearest true object."""
    truth = scene.truth
    for _ in range(4):
        if not (mask & (truth == 0)).any():
            break
        truth = np.where(truth > 0, truth, ndimage.maximum_filter(truth, 3))
    mask = mask & (truth > 0)
    return scene._replace(truth=truth * (mask | scene.mask), mask=mask)


def flipped(scene: LabelledMask, rng: Rng) -> LabelledMask:
    d, axes = scene.truth.ndim, tuple(np.flatnonzero(rng.random(scene.truth.ndim) < 0.5).tolist())
    other = d - 1 - int(rng.integers(2))
    truth, mask, image = (
        None if a is None else np.ascontiguousarray(np.flip(a, axes).swapaxes(d - 2, other))
        for a in (scene.truth, scene.mask, scene.image)
    )
    return scene._replace(truth=truth, mask=mask, image=image)  # type: ignore[arg-type]


def cropped(scene: LabelledMask, size: Sequence[float], rng: Rng) -> LabelledMask:
    """A window around a random foreground pixel."""
    centre = np.unravel_index(rng.choice(np.flatnonzero(scene.mask)), scene.mask.shape)
    lows = [
        max(min(int(c - s / 2), n - int(s)), 0)
        for c, s, n in zip(centre, size, scene.mask.shape, strict=True)
    ]
    box = tuple(slice(low, low + int(s)) for low, s in zip(lows, size, strict=True))
    image = None if scene.image is None else scene.image[box]
    return LabelledMask(scene.truth[box], scene.mask[box], scene.spacing, image)


def enlargement(scene: LabelledMask) -> float:
    """How many times wider than 35 pixels a plane's objects are; at least 1."""
    sizes = np.bincount(scene.truth[scene.mask])
    return max(float(np.sqrt(sizes[sizes > 0].mean())) / 31, 1) if scene.mask.ndim == 2 else 1


def warped(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """Turned in the plane, stretched a little and rescaled; a stack also gets a new slice step."""
    d = scene.truth.ndim
    large = enlargement(scene)
    scale = log_uniform(rng, 0.45, 3 if d == 2 else 1.28)
    scene = cropped(scene, [(340 if d == 2 else 100) * large / max(scale, 1) ** 0.7] * d, rng)
    scale /= large
    angle = rng.uniform(0, 7) * (rng.random() < 0.6)
    matrix, spacing = np.eye(d), scene.spacing
    matrix[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix *= np.exp(rng.normal(0, 0.07, d)) / scale
    size = np.array(scene.truth.shape) * scale
    if d == 3:
        step = rng.uniform(0.55, 1.6)
        matrix[0, 0] *= step
        size[0], spacing = size[0] / step, (spacing[0] * step, *spacing[1:])
    offset = (np.array(scene.truth.shape) - 1) / 2 - matrix @ (size - 1) / 2

    def resample(array: np.ndarray, order: int) -> np.ndarray:
        return ndimage.affine_transform(
            array,
            matrix,
            offset,
            size.astype(int),
            order=order,
            mode="nearest" if not angle else "constant",
        )

    truth = resample(scene.truth, 0)
    scene, mask = LabelledMask(truth, truth > 0, spacing), scene.mask
    return scene if rng.random() < 0.3 else with_mask(scene, resample(mask.astype("f4"), 1) > 0.5)


def shrunk(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """As through larger pixels, which close narrow gaps and leave small objects a few each."""
    scene, scale = cropped(scene, [400, 400], rng), rng.uniform(0.4, 0.7)

    def resized(array: np.ndarray, order: int) -> np.ndarray:
        return ndimage.zoom(array, scale, order=order, grid_mode=True, mode="nearest")

    truth = resized(scene.truth, 0)
    small = LabelledMask(truth, truth > 0, scene.spacing)
    if rng.random() < 0.5:
        small = with_mask(small, resized(scene.mask.astype(np.float32), 1) > rng.uniform(0.4, 0.55))
    return flipped(small, rng)


def parted(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """As another program might leave it: a line lies between most of the objects that touch."""
    cut = rng.random(scene.truth.max() + 1) < rng.uniform(0.6, 1)
    lines = (ndimage.maximum_filter(scene.truth, 3) > scene.truth) & cut[scene.truth]
    return scene._replace(mask=scene.mask & ~lines)


def roughened(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """The outline as another threshold might leave it: rounder, wider, or ragged."""
    sigma = rng.uniform(0.6, 1.6) * min(scene.spacing) / np.array(scene.spacing)
    soft = ndimage.gaussian_filter(scene.mask.astype(np.float32), sigma)
    noise = simulate.smooth_noise(soft.shape, rng.uniform(0.3, 2), rng) * rng.choice(
        [0, 0.05, 0.12]
    )
    return with_mask(scene, soft + noise > rng.uniform(0.4, 0.55))


def varied(scene: LabelledMask, rng: Rng, holes: float) -> LabelledMask:
    """At random: another outline, holes (with the chance `holes`), or a thin slab."""
    if rng.random() < 0.25:
        scene = roughened(scene, rng)
    if rng.random() < holes and scene.mask.any():
        scene = scene._replace(
            mask=scene.mask & simulate.punch_holes(scene.truth, scene.spacing, rng)
        )
    if scene.truth.ndim == 3 and rng.random() < 0.15 and scene.mask.any():
        scene = cropped(scene, [int(rng.integers(2, 12)), 999, 999], rng)
    return scene
