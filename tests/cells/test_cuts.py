import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure, segmentation

from demarcate.geometry.cuts import cut_mask


@given(st.integers(0, 1000), st.sampled_from([(60, 60), (14, 20, 20)]))
def test_the_cut_mask_has_one_particle_for_each_object(seed, shape):
    rng = np.random.default_rng(seed)
    seeds = np.zeros(shape, int)
    seeds.flat[rng.choice(seeds.size, 12)] = np.arange(1, 13)
    labels = measure.label(segmentation.expand_labels(seeds, 8))
    pieces, count = ndimage.label(cut_mask(labels), np.ones((3,) * len(shape)))
    assert count == labels.max() == len(np.unique(labels[pieces > 0]))
