"""What an image's pixels say: how much is covered, and whether it is fit to be measured."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from demarcate.experiment.summary import Summary
from demarcate.objects.store import Objects
from demarcate.views.outcome import Outcome

BLURRED, SATURATED, EMPTY, DEBRIS = "out of focus", "saturated", "empty", "mostly debris"
_SIDE, _GAP_SIDE, _TILE, _MOST_CHANNELS = 1024, 384, 16, 6
_NOISE_GAINS = (0.0358, 0.00895)
"""The shares of white noise's variance in the fine band and in the coarse one."""
_TEXTURE, _HALO = 0.012, 8
"""Unstained cells have this contrast in the fine band, and so many pixels beyond their edge."""


def inspected(summary: Summary, outcome: Outcome) -> Summary:
    """With its `checks`, its confluence and its open area. A stack is seen as its maximum."""
    objects, image = outcome.result, outcome.backdrop
    if not isinstance(objects, Objects) or objects.workers:
        return summary
    step, looks, covers = -(-max(image.pixels.shape[-2:]) // _SIDE), [], []
    whole = np.prod([*image.pixels.shape[-2:], *image.calibration.spacing(2)])
    channel = 0 if image.rgb else int(objects.facts.get("channel", 0))
    for t in range(image.frames):
        cover = outcome.labels.frame(t).any(axis=(0, 1))[::step, ::step]
        look = {"size": cover.sum() * step**2 / summary.count if cover.any() else np.nan}
        if objects.specimen.has_intensities and min(cover.shape) >= 2 * _TILE:
            planes = np.nan_to_num(image.frame(t).max(axis=0).astype(np.float32), False, 0, 0, 0)
            is_coloured = image.rgb and (planes[0] - planes[1]).std() > planes[1].std() / 4
            planes = planes.mean(axis=0, keepdims=True) if image.rgb else planes
            checks, textured = _look(planes, cover, step, channel)
            look |= checks | {"unstained": textured is not None and not is_coloured}
            cover = cover if textured is None or is_coloured else cover | textured
        diameter = np.sqrt(summary.medians.get("pixels", 0)) / step
        gap = max(cover.shape) / 50 if look.get("unstained") else 1.5 * diameter
        thin = -(-max(cover.shape) // _GAP_SIDE)
        open_area = _opened(~cover[::thin, ::thin], gap / thin).mean() * whole
        numbers = {"confluence": 100 * cover.mean(), "open_area": open_area}
        looks.append(look | {"shape": image.channels * cover.size})
        covers.append(numbers if image.slices == 1 else {})
    changes = {
        "checks": _over_frames(looks, np.median),
        "facts": summary.facts | _over_frames(covers, np.mean),
        "frames": [frame | more for frame, more in zip(summary.frames, covers, strict=False)],
    }
    return summary.model_copy(update=changes)


def _over_frames(frames: list[dict[str, Any]], average: Callable[..., Any]) -> dict[str, float]:
    """Of each number, in the frames where it is known."""
    names = dict.fromkeys(name for frame in frames for name in frame)
    known = {n: [f[n] for f in frames if not np.isnan(f.get(n, np.nan))] for n in names}
    return {name: float(average(np.array(each, float))) for name, each in known.items() if each}


def _look(
    planes: np.ndarray, inside: np.ndarray, step: int, channel: int
) -> tuple[dict[str, float], np.ndarray | None]:
    """The checks of each channel, and the pixels that cells cover if they are unstained.

    `channel`, from 1, is that of the objects. If it is 0, the one that they explain best is.
    """
    look, seen, near = {}, [], ndimage.maximum_filter(inside, 13)
    for c, whole in enumerate(planes, 1):
        if c != channel and c > _MOST_CHANNELS:
            continue
        clipped = (whole == whole.max())[::step, ::step][inside] & (np.ptp(whole) > 0)
        look[f"saturation {c}"] = clipped.sum() / max(len(clipped), 1)
        if channel not in (0, c) and channel <= len(planes):
            continue
        plane = ndimage.uniform_filter(whole, step)[::step, ::step]
        noise = (np.median(np.abs(np.diff(np.diff(plane, 2, 0), 2, 1))) / 0.6745 / 6) ** 2
        one, two, four = (ndimage.gaussian_filter(plane, sigma) for sigma in (1, 2, 4))
        fine, coarse = (one - two) ** 2, (two - four) ** 2
        detail = np.where(coarse > 25 * noise * _NOISE_GAINS[1], np.sqrt(coarse), 0)
        look[f"outside {c}"] = detail[~near].sum() / (
            detail.sum() + np.sqrt(noise) * detail.size / 1000 or 1
        )
        look[f"sharpness {c}"] = _sharpness(fine, coarse, noise)
        seen.append((look[f"outside {c}"], c, two, fine, noise))
    *_, smooth, fine, noise = min(seen)
    low, middle, high = np.percentile(smooth, [0.5, 50, 99.5])
    if middle - low <= (high - middle) / 4:  # a stain is only ever brighter than the ground
        return look, None
    least = max((_TEXTURE * middle) ** 2, 4 * noise * _NOISE_GAINS[0])
    textured = ~_opened(ndimage.gaussian_filter(fine, 3) <= least, _HALO / 4)
    return look, _far_from(~textured, _HALO)


def _sharpness(fine: np.ndarray, coarse: np.ndarray, noise: float) -> float:
    """Fine detail over coarse detail, in the median tile of those that show something."""
    down, across = (side // _TILE for side in fine.shape)
    fine, coarse = (
        band[: down * _TILE, : across * _TILE].reshape(down, _TILE, across, _TILE).mean((1, 3))
        - noise * gain
        for band, gain in zip((fine, coarse), _NOISE_GAINS, strict=True)
    )
    full = coarse > max(20 * noise * _NOISE_GAINS[1], np.percentile(coarse, 98) / 20)
    return float(np.median(fine[full] / coarse[full])) if full.sum() >= 8 else np.nan


def _far_from(mask: np.ndarray, distance: float) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask) > distance if mask.any() else ~mask


def _opened(mask: np.ndarray, radius: float) -> np.ndarray:
    """The part of `mask` that a disc of this radius can reach."""
    return ~_far_from(_far_from(~mask, radius), radius)


def flags_of(summaries: Sequence[Summary | None], times: pd.Series) -> list[list[str]]:
    """Each image's own flags, and those from comparing it with the run's others of its shape."""
    flags = [[*summary.flags] if summary else [] for summary in summaries]
    rows = {n: {"size": None, **s.checks, "count": s.count} for n, s in enumerate(summaries) if s}
    images = pd.DataFrame(rows, dtype=float).T
    for _, table in images.groupby(images.get("shape", images.index * 0), dropna=False):
        for flag, found in _compared(table, times).items() if len(table) >= 3 else ():
            for index in table.index[found]:
                flags[index].append(flag)
    return flags


def _compared(table: pd.DataFrame, times: pd.Series) -> dict[str, pd.Series]:
    usual = _usual_count(table["count"], times)
    found = {EMPTY: (table["count"] <= usual / 20) & (usual >= 5)}
    found[DEBRIS] = _stands_out(-np.log(table["size"]), np.log(4))
    if len(outside := table.filter(like="outside").median().dropna()):
        own = outside.idxmin()  # the channel of the objects
        sharpness = table.get(own.replace("outside", "sharpness"), table[own] * np.nan)
        found[BLURRED] = _stands_out(-np.log(sharpness.clip(lower=0.01)), np.log(1.4))
        found[DEBRIS] |= _stands_out(table[own], 0.3) & ~found[BLURRED]
        found[SATURATED] = table.filter(like="saturation").apply(_stands_out, least=0.1).any(axis=1)
    return found


def _usual_count(counts: pd.Series, times: pd.Series) -> pd.Series:
    """That of a healthy field at the same time, also where half the plate is dead."""
    return counts.groupby(times, dropna=False).transform("quantile", 0.75)


def _stands_out(values: pd.Series, least: float) -> pd.Series:
    """Above the median by `least`, and by four robust standard deviations."""
    excess = values - (values.median() if values.count() >= 3 else np.nan)
    return excess > max(least, 4 * 1.4826 * excess.abs().fillna(0).median())


def is_trusted(
    flags: Sequence[Sequence[str]], counts: pd.Series, conditions: pd.Series, times: pd.Series
) -> pd.Series:
    """A field with no cells is a result, unless most others of its condition are full of them."""
    spoilt = pd.Series([BLURRED in each or SATURATED in each for each in flags])
    bare = pd.Series([EMPTY in each or DEBRIS in each for each in flags])
    full = (~bare & (counts >= _usual_count(counts, times) / 2)).astype(float).where(counts.notna())
    peers = full.groupby([conditions, times.fillna(0)])
    return ~(spoilt | (bare & (2 * peers.transform("sum") > peers.transform("count") - 1)))
