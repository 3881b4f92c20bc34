"""Turn a scene into what the networks learn from."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from demarcate.geometry.clumps import Clumps, find_clumps
from demarcate.geometry.moments import as_volume
from demarcate.splitting.counting import holes
from demarcate.splitting.counting.automatic import Analysis, Counter
from demarcate.splitting.counting.choice import group_fragments
from demarcate.splitting.counting.patches import Patches, cut_patches
from demarcate.splitting.counting.population import (
    HOLES,
    measure_shapes,
    plainly_single,
    summarise,
)
from demarcate.splitting.options import Settings
from training.counting.simulate import LabelledMask


class Examples(NamedTuple):
    """Groups of rows. A row is a candidate; for holes and wholes, a group is one row."""

    rows: np.ndarray
    """The number of rows in each group."""
    features: np.ndarray
    targets: np.ndarray
    """A candidate's best intersection over union with a true object; else the chance of a yes."""
    masks: np.ndarray
    """A candidate's fragments, as bits."""
    names: tuple[str, ...]
    """Of the features."""


def _true_patches(
    scene: LabelledMask, clumps: Clumps, indices: np.ndarray, patches: Patches, factors: np.ndarray
) -> np.ndarray:
    """The true label at each pixel of the patches."""
    out = np.zeros(patches.inside.size, np.int64)
    for t, (index, steps) in enumerate(zip(indices, factors, strict=True)):
        crop, box = patches.crop(out, t), as_volume(scene.truth[clumps.box(index)])
        box = box[tuple(slice((step - 1) // 2, None, step) for step in steps)]
        crop[:] = box[tuple(map(slice, crop.shape))]
    return out


def hole_examples(scene: LabelledMask) -> Examples | None:
    clumps, sides = find_clumps(scene.mask), Settings(scene.spacing).sides
    rows = measure_shapes(clumps, sides)
    indices = np.flatnonzero(rows[:, HOLES])
    if not len(indices):
        return None
    patches = cut_patches(clumps, indices, sides)
    found = holes.list_holes(clumps, indices, rows, patches)
    population = summarise(rows, clumps.ndim)
    names, features = holes.fill_and_describe(found, rows[indices], population, patches)
    truth = _true_patches(scene, clumps, indices, patches, np.ones_like(patches.extents))
    steps = patches.steps[np.repeat(found.patch, np.diff(found.first)), : 2 * patches.ndim]
    around = truth[found.pixels[:, None] + steps]
    lowest = np.minimum.reduceat(np.where(around > 0, around, 2**31).min(axis=1), found.first[:-1])
    inside = lowest == np.maximum.reduceat(around.max(axis=1), found.first[:-1])
    some = np.flatnonzero(~inside | (np.cumsum(inside) % (inside.sum() // 40 + 1) == 0))
    return Examples(np.ones(len(some), int), features[some], inside[some] * 1.0, some, names)


def _shared(analysis: Analysis, truth: np.ndarray) -> np.ndarray:
    """The pixels that each fragment shares with each true object."""
    known, width = (analysis.fragments >= 0) & (truth > 0), truth.max() + 1
    keys = analysis.fragments[known] * width + truth[known]
    counts = np.bincount(keys, minlength=len(analysis.graph.fragments) * width)
    return counts.reshape(-1, width).astype(np.float32)


def _overlaps(analysis: Analysis, shared: np.ndarray) -> np.ndarray:
    """Each candidate's best intersection over union with a true object."""
    _, first, parts, _ = analysis.candidates
    members = sparse.csr_array((np.ones(len(parts)), parts, first), (len(first) - 1, len(shared)))
    common = (members @ sparse.csr_array(shared)).tocoo()
    union = common.sum(axis=1)[common.row] + shared.sum(axis=0)[common.col] - common.data
    best = np.zeros(common.shape[0])
    np.maximum.at(best, common.row, common.data / union)
    return best


def _wholes(analysis: Analysis, shared: np.ndarray) -> Examples:
    """The clumps of very many fragments, and whether one object makes up nearly all of each."""
    (patch, _, _, wholes), (names, features) = analysis.candidates, analysis.features
    first = analysis.graph.first
    sizes = [shared[first[t] : first[t + 1]].sum(axis=0) for t in patch[wholes]]
    largest = np.array([cell_sizes.max() / max(cell_sizes.sum(), 1) for cell_sizes in sizes])
    ones = np.ones(len(sizes), int)
    chances = np.interp(largest, (0.6, 0.9), (0, 1))
    return Examples(ones, features[wholes].copy(), chances, ones, names)


def _choices(analysis: Analysis, shared: np.ndarray, rng: np.random.Generator) -> Examples:
    """The groups of fragments that have several partitions. They keep true objects whole."""
    main, overlaps = shared.argmax(axis=1), _overlaps(analysis, shared)
    a, b = analysis.graph.pairs.T
    priority = (main[a] == main[b]) + rng.random(len(a))
    groups = group_fragments(
        analysis.graph, analysis.candidates, priority, np.ones(len(main), bool)
    )
    sizes = np.diff(groups.first)
    open_choice = np.repeat(sizes > 1, sizes)
    kept = groups.candidates[open_choice]
    features, masks = analysis.features.rows[kept].astype(np.float16), groups.masks[open_choice]
    return Examples(sizes[sizes > 1], features, overlaps[kept], masks, analysis.features.names)


def object_examples(
    scene: LabelledMask, rng: np.random.Generator
) -> tuple[Examples, Examples] | None:
    """The scene's candidate objects, and its wholes."""
    clumps, settings = find_clumps(scene.mask), Settings(scene.spacing)
    rows = measure_shapes(clumps, settings.sides)
    indices = np.flatnonzero(~plainly_single(rows, clumps.ndim))
    if not len(indices):
        return None
    analysis = Counter(clumps, rows, summarise(rows, clumps.ndim), settings).analyse(indices)
    truth = _true_patches(scene, clumps, indices, analysis.patches, analysis.factors)
    shared = _shared(analysis, truth)
    return _choices(analysis, shared, rng), _wholes(analysis, shared)
