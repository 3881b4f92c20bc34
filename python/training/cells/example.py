"""An example for the general models, which see many kinds of picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from demarcate.models.network import BLOCK
from demarcate.teaching import example


@dataclass(frozen=True, eq=False)
class Example(example.Example):
    asked: bool = False
    """The picture does not tell whether nuclei or cells are wanted, so the prompt has to."""
    typical: float | None = None
    """The objects' typical width, where a few giants would pull it up."""

    @classmethod
    def flat(
        cls, image: np.ndarray, labels: np.ndarray, nuclei: bool | None = None, asked: bool = False
    ) -> "Example":
        """From one plane, with any channels first."""
        image = np.ascontiguousarray(image.reshape(1, -1, *labels.shape), np.float32)
        return cls(image, labels[None].astype(np.int32), nuclei, asked=asked)

    @cached_property
    def diameter(self) -> float | None:
        return self.typical or example.typical_diameter(self.labels)

    def blocks(self, rng: Generator, count: int) -> np.ndarray:
        """Random blocks of the whole image, side by side, with axes channel, y, x."""
        z, y, x = rng.integers(0, self.labels.shape, (count, 3)).T[:, None, :, None]
        steps = np.arange(BLOCK)
        rows = (y + steps[:, None, None]) % self.labels.shape[1]
        blocks = self.image[z, :, rows, (x + steps) % self.labels.shape[2]]
        return np.moveaxis(blocks, -1, 0).reshape(-1, BLOCK, count * BLOCK)
