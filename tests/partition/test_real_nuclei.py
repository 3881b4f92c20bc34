import numpy as np
import pytest
from scipy import ndimage

import demarcate
from demarcate.geometry.overlaps import Overlaps, f1
from training.cells.datasets import DATASETS, pairs

SPECK = 20


def true_counts(truth):
    clumps, count = ndimage.label(truth, np.ones((3,) * truth.ndim))
    shares, sizes = np.unique([clumps[truth > 0], truth[truth > 0]], axis=1, return_counts=True)
    return np.bincount(shares[0, sizes >= SPECK], minlength=count + 1)[1:].clip(1).tolist()


@pytest.mark.parametrize("name", ["bbbc039", "fluorescence", "histology", "bbbc050"])
def test_the_default_does_not_lose_to_pr_on_real_nuclei(shared, name):
    counts = {"auto": 0, "pr": 0}
    for _, truth in list(pairs(shared / "data" / "cells", name, "validation"))[::2]:
        given = {"count": true_counts(truth), "spacing": DATASETS[name].spacing}
        for method in counts:
            labels = demarcate.split(truth > 0, method=method, **given).labels
            counts[method] += Overlaps.of(truth, labels).counts(0.8, SPECK)
    assert f1(counts["auto"]) >= f1(counts["pr"]) > 0.5
