from importlib.util import find_spec

import numpy as np
import pytest
import tifffile
from scipy import ndimage


@pytest.fixture
def pytorch(unavailable):
    if find_spec("torch") is None:
        unavailable("needs PyTorch")


@pytest.fixture(scope="session")
def discs():
    """Labels of twelve separate discs, in three rows of four."""
    y, x = np.mgrid[:96, :128]
    inside = np.hypot(y % 32 - 15.5, x % 32 - 15.5) < 10
    return (inside * (y // 32 * 4 + x // 32 + 1)).astype(np.uint16)


@pytest.fixture(scope="session")
def picture(discs):
    noise = np.random.default_rng(0).normal(20, 3, discs.shape)
    return (ndimage.gaussian_filter(100.0 * (discs > 0), 1) + noise).astype(np.uint8)


@pytest.fixture(scope="session")
def faulty(discs):
    """Of the discs, 1 is missed, 2 is split, 3 and 4 are merged, and one more is spurious."""
    labels = np.where(discs == 4, 3, discs * (discs != 1))
    labels[:, 48:][discs[:, 48:] == 2] = 20
    labels[30:35, 30:35] = 21
    return labels.astype(np.uint16)


@pytest.fixture
def folder(picture, discs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pixels in [("images", picture), ("labels", discs)]:
        (tmp_path / name).mkdir()
        tifffile.imwrite(f"{name}/a.tif", pixels)
    return tmp_path
