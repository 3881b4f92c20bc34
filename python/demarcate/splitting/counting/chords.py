"""Straight lines from the notches of a plane outline: where two objects might meet.

Objects that lie side by side share one basin of the distance map, so only their notches tell.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.splitting.counting.outline import NORMAL_X, NORMAL_Y, NOTCH, Contour, X, Y
from demarcate.splitting.counting.patches import Patches

_FAINTEST = 0.15
"""The concavity of the shallowest notch that can end a chord."""
_PLAIN = 0.45
"""A notch this concave gets a line even with no notch opposite."""
_FACING = 0.25
"""The least cosine between a chord and the direction in which its notch points."""
_PAIR = 0.55
"""The least concavity of a chord's two notches together."""
_REACH, _REACH_IN_SHEET = 2.5, 1.0
"""The longest chord, in units of the clump's thickness. In a sheet, long ones cross cells."""
_MOST_PARTNERS = 12
_WINDOW = np.indices((5, 5)).reshape(2, -1) - 2


class _Notches(NamedTuple):
    pixels: np.ndarray
    points: np.ndarray
    """Their rows of the outline."""
    depth: np.ndarray
    owners: np.ndarray
    """Their patches."""
    reaches: np.ndarray
    """The longest chord in each patch."""


def draw_chords(patches: Patches, outline: Contour, sheets: np.ndarray) -> np.ndarray:
    """Per pixel: 0, or for a pixel on a chord the flat step to the side on which it lies."""
    walls = np.zeros(patches.inside.size, np.int32)
    if patches.ndim == 2:
        # A small object's own roundness hides its notches.
        allowance = (2.2 / np.maximum(patches.thickness, 4) - 0.16).astype(np.float32)
        depth = outline.points[:, NOTCH] + np.repeat(allowance, np.diff(outline.first))
        rows = _deepest(patches, outline, depth)
        pixels = outline.pixels[rows]
        reaches = np.where(sheets, _REACH_IN_SHEET, _REACH) * np.minimum(patches.thickness, 30) + 2
        found = _Notches(pixels, outline.points[rows], depth[rows], patches.owners(pixels), reaches)
        room = _MOST_PARTNERS * len(pixels)
        pairs, merits = np.empty((room, 2), np.int64), np.empty(room)
        count = _pairs(found, patches, pairs, merits)
        _draw(pairs[np.argsort(-merits[:count], kind="stable")], found, patches, walls)
    return walls


def _deepest(patches: Patches, outline: Contour, depth: np.ndarray) -> np.ndarray:
    """The outline's points that are the first of the most concave within two pixels."""
    rows = np.flatnonzero(depth > _FAINTEST)
    pixels = outline.pixels[rows]
    around = pixels[:, None] + (patches.strides[:, 1:] @ _WINDOW)[patches.owners(pixels)]
    depths = np.append(np.float32(0), depth).take(outline.rows.take(around))
    return rows[depths.argmax(axis=1) == _WINDOW.shape[1] // 2]


@subkernel
def _facing(point: np.ndarray, dy: float, dx: float) -> float:
    """The cosine between a notch and a unit vector; a pinhole faces every way."""
    length = math.sqrt(point[NORMAL_Y] ** 2 + point[NORMAL_X] ** 2)
    cosine = (point[NORMAL_Y] * dy + point[NORMAL_X] * dx) / max(length, 1e-6)
    trust = min(max((length - 0.1) / 0.15, 0.0), 1.0)
    return trust * cosine + (1 - trust) * 0.8


@subkernel
def _offset(p: int, q: int, guess: float, width: int) -> tuple[int, int]:
    """Rows and columns from pixel `p` to `q`, given the columns to within a pixel."""
    rows = round((q - p - guess) / width)
    return rows, q - p - rows * width


@kernel
def _pairs(notches: _Notches, patches: Patches, pairs: np.ndarray, merits: np.ndarray) -> int:
    """List the notches that face each other across the inside, with their merit, and count them."""
    pixels, points, depth, owners, reaches = notches
    shapes, spacing, inside = patches.shapes, patches.spacing, patches.inside
    count = 0
    for i in range(len(pixels)):
        t, last = owners[i], count + _MOST_PARTNERS
        reach, width = reaches[t], shapes[t, 2]
        for j in range(i + 1, len(pixels)):
            dy = (points[j, Y] - points[i, Y]) * spacing[t, 1]
            dx = (points[j, X] - points[i, X]) * spacing[t, 2]
            if owners[j] != t or dy > reach + 1 or count == last:
                break
            if abs(dx) > reach or depth[i] + depth[j] < _PAIR:
                continue
            length = max(math.sqrt(dy * dy + dx * dx), 1e-6)
            near = _facing(points[i], dy / length, dx / length)
            far = _facing(points[j], -dy / length, -dx / length)
            if length > reach or min(near, far) < _FACING:
                continue
            rows, columns = _offset(pixels[i], pixels[j], dx / spacing[t, 2], width)
            samples, deepest = max(abs(rows), abs(columns)), 0.0
            for k in range(1, samples):
                p = pixels[i] + round(rows * k / samples) * width + round(columns * k / samples)
                if not inside[p] and 2 < k < samples - 2:
                    deepest = 0.0
                    break
                deepest = max(deepest, patches.distance[p])
            if deepest >= 0.24 * length:
                pairs[count, 0], pairs[count, 1] = i, j
                merits[count] = math.sqrt(depth[i] * depth[j]) * near * far / (length + 3)
                count += 1
    return count


@kernel
def _draw(pairs: np.ndarray, notches: _Notches, patches: Patches, walls: np.ndarray) -> None:
    """Draw the best chords of each notch, then a line straight on from plain notches with none."""
    pixels, points, depth, owners, reaches = notches
    shapes, spacing, inside = patches.shapes, patches.spacing, patches.inside
    used = np.zeros(len(pixels), np.int64)
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        needed = min(used[i], used[j]) == 0 or min(depth[i], depth[j]) > _PLAIN
        if needed and max(used[i], used[j]) < 2:
            width = shapes[owners[i], 2]
            rows, columns = _offset(
                pixels[i], pixels[j], np.float64(points[j, X] - points[i, X]), width
            )
            _draw_line(pixels[i], rows, columns, width, walls)
            used[i] += 1
            used[j] += 1
    for i in range(len(pixels)):
        t, length = owners[i], math.hypot(points[i, NORMAL_Y], points[i, NORMAL_X])
        if used[i] or depth[i] < _PLAIN or length < 0.2:
            continue
        dy = points[i, NORMAL_Y] / length / spacing[t, 1]
        dx = points[i, NORMAL_X] / length / spacing[t, 2]
        for k in range(1, int(reaches[t])):
            rows, columns = round(k * dy), round(k * dx)
            p = pixels[i] + rows * shapes[t, 2] + columns
            if not inside[p] or (walls[p] and k > 2):
                _draw_line(pixels[i], rows, columns, shapes[t, 2], walls)
                break


@subkernel
def _draw_line(start: int, rows: int, columns: int, width: int, walls: np.ndarray) -> None:
    """A 4-connected line, which no diagonal step can cross."""
    down, right = 1 if rows > 0 else -1, 1 if columns > 0 else -1
    y = x = 0
    for _ in range(abs(rows) + abs(columns) + 1):
        side = 1 if y * columns - x * rows >= 0 else -1
        across = side * right * width if abs(columns) >= abs(rows) else -side * down
        walls[start + y * width + x] = across
        if (2 * abs(x) + 1) * abs(rows) < (2 * abs(y) + 1) * abs(columns):
            x += right
        else:
            y += down
