from typing import get_args

import numpy as np
import pytest
from scipy import ndimage
from sklearn.mixture import GaussianMixture

from demarcate.splitting import mixture
from demarcate.splitting.options import Sampling
from demarcate.splitting.samples import Clump, random_centres, sample
from demarcate.splitting.simulate import overlapping_ellipses


def samples_of(mask, count, sampling):
    clump = Clump.of(mask, ndimage.distance_transform_edt(mask), np.ones(mask.ndim))
    return sample(clump, count, sampling, np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("ndim", [2, 3])
def test_weighting_equals_replicating(ndim):
    mask, _, truth = overlapping_ellipses(3, ndim, radii=(5, 10), seed=1)
    repeats = np.rint(ndimage.distance_transform_edt(mask)[mask]).astype(int)
    replicated = GaussianMixture(
        3,
        max_iter=25,
        tol=0,
        reg_covar=1 / 12,
        init_params="random_from_data",
        weights_init=np.full(3, 1 / 3),
        means_init=truth.centres,
        precisions_init=np.tile(np.eye(ndim) / 16, (3, 1, 1)),
    ).fit(np.repeat(np.argwhere(mask), repeats, axis=0))

    samples = samples_of(mask, 3, "none")._replace(mass=repeats.astype(np.float32))
    start = mixture.Mixture.around(np.pad(truth.centres, [(0, 0), (3 - ndim, 0)]), 4.0)
    weighted = mixture.fit(samples, start, iterations=25, tolerance=0.0)

    np.testing.assert_allclose(weighted.means[:, -ndim:], replicated.means_, atol=2e-3)
    np.testing.assert_allclose(
        weighted.covariances[:, -ndim:, -ndim:], replicated.covariances_, atol=5e-3
    )
    np.testing.assert_allclose(weighted.shares, replicated.weights_, atol=2e-4)
    flat_axis = (3 - ndim) * np.log(2 * np.pi / 12) / 2
    assert weighted.likelihood + flat_axis == pytest.approx(replicated.lower_bound_, abs=1e-4)


@pytest.mark.parametrize("shape", [(120, 150), (24, 30, 36)])
def test_skipping_distant_tiles_does_not_change_the_fit(shape):
    tiled = samples_of(np.pad(np.ones(shape, bool), 1), 60, "stride")
    assert tiled.tiles.size > 60
    whole = tiled._replace(tiles=np.array([[[0, len(tiled.mass)]]]), tile_edge=np.inf)
    start = mixture.Mixture.around(random_centres(tiled, 60, np.random.default_rng(0)), 8.0)
    means = [mixture.fit(samples, start, 10).means for samples in (tiled, whole)]
    np.testing.assert_allclose(*means, atol=0.02)


@pytest.mark.parametrize("sampling", get_args(Sampling))
@pytest.mark.parametrize(("ndim", "radius"), [(2, 100), (3, 20)])
def test_the_variance_relation_gives_back_a_ball(sampling, ndim, radius):
    mask = overlapping_ellipses(1, ndim, radii=(radius, radius)).mask
    samples = samples_of(mask, 1, sampling)
    fitted = mixture.fit(samples, mixture.Mixture.around(np.zeros((1, 3)), 100.0))
    radii = np.sqrt(np.linalg.eigvalsh(fitted.ellipses(ndim).shapes[0, -ndim:, -ndim:]))
    np.testing.assert_allclose(radii, radius, rtol=0.06)
    assert (len(samples.mass) < mask.sum()) == (sampling != "none")
