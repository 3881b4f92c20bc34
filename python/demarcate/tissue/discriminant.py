"""Linear discriminant analysis with heavy tails: each class is a Student's t distribution.

A regression's scores level off at 1. These grow with the separation of the classes, so a pixel
whose colour leaves no doubt keeps its class whatever its surroundings say.
"""

from typing import Self

import numpy as np
from pydantic import Field

from demarcate.core.parallel import kernel
from demarcate.tissue.planes import floats, mix
from demarcate.tissue.record import Matrix, StoredPart

_DEGREES = 3.0
_LEAST_VARIANCE = 0.003
"""In any direction, as a share of that of all the scribbled pixels."""


class Discriminant(StoredPart):
    """The classes share one covariance, which `whitening` takes out."""

    whitening: Matrix
    centres: Matrix
    """(classes, features), whitened."""
    gain: float = Field(ge=0)

    @classmethod
    def fit(cls, colours: np.ndarray, members: np.ndarray, weight: float) -> Self:
        """From (features, pixels). The scores are `weight` times the log-likelihood."""
        sizes, d = np.bincount(members), len(colours)
        means = np.array([np.bincount(members, row) / sizes for row in colours])
        residuals = colours - means[:, members]
        covariance = residuals / (sizes[members] * len(sizes)) @ residuals.T
        covariance += (_LEAST_VARIANCE * colours.var(axis=1).mean() + 1e-12) * np.eye(d)
        whitening = np.linalg.inv(np.linalg.cholesky(_DEGREES * covariance))
        gain = weight * (_DEGREES + d) / 2
        return cls(whitening=whitening, centres=(whitening @ means).T, gain=gain)

    def suits(self, features: int, classes: int) -> bool:
        return (*self.whitening.shape, *self.centres.shape) == (
            features,
            features,
            classes,
            features,
        )

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        rows = mix(self.whitening, colours).reshape(len(colours), -1)
        scores = _scores(rows, floats(self.centres), np.float32(self.gain))
        return scores.reshape(-1, *colours.shape[1:])


@kernel
def _scores(rows: np.ndarray, centres: np.ndarray, gain: np.float32) -> np.ndarray:
    out = np.ones((len(centres), rows.shape[1]), np.float32)
    for k in range(len(centres)):
        total = out[k]
        for f in range(len(rows)):
            centre, row = centres[k, f], rows[f]
            for i in range(total.size):
                total[i] += (row[i] - centre) * (row[i] - centre)
        for i in range(total.size):
            total[i] = -gain * np.log(total[i])
    return out
