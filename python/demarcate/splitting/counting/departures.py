"""How a candidate's free outline departs from an ellipse."""

import math

import numpy as np

from demarcate.core.parallel import vector_kernel

MOST_POINTS = 512


@vector_kernel
def to_polar(
    parts: np.ndarray, first: np.ndarray, points: np.ndarray, ellipse: np.ndarray, polar: np.ndarray
) -> int:
    """The outline in the frame where the ellipse is the unit ball. Returns the number of points.

    The rows: radius minus one; then 1, the direction u, v, w from the longest axis to the shortest,
    and their products, in such an order that a plane needs only the first five; last, the area.
    """
    total = count = 0
    for fragment in parts:
        total += first[fragment + 1] - first[fragment]
    stride = total // (MOST_POINTS - len(parts)) + 1
    for fragment in parts:
        for i in range(first[fragment], first[fragment + 1], stride):
            for k in range(4):
                polar[7 + k, np.uint64(count)] = points[k, np.uint64(i)]
            count += 1
    e = ellipse.astype(np.float32)
    for i in range(count):
        z, y, x = polar[7, i] - e[0], polar[8, i] - e[1], polar[9, i] - e[2]
        u, v = e[3] * z + e[4] * y + e[5] * x, e[6] * z + e[7] * y + e[8] * x
        w = e[9] * z + e[10] * y + e[11] * x
        length = np.sqrt(u * u + v * v + w * w) + np.float32(1e-6)
        u, v, w = u / length, v / length, w / length
        polar[0, i], polar[1, i], polar[2, i], polar[3, i] = length - np.float32(1), 1, u, w
        polar[4, i], polar[5, i], polar[6, i] = u * w, u * u - w * w, v
        polar[7, i], polar[8, i], polar[9, i] = u * v, v * w, v * v
    return count


@vector_kernel
def describe_departures(
    polar: np.ndarray, count: int, ndim: int, gram: np.ndarray, row: np.void
) -> None:
    """How the free outline departs from the moment ellipse, and from the ellipse that fits it."""
    if count < 3:
        return
    terms = 6 if ndim == 2 else 10
    for a in range(terms):
        for b in range(a + 1):
            total = np.float32(0)
            for i in range(count):
                total += polar[a, i] * polar[b, i] * polar[10, i]
            gram[a, b] = gram[b, a] = total
    area, inward, outward = gram[1, 1], np.float32(0), np.float32(0)
    pear = bend = box = left = right = np.float32(0)
    mean = np.float32(gram[0, 1] / area)
    for i in range(count):
        inward, outward = min(inward, polar[0, i]), max(outward, polar[0, i])
    for i in range(count):
        excess, u, w = (polar[0, i] - mean) * polar[10, i], polar[2, i], polar[3, i]
        pear += excess * u * (np.float32(4) * u * u - np.float32(3))
        bend += excess * w * (np.float32(4) * u * u - np.float32(1))
        box += excess * (np.float32(8) * u * u * (u * u - np.float32(1)) + np.float32(1))
        waist = excess * (np.float32(1) - u * u) ** 8
        left, right = left + waist * (w < 0), right + waist * (w > 0)
    row["excess"], row["inward"], row["outward"] = mean, inward, outward
    row["pear"], row["bend"], row["box"] = abs(pear) / area, abs(bend) / area, box / area
    row["deeper_waist"], row["shallower_waist"] = min(left, right) / area, max(left, right) / area
    row["along"], row["across"] = abs(gram[1, 2]) / area, abs(gram[1, 3]) / area
    row["ends"] = gram[1, 5] / area
    row["shift_along"] = (gram[0, 2] - mean * gram[1, 2]) / area * np.sign(gram[1, 2])
    row["shift_across"] = (gram[0, 3] - mean * gram[1, 3]) / area * np.sign(gram[1, 3])
    row["stretch"] = (gram[0, 5] - mean * gram[1, 5]) / area

    spread = math.sqrt(gram[0, 0] / area)
    for pivot in range(terms - 1, 0, -1):  # least squares, by eliminating all terms but the radius
        for a in range(pivot):
            factor = gram[a, pivot] / (gram[pivot, pivot] + 1e-3 * area)
            for b in range(pivot):
                gram[a, b] -= factor * gram[pivot, b]
    left_over = math.sqrt(max(gram[0, 0] / area, 0.0))
    row["departure"], row["residual"] = math.log(spread + 0.01), math.log(left_over + 0.01)
    row["residual_share"] = left_over / (spread + 1e-3)
