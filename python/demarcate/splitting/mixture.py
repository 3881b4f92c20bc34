"""A Gaussian mixture fitted to weighted points: pixel replication without the copies."""

import math
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.parallel import subkernel, vector_kernel, vector_subkernel
from demarcate.geometry.ellipses import Ellipses
from demarcate.splitting.samples import Samples

ITERATIONS = 100
TOLERANCE = 1e-6
"""The paper's settings. The tolerance applies to the mean log-likelihood of a point."""

REACH = 5.0
"""A Gaussian is taken as zero beyond this many standard deviations along an axis."""
_FAINTEST = np.float32(1e-30)


class Mixture(NamedTuple):
    """K Gaussians in the three axes of `Samples`."""

    means: np.ndarray
    covariances: np.ndarray
    shares: np.ndarray
    likelihood: float = -math.inf
    """The mean log-likelihood of a point."""

    @classmethod
    def around(cls, centres: np.ndarray, deviation: float) -> "Mixture":
        """Equal, round Gaussians from which a fit can start."""
        count = len(centres)
        covariances = np.zeros((count, 3, 3)) + np.eye(3) * deviation**2
        return cls(centres, covariances, np.full(count, 1 / count))

    def ellipses(self, ndim: int) -> Ellipses:
        """The objects' ellipses, still in three axes, if the weights were a distance map."""
        ellipses = Ellipses.of_triangular(self.means[:, -ndim:], self.covariances)
        return ellipses._replace(centres=self.means)


def fit(
    samples: Samples, start: Mixture, iterations: int = ITERATIONS, tolerance: float = TOLERANCE
) -> Mixture:
    """Run expectation maximisation from `start`."""
    means, covariances, shares = (np.array(part, float, order="C") for part in start[:3])
    fitted = Mixture(means, covariances, shares)
    return fitted._replace(likelihood=_iterate(samples, fitted, iterations, tolerance))


@subkernel
def inverse(m: np.ndarray, k: Any) -> tuple[float, float, float, float, float, float, float]:
    """The zz, yy, xx, zy, zx and yx entries of symmetric `m[k]`'s inverse, and its determinant."""
    a, b, c, d, e, f = m[k, 0, 0], m[k, 1, 1], m[k, 2, 2], m[k, 0, 1], m[k, 0, 2], m[k, 1, 2]
    zz, zy, zx = b * c - f * f, e * f - c * d, d * f - b * e
    det = a * zz + d * zy + e * zx
    yy, xx, yx = a * c - e * e, a * b - d * d, d * e - a * f
    return zz / det, yy / det, xx / det, zy / det, zx / det, yx / det, det


@vector_subkernel
def _exp2(x: np.float32) -> np.float32:
    """2 ** x in a form that vectorises, which a call to the C library does not."""
    f = np.float32
    x = max(x, f(-120))
    whole = np.floor(x + f(0.5))
    t = (x - whole) * f(math.log(2))
    tail = f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * f(1 / 720)))
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return power * (f(1) + t * (f(1) + t * (f(0.5) + t * tail)))


@vector_subkernel
def _log(x: np.float32) -> np.float32:
    """The natural logarithm, likewise."""
    f = np.float32
    bits = np.float32(x).view(np.int32)
    exponent = np.int32((bits - 0x3F3504F3) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (mantissa - f(1)) / (mantissa + f(1))
    s = t * t
    return f(exponent) * f(math.log(2)) + t * (f(2) + s * (f(2 / 3) + s * (f(0.4) + s * f(2 / 7))))


@subkernel
def _tile_span(mean: float, variance: float, edge: float, tiles: int) -> tuple[int, int]:
    reach = REACH * math.sqrt(variance)
    first, last = int((mean - reach) / edge), int((mean + reach) / edge)
    return min(max(first, 0), tiles - 1), min(max(last, 0), tiles - 1) + 1


@subkernel
def _runs(tiles: np.ndarray, edge: float, mixture: Mixture, runs: np.ndarray) -> tuple[int, int]:
    """Fill `runs` with each Gaussian's ranges of points in reach. Count the runs and points."""
    means, covariances, n, size = mixture.means, mixture.covariances, 0, 0
    for k in range(len(means)):
        z0, z1 = _tile_span(means[k, 0], covariances[k, 0, 0], edge, tiles.shape[0])
        y0, y1 = _tile_span(means[k, 1], covariances[k, 1, 1], edge, tiles.shape[1])
        x0, x1 = _tile_span(means[k, 2], covariances[k, 2, 2], edge, tiles.shape[2] - 1)
        for z in range(z0, z1):
            for y in range(y0, y1):
                if n < len(runs):
                    runs[n, 0], runs[n, 1], runs[n, 2] = k, tiles[z, y, x0], tiles[z, y, x1]
                n += 1
                size += tiles[z, y, x1] - tiles[z, y, x0]
    return n, size


@vector_subkernel
def _densities(
    points: np.ndarray, runs: np.ndarray, mixture: Mixture, out: np.ndarray, totals: np.ndarray
) -> None:
    """Put each run's weighted densities in `out`, one after another, and add them to `totals`."""
    means, covariances, shares, _ = mixture
    f, at = np.float32, 0
    scale = -0.5 / math.log(2)
    for r in range(len(runs)):
        k, first, n = runs[r, 0], np.uint64(runs[r, 1]), runs[r, 2] - runs[r, 1]
        a, b, c, d, e, g, det = inverse(covariances, k)
        zz, yy, xx = f(scale * a), f(scale * b), f(scale * c)
        zy, zx, yx = f(2 * scale * d), f(2 * scale * e), f(2 * scale * g)
        peak = f(math.log2(shares[k] / math.sqrt(det * (2 * math.pi) ** 3)))
        cz, cy, cx = f(means[k, 0]), f(means[k, 1]), f(means[k, 2])
        for j in range(n):
            i = first + np.uint64(j)  # unsigned, or the test for a negative index stays in the loop
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            p = _exp2(peak + z * (zz * z + zy * y + zx * x) + y * (yy * y + yx * x) + xx * x * x)
            p = p if p > _FAINTEST else f(0)  # denormal numbers are slow
            out[np.uint64(at + j)] = p
            totals[i] += p
        at += n


@vector_kernel
def _moments(
    points: np.ndarray,
    runs: np.ndarray,
    means: np.ndarray,
    densities: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    """For each Gaussian, the weighted sums of 1, z, y, x, zz, zy, zx, yy, yx, xx about its mean."""
    f, at = np.float32, 0
    sums = np.zeros((len(means), 10))
    for r in range(len(runs)):
        k, first, n = runs[r, 0], np.uint64(runs[r, 1]), runs[r, 2] - runs[r, 1]
        cz, cy, cx = f(means[k, 0]), f(means[k, 1]), f(means[k, 2])
        s = sz = sy = sx = zz = zy = zx = yy = yx = xx = f(0)
        for j in range(n):
            i = first + np.uint64(j)
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            w = densities[np.uint64(at + j)] * factors[i]
            wz, wy, wx = w * z, w * y, w * x
            s, sz, sy, sx = s + w, sz + wz, sy + wy, sx + wx
            zz, zy, zx = zz + wz * z, zy + wz * y, zx + wz * x
            yy, yx, xx = yy + wy * y, yx + wy * x, xx + wx * x
        for column, value in enumerate((s, sz, sy, sx, zz, zy, zx, yy, yx, xx)):
            sums[k, column] += value
        at += n
    return sums


@subkernel
def _maximise(sums: np.ndarray, blur: np.ndarray, mixture: Mixture) -> None:
    means, covariances, shares, _ = mixture
    total = 1e-30
    for k in range(len(means)):
        total += sums[k, 0]
    for k in range(len(means)):
        mass = sums[k, 0]
        shares[k] = max(mass / total, 1e-12)
        if mass < 1e-6:
            continue
        column = 4
        for a in range(3):
            shift = sums[k, 1 + a] / mass
            means[k, a] += shift
            for b in range(a, 3):
                value = (sums[k, column] - shift * sums[k, 1 + b]) / mass
                covariances[k, a, b] = covariances[k, b, a] = value
                column += 1
            # The relative term keeps a long, thin Gaussian invertible in single precision.
            covariances[k, a, a] = max(covariances[k, a, a], 0.0) * (1 + 1e-5) + blur[a]


@vector_kernel
def _iterate(samples: Samples, mixture: Mixture, iterations: int, tolerance: float) -> float:
    """Update the mixture in place, and return the mean log-likelihood before the last update."""
    points, mass, blur, tiles, tile_edge = samples
    runs = np.empty((0, 3), np.int64)
    densities, totals = np.empty(0, np.float32), np.empty(len(mass), np.float32)
    likelihood = -1e30
    for _ in range(iterations):
        n, size = _runs(tiles, tile_edge, mixture, runs)
        if n > len(runs) or size > len(densities):
            runs, densities = np.empty((2 * n, 3), np.int64), np.empty(2 * size, np.float32)
            _runs(tiles, tile_edge, mixture, runs)
        for i in range(len(mass)):
            totals[i] = _FAINTEST
        _densities(points, runs[:n], mixture, densities, totals)
        logs, weight = 0.0, 0.0
        for i in range(len(mass)):
            logs += mass[i] * _log(totals[i])
            weight += mass[i]
            totals[i] = mass[i] / totals[i]
        sums = _moments(points, runs[:n], mixture.means, densities, totals)
        _maximise(sums, blur, mixture)
        previous, likelihood = likelihood, logs / weight
        if abs(likelihood - previous) < tolerance:
            break
    return likelihood
