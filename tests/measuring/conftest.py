import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.segmentation import relabel_sequential


@pytest.fixture(scope="session")
def culture():
    """Make nuclei on a grid, and channels of DNA, a marker, and foci, on a background of 100.

    The marker's nucleus over cytoplasm is `ratios[i % len(ratios)]`, and cell `i` has `i % 4` foci.
    """

    def make(ratios=(0.5, 3.0), rows=3, columns=4, seed=0):
        y, x = np.mgrid[: 48 * rows + 12, : 48 * columns + 12]
        labels, image = np.zeros(y.shape, np.uint16), np.zeros((3, *y.shape))
        for i, (row, column) in enumerate(np.ndindex(rows, columns)):
            cy, cx = 30 + 48 * row, 30 + 48 * column
            distance = np.hypot(y - cy, x - cx)
            labels[distance < 11] = i + 1
            image[1, distance < 20] = 200
            image[:, distance < 11] = [[600], [200 * ratios[i % len(ratios)]], [100]]
            for dy, dx in [(-5, 0), (4, 4), (4, -4)][: i % 4]:
                image[2] += 400 * np.exp(-((y - cy - dy) ** 2 + (x - cx - dx) ** 2) / 3)
        image[0] = ndimage.gaussian_filter(image[0], 0.8)
        image += np.random.default_rng(seed).normal(100, 5, image.shape)
        return labels, image.round().astype(np.uint16)

    return make


@pytest.fixture(scope="session")
def slide():
    """Make an RGB image of nuclei with haematoxylin 0.5, and these densities of DAB in turn."""

    def make(labels, densities, blue=(0.65, 0.70, 0.29), brown=(0.27, 0.57, 0.78)):
        dab = np.append(0, np.resize(densities, labels.max()))[labels]
        blue, brown = (np.divide(colour, np.linalg.norm(colour)) for colour in (blue, brown))
        density = 0.5 * (labels > 0)[..., None] * blue + dab[..., None] * brown
        noise = np.random.default_rng(0).normal(0, 1, density.shape)
        return (240 * 10**-density + noise).round().clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture(scope="session")
def nuclei(shared):
    path = sorted((shared / "data/cells/bbbc039/validation/labels").glob("*.tif"))[0]
    return relabel_sequential(tifffile.imread(path)[::2, ::2].astype(int))[0]
