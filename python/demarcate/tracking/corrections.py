"""Keep a user's corrections, and repeat each in the frames that show the same thing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.progress import report
from demarcate.geometry.clumps import find_clumps, lowest_joined
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.moments import moments
from demarcate.splitting.regions import completed
from demarcate.tracking.detections import FrameStore, Motion, Pieces, detect, numbered
from demarcate.tracking.following import fit_overlapping, squared_radii

_SAME_PLACE = 0.6
"""The intersection over union by which a corrected patch is recognised in the next frame."""
_SAME_SHAPE = 1.3
"""A patch whose radii have changed by more than this factor is no longer what the user saw."""


Corrections = Mapping[int, tuple[np.ndarray, np.ndarray]]
"""By frame: a region, and the true labels within it."""


class PinnedRegion(NamedTuple):
    """Within `region`, `labels` is the truth, zeros included. Both have a frame's shape."""

    region: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class _Carried:
    """Corrected cells that touch each other, or a deleted object, on the way through the movie."""

    t: int
    direction: int
    pixels: np.ndarray
    """(n, d) indices."""
    cells: Ellipses
    radii: np.ndarray
    """Of the whole patch in the frame that the user corrected."""
    parts: int
    """Its connected parts in that frame."""


def _components(image: np.ndarray) -> tuple[np.ndarray, int]:
    clumps = find_clumps(image)
    return clumps.labels(), len(clumps)


def _checked(
    t: int, pair: tuple[np.ndarray, np.ndarray], frames: int, shape: tuple[int, ...]
) -> PinnedRegion:
    if not (isinstance(t, int | np.integer) and 0 <= t < frames):
        raise InputError(f"corrections has frame {t!r}, but the frames are 0 to {frames - 1}.")
    region, labels = np.asarray(pair[0], bool), np.asarray(pair[1])
    if region.shape != shape or labels.shape != shape:
        raise InputError(
            f"The correction of frame {t} has shapes {region.shape} and {labels.shape}, "
            f"but a frame has shape {shape}."
        )
    return PinnedRegion(region, numbered(np.where(region & (labels > 0), labels, 0))[0])


class Corrector:
    """Changes the stored labels, and the list of their pieces, in place."""

    def __init__(
        self, store: FrameStore, frames: list[Pieces], spacing: Sequence[float], motion: Motion
    ) -> None:
        self.store, self.frames, self.spacing, self.motion = store, frames, spacing, motion

    def apply(self, corrections: Corrections) -> None:
        """Impose the corrections, then carry them outwards together, so that the nearest wins."""
        patches: list[_Carried] = []
        for t in corrections:
            correction = _checked(t, corrections[t], len(self.frames), self.store.shape)
            patches += self._patches(t, correction)
            self._pin(t, correction)
        for done in range(len(self.frames) if patches else 0):
            report("Carrying corrections", done, len(self.frames))
            patches = [moved for moved in map(self._carry, patches) if moved is not None]

    def _pin(self, t: int, correction: PinnedRegion) -> None:
        """Make each of the user's labels a piece, and renumber what is left of the others."""
        pieces = self.frames[t]
        old = np.where(correction.region, 0, self.store[t])
        kept = np.append(False, pieces.pinned)[old]
        pinned, held = numbered(np.where(kept, old, 0))
        pinned = np.where(correction.labels > 0, correction.labels + held, pinned)
        held = int(pinned.max())
        old[kept] = 0
        free, count = _components(old)
        clumps, clump_count = _components(np.append(0, pieces.clump)[old])
        clump, confidence = np.zeros(count + 1, int), np.ones(count + held + 1)
        clump[free], confidence[free] = clumps, np.append(1, pieces.confidence)[old]
        self.store[t] = labels = np.where(pinned > 0, pinned + count, free)
        self.frames[t] = Pieces(
            detect(labels, count + held, self.spacing),
            np.append(clump[1:], clump_count + 1 + np.arange(held)),
            confidence[1:],
            np.arange(count + held) >= count,
        )

    def _patches(self, t: int, correction: PinnedRegion) -> Iterator[_Carried]:
        region, labels = correction
        erased = region & (labels == 0) & (self.store[t] > 0)
        cells = moments(labels, int(labels.max()), self.spacing).ellipses
        for groups in (_touching_groups(labels), _components(erased)[0]):
            where = ndimage.value_indices(groups, ignore_value=0)
            for indices, direction in product(where.values(), (-1, 1)):
                pixels, rows = np.column_stack(indices), np.setdiff1d(labels[indices], [0]) - 1
                patch_cells = Ellipses(cells.centres[rows], cells.shapes[rows])
                yield _Carried(
                    t, direction, pixels, patch_cells, self._radii(pixels), _parts(pixels)
                )

    def _radii(self, pixels: np.ndarray) -> np.ndarray:
        spread = np.cov(pixels.T, bias=True) + np.eye(pixels.shape[1]) / 12
        return np.sqrt(np.linalg.eigvalsh(spread * np.outer(self.spacing, self.spacing)))

    def _carry(self, patch: _Carried) -> _Carried | None:
        """Repeat the correction in the next frame, if the patch is there and looks the same."""
        t = patch.t + patch.direction
        while 0 <= t < len(self.frames) and not len(self.frames[t]):
            t += patch.direction
        if not 0 <= t < len(self.frames):
            return None
        labels, pieces = self.store[t], self.frames[t]
        chosen = self._recognise(patch, t, labels)
        if not chosen.any() or pieces.pinned[chosen].any():
            return None
        region = np.append(False, chosen)[labels]
        pixels = np.argwhere(region)
        changed = np.abs(np.log(self._radii(pixels) / patch.radii)).max() > np.log(_SAME_SHAPE)
        count = len(patch.cells.centres)
        if changed or _parts(pixels) > (1 if count > 1 else patch.parts) or len(pixels) < count:
            return None
        shift = (pixels.mean(axis=0) - patch.pixels.mean(axis=0)) * self.spacing
        cells = Ellipses(patch.cells.centres + shift, patch.cells.shapes)
        drawn = (region * min(count, 1)).astype(np.int32)
        if count > 1:
            points = pixels * self.spacing
            cells = fit_overlapping(points, np.ones(len(points), bool), cells)
            drawn[region] = squared_radii(points, cells).argmin(axis=0) + 1
            drawn = completed(drawn, region, count)
        self._pin(t, PinnedRegion(region, drawn))
        return replace(patch, t=t, pixels=pixels, cells=cells)

    def _recognise(self, patch: _Carried, t: int, labels: np.ndarray) -> np.ndarray:
        """Which pieces of frame `t` make up the patch; none if it cannot be found."""
        found = self.frames[t].found
        sizes = found.sizes / np.prod(self.spacing)
        shift = (self.motion.offsets[t] - self.motion.offsets[patch.t]) / self.spacing
        for share in (0.2, 0.5, 0.5):
            moved = patch.pixels + np.rint(shift).astype(int)
            moved = moved[((moved >= 0) & (moved < labels.shape)).all(axis=1)]
            shared = np.bincount(labels[tuple(moved.T)], minlength=len(found) + 1)[1:]
            chosen = shared > share * sizes
            if not chosen.any():
                return chosen
            centre = np.average(found.centres[chosen], axis=0, weights=shared[chosen])
            shift = centre / self.spacing - patch.pixels.mean(axis=0)
        common = shared[chosen].sum()
        return chosen & (common > _SAME_PLACE * (len(moved) + sizes[chosen].sum() - common))


def _parts(pixels: np.ndarray) -> int:
    mask = np.zeros(np.ptp(pixels, axis=0) + 1, bool)
    mask[tuple((pixels - pixels.min(axis=0)).T)] = True
    return len(find_clumps(mask))


def _touching_groups(labels: np.ndarray) -> np.ndarray:
    """An image in which labels that touch, directly or through others, share one number."""
    inside = labels > 0
    parts, count = _components(inside)
    joins = np.column_stack([parts[inside], labels[inside] + count]).astype(np.int64)
    group = lowest_joined(joins, count + int(labels.max()) + 1)
    return group[parts]
