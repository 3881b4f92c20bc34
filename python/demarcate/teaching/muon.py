"""The Muon optimiser (Jordan et al. 2024), in float32.

PyTorch's own computes in bfloat16. Where the processor lacks it, that outlasts the whole network.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_DECAY = 0.1
_LIKE_ADAM = 0.2
"""The root mean square of Adam's steps, so that the two can share a rate."""


class Muon:
    """Moves each matrix along its mean gradient, with all singular values made about equal."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        self._matrices = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use up the gradients."""
        for matrix, mean in self._matrices:
            assert matrix.grad is not None
            ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            length = rate * _LIKE_ADAM * max(matrix.shape) ** 0.5
            matrix.mul_(1 - rate * _DECAY).sub_(orthogonal(ahead), alpha=length)
            matrix.grad = None


def orthogonal(matrix: Tensor) -> Tensor:
    """Five steps of Newton and Schulz's iteration, done on the small Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    total = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        total, gram = factor @ total, factor @ gram @ factor
    return total @ matrix
