import numpy as np
import pytest
from scipy import ndimage

from demarcate.splitting.criteria import choose_count

RULES = ("aic", "bic", "gap")


def chain(count, radius, ndim):
    """Balls that touch in a zigzag."""
    centres = np.zeros((count, ndim))
    centres[:, -1], centres[1::2, -2] = 1.4 * np.arange(count), 1.3
    centres = (centres + 1.2) * radius
    grid = np.moveaxis(np.indices((centres.max(axis=0) + 1.3 * radius).astype(int)), 0, -1)
    return np.any([np.linalg.norm(grid - centre, axis=-1) < radius for centre in centres], axis=0)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(("ndim", "radius"), [(2, 10), (2, 40), (3, 8)])
def test_clear_clumps_are_counted_at_any_size(rule, count, ndim, radius):
    inside = chain(count, radius, ndim)
    distance = ndimage.distance_transform_edt(inside)
    assert choose_count(inside, distance, (1,) * ndim, rule) == count


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 30), (5, 1, 1)])
def test_specks_and_lines_get_a_possible_count(rule, shape):
    inside = np.ones(shape, bool)
    assert 1 <= choose_count(inside, inside, (1,) * inside.ndim, rule) <= inside.size
