"""Let neighbouring pixels agree: mean-field rounds of a Potts model."""

import numpy as np
from pydantic import Field

from demarcate.tissue.options import MAX_SMOOTHING
from demarcate.tissue.planes import Blur, reach, softmax
from demarcate.tissue.record import StoredPart

_ROUNDS = 4
_WORST = 4.0
"""How far one pixel may count against a class in the first blur. Without this limit, the edge
between two classes would go to any third one whose colour lies between theirs."""
_BOLDNESS = 5.0
"""A mean over many pixels is surer than one pixel."""


class Potts(StoredPart):
    """Start from blurred evidence, then weigh each pixel's own against its neighbours' classes.

    Unlike a blur, this keeps a thin structure or a corner where the evidence for it is strong.
    """

    start: float = Field(ge=0, le=4 * MAX_SMOOTHING)
    """The width in pixels of the first blur."""
    neighbourhood: float = Field(ge=0, le=4 * MAX_SMOOTHING)
    agreement: float

    @property
    def halo(self) -> int:
        return reach(self.start) + _ROUNDS * reach(self.neighbourhood)

    def __call__(self, evidence: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """The logarithms of the class scores, but for a constant in each pixel."""
        if not self.halo:
            return evidence
        neighbours = Blur(self.neighbourhood, usable)
        belief = evidence - evidence.max(axis=0)
        np.maximum(belief, np.float32(-_WORST), out=belief)
        belief = Blur(self.start, usable)(belief)
        belief *= np.float32(_BOLDNESS)
        for _ in range(_ROUNDS):
            belief = neighbours(softmax(belief))
            belief *= np.float32(self.agreement)
            belief += evidence
        return belief
