"""How many objects each clump holds, and where they meet. `docs/counting.md` has the method."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.perceptron import load_network


class Features(NamedTuple):
    """A float32 row for each thing that a network scores. It knows the columns by their names."""

    names: tuple[str, ...]
    rows: np.ndarray

    @classmethod
    def of(cls, columns: Mapping[str, Any], count: int) -> "Features":
        """Each column is `count` values, or one for all."""
        values = np.empty((len(columns), count), np.float32)
        for place, column in enumerate(columns.values()):
            values[place] = column
        return cls(tuple(columns), values.T)

    def column(self, name: str) -> np.ndarray:
        return self.rows[:, self.names.index(name)]

    def scores(self, network: str, which: slice = slice(None)) -> np.ndarray:
        path = Path(__file__).with_name("models") / f"{network}.json"
        return load_network(path, self.names)(np.ascontiguousarray(self.rows[which]))
