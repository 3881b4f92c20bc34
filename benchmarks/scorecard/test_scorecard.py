"""The pooled figures of docs/figures.md hold, within margins that a retraining stays within.

No single set or case is a gate: between models that are equally good, a small set moves by 0.03,
and any one case may tip.
"""

import pytest

from benchmarks.scorecard.page import documented
from benchmarks.scorecard.tables import TABLES
from tests.conftest import shared, unavailable  # noqa: F401

MARGINS = {
    "unseen": {"Default": -0.02, "Fast": -0.02},
    "cases": {"Share right": -0.06},
    "thresholded": {"By shape": 0.04, "With the image": 0.04},
}
"""How far each may move towards the worse."""


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("name", MARGINS)
def test_the_documented_figures_hold(name: str) -> None:
    table = TABLES[name]()
    for column, margin in MARGINS[name].items():
        assert (table[column].iloc[-1] - documented(name, column)) / margin < 1, table.to_string()
