"""Checks of the comparison itself: every rival works, and the figures are drawn."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest

import demarcate
from benchmarks.winter.__main__ import main
from benchmarks.winter.rivals import METHODS


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("spacing", [(1.0, 1.0), (2.0, 1.0, 1.0)])
def test_every_method_splits_an_easy_pair(name: str, spacing: tuple[float, ...]) -> None:
    shape = (15, 30, 52)[-len(spacing) :]
    grid = np.moveaxis(np.indices(shape), 0, -1) * spacing
    centres = np.array([(14, 15, 15), (14, 15, 36)])[:, -len(spacing) :]
    members = np.array([np.linalg.norm(grid - centre, axis=-1) < 12 for centre in centres])
    labels = METHODS[name](members.any(axis=0), 2, spacing)
    assert np.array_equal(labels > 0, members.any(axis=0))
    assert demarcate.balanced_error(members, labels) < 0.01


def test_the_quick_comparison_draws_its_figures(tmp_path: Path) -> None:
    main(["--quick", "--out", str(tmp_path)])
    for name in ("by-method", "by-k", "by-eccentricity", "examples"):
        assert iio.imread(tmp_path / f"{name}.png").std() > 10
    table = pd.read_csv(tmp_path / "by-method.csv").set_index(["ndim", "method"])
    assert len(table) == 2 * len(METHODS)
    flat = table.loc[2]
    assert flat.error["Default"] < flat.error["PR"] < flat.error["Seeded watershed"] / 2
    assert flat.p["Seeded watershed"] < 0.001
