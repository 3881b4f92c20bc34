"""New scenes, of real objects or of simulated ones."""

import numpy as np
from scipy import ndimage
from skimage.measure import label as components

from demarcate.geometry.distance import distance_map
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.simulate import overlapping_ellipses
from training.counting import simulate
from training.counting.alterations import Rng, with_mask
from training.counting.simulate import LabelledMask, Stamp, one_of


def real_stamps(scene: LabelledMask) -> list[Stamp]:
    """The whole objects that touch no other."""
    clump, stamps = components(scene.mask), []
    sizes = np.bincount(clump.ravel())
    for label, box in enumerate(ndimage.find_objects(scene.truth), 1):
        if box is None or any(
            s.start < 2 or s.stop > n - 2 for s, n in zip(box, clump.shape, strict=True)
        ):
            continue
        box = tuple(slice(s.start - 2, s.stop + 2) for s in box)
        inside = scene.truth[box] == label
        if inside.sum() == sizes[clump[box][inside].max()] >= 20:
            stamps.append(inside)
    return stamps


def composed(stamps: list[Stamp], spacing: simulate.Spacing, rng: Rng) -> LabelledMask:
    """New clumps of one image's real objects."""

    def next_stamp() -> Stamp:
        return np.rot90(stamps[rng.integers(len(stamps))], int(rng.integers(4)), (-2, -1))

    d, count = len(spacing), 36 if len(spacing) == 2 else 12
    size = np.mean([stamp.shape for stamp in stamps], axis=0) * 1.5 * count ** (1 / d)
    touching, overlap = rng.uniform(0.4, 0.9), one_of(rng, 0.05, 0.12, 0.25)
    canvas = simulate.scatter(next_stamp, count, size.astype(int), spacing, rng, touching, overlap)
    return LabelledMask(canvas.labels, canvas.labels > 0, spacing)


def crowded(stamps: list[Stamp], spacing: simulate.Spacing, rng: Rng) -> LabelledMask:
    """Tight clusters of one image's real objects, side by side with some that stand alone."""
    clusters = []
    for count in (*rng.integers(3, 14, 3), *[1] * int(rng.integers(0, 9))):
        chosen = [
            np.rot90(stamps[i], rng.integers(4)) for i in rng.integers(len(stamps), size=count)
        ]
        labels = simulate.pack(chosen, spacing, rng, one_of(rng, 0.05, 0.12, 0.2)).labels
        clusters.append(np.pad(labels[ndimage.find_objects(np.sign(labels))[0]], 5))
    height = max(map(len, clusters))
    truth = np.hstack(
        [
            np.pad((c + 16 * k) * (c > 0), ((0, height - len(c)), (0, 0)))
            for k, c in enumerate(clusters)
        ]
    )
    return LabelledMask(truth, truth > 0, spacing)


def packed(stamps: list[Stamp], spacing: simulate.Spacing, rng: Rng) -> LabelledMask:
    """A crowded ball of real outlines from any image, as in a late embryo."""
    radius, chosen = rng.uniform(5, 8), []
    for index in rng.integers(len(stamps), size=rng.integers(8, 28)):
        inside = np.rot90(stamps[index], int(rng.integers(4)), (-2, -1))
        cell_radius = radius_of(inside.sum() * spacing[0] / spacing[-1], inside.ndim)
        scale = radius * np.exp(rng.normal(0, 0.17)) / cell_radius
        chosen.append(ndimage.zoom(inside.astype(np.float32), scale, order=1) > 0.5)
    truth = simulate.pack(chosen, spacing, rng, one_of(rng, 0.06, 0.15, 0.3)).labels
    return LabelledMask(truth, truth > 0, spacing)


def _random_grid(ndim: int, rng: Rng) -> tuple[simulate.Spacing, float]:
    """A spacing, and a radius in its units."""
    if ndim == 2:
        spacing = (1.0, 1.0) if rng.random() < 0.93 else (rng.uniform(1, 2.2), 1.0)
        return spacing, float(np.exp(rng.uniform(np.log(4), np.log(20))))
    step = one_of(rng, 1, rng.uniform(1, 5))
    return (step, 1.0, 1.0), rng.uniform(max(3.5, 1.6 * step), 11)


def simulated(ndim: int, rng: Rng) -> LabelledMask:
    spacing, radius = _random_grid(ndim, rng)
    kind = str(rng.choice(simulate.KINDS, p=[0.2, 0.33, 0.2, 0.17, 0.1]))
    truth = simulate.clumps(
        kind, radius, rng, count=int(rng.integers(3, 50 if ndim == 2 else 16)), spacing=spacing,
        spread=one_of(rng, 0.05, 0.15, 0.3, 0.6 if ndim == 2 else 0.35),
        stretch=one_of(rng, 0.25, 0.6, 1.2), touching=one_of(rng, 0.2, 0.5, 0.8, 1),
        overlap=one_of(rng, 0.05, 0.15, 0.3, 0.4) / (2 if kind in ("grains", "rods") else 1),
    )  # fmt: skip
    return LabelledMask(truth, truth > 0, spacing)


def coarse(rng: Rng) -> LabelledMask:
    """Ovals of a few pixels, which hide their notches."""
    truth = simulate.clumps(
        "ellipses", rng.uniform(2.4, 5), rng, count=int(rng.integers(15, 70)),
        stretch=one_of(rng, 0.25, 0.6), spread=one_of(rng, 0.1, 0.2),
        touching=one_of(rng, 0.3, 0.5, 0.7), overlap=one_of(rng, 0.05, 0.15),
    )  # fmt: skip
    return LabelledMask(truth, truth > 0, (1.0, 1.0))


def unequal(rng: Rng) -> LabelledMask:
    """Large ovals among far smaller ones, as with buds, micronuclei or a giant cell."""
    large, ratio = rng.uniform(16, 50), rng.uniform(2.5, 8)
    count, stretch = int(rng.integers(3, 14)), one_of(rng, 0.1, 0.25, 0.6)
    is_large = iter([True, *(rng.random(count) < 0.15)])

    def next_stamp() -> Stamp:
        radius = large if next(is_large, False) else max(large / ratio, 3.5)
        return simulate.shape("ellipses", radius * rng.uniform(0.8, 1.2), stretch, (1.0, 1.0), rng)

    size, overlap = [int(6 * large)] * 2, one_of(rng, 0.05, 0.15, 0.3)
    truth = simulate.scatter(next_stamp, count, size, (1.0, 1.0), rng, 0.6, overlap).labels
    return LabelledMask(truth, truth > 0, (1.0, 1.0))


def melted(rng: Rng) -> LabelledMask:
    """Ovals under a blur so heavy that their notches are smooth waists."""
    radius, count = rng.uniform(7, 17), int(rng.integers(5, 22))
    truth = simulate.clumps(
        "ellipses", radius, rng, count=count, stretch=one_of(rng, 0.15, 0.4, 0.6),
        spread=one_of(rng, 0.1, 0.2), touching=one_of(rng, 0.3, 0.5), overlap=0.15,
    )  # fmt: skip
    soft = ndimage.gaussian_filter((truth > 0).astype(np.float32), radius * rng.uniform(0.2, 0.42))
    scene = LabelledMask(truth, truth > 0, (1.0, 1.0))
    return with_mask(scene, soft > rng.uniform(0.33, 0.5))


def kidneys(rng: Rng) -> LabelledMask:
    """Smooth ovals of one size, of which some are bent or dented, and a few touch."""
    radius, count = rng.uniform(8, 18), int(rng.integers(6, 20))
    y, x = np.mgrid[-40:41, -40:41]

    def next_stamp() -> Stamp:
        angle, ratio = rng.uniform(0, 7), rng.uniform(1.1, 1.4)
        cell_radius = radius * np.exp(rng.normal(0, 0.1))
        u = (x * np.cos(angle) + y * np.sin(angle)) / cell_radius / ratio
        v = (y * np.cos(angle) - x * np.sin(angle)) / cell_radius * ratio
        if rng.random() < 0.4:
            waist = np.exp(-((u / rng.uniform(0.2, 0.45)) ** 2)) * rng.uniform(0.1, 0.4)
            v += rng.uniform(0, 0.5) * u * u
            v *= 1 + waist * np.where(v < 0, 1, rng.uniform(0, 0.3))
        inside = np.hypot(u, v) < 1
        return np.asarray(inside[ndimage.find_objects(inside.view(np.uint8))[0]])

    size = [int(4 * radius * np.sqrt(count))] * 2
    truth = simulate.scatter(next_stamp, count, size, (1.0, 1.0), rng, 0.3, 0.1).labels
    soft = ndimage.gaussian_filter((truth > 0).astype(np.float32), radius * rng.uniform(0.08, 0.3))
    return with_mask(LabelledMask(truth, truth > 0, (1.0, 1.0)), soft > rng.uniform(0.4, 0.5))


def piled(ndim: int, rng: Rng) -> LabelledMask:
    """Winter et al.'s ellipses, which overlap by any amount."""
    radii = (10, 30) if ndim == 2 else (5, 12)
    count, seed = int(rng.integers(1, 6)), 10**6 + int(rng.integers(2**30))
    members = overlapping_ellipses(count, ndim=ndim, radii=radii, seed=seed).members
    truth = np.argmax([0 * members[0], *map(distance_map, members)], axis=0).astype(np.int32)
    return LabelledMask(truth, truth > 0, (1.0,) * ndim)


def confluent(ndim: int, rng: Rng) -> LabelledMask:
    (spacing, radius), hexagonal = _random_grid(ndim, rng), bool(rng.random() < 0.6)
    truth = simulate.sheet(
        int(rng.integers(3, 13)) if ndim == 2 else 3, max(radius, 5), rng, hexagonal=hexagonal,
        pitch=rng.uniform(1.76 if hexagonal else 1.55, 1.97),
        jitter=one_of(rng, 0, 0.04, 0.08, 0.12),
        stretch=one_of(rng, 0, 0.15, 0.4), kind=str(rng.choice(["ellipses"] * 3 + ["lumps"])),
        spacing=spacing,
    )  # fmt: skip
    return LabelledMask(truth, truth > 0, spacing)
