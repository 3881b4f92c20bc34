"""The names of a candidate's features. "by_x" is the logarithm of its radius over that of x."""

import numpy as np

from demarcate.splitting.counting.graph import TRAIT_NAMES

_OF_SHAPE = (
    *("radius", "coarseness", "fragments", "misfit", "elongation", "length", "height", "peak"),
    *("depth", "surface", "border", "concave", "pointed", "rough", "notch", "pixel"),
    *("convex", "curvature", "solidity", "box_fill", "asymmetry", "width"),
)
_OF_OUTLINE = (
    *("excess", "departure", "inward", "outward", "residual", "residual_share", "pear", "bend"),
    *("box", "deeper_waist", "shallower_waist", "along", "across", "ends", "shift_along"),
    *("shift_across", "stretch"),
)
_OF_CONTEXT = (
    *("by_thickness", "share", "rest_misfit", "cut_share", "seams", "saddle", "waist", "rival"),
    *("cut_radius", "cuts", "longest_cut", "inner_cuts", "inner_seams", "by_rest"),
)
_OF_CLUMP = (
    *("clump_misfit", "clump_concave", "clump_pointed", "clump_rough", "clump_fragments"),
    *("clump_notch", "by_fragments", "by_peaks", "peak_by_peaks"),
)
FROM_SINGLES = (
    *("singles_trust", "singles", "singles_spread", "singles_share", "singles_misfit"),
    *("singles_elongation", "by_singles", "by_trusted_singles", "by_singles_spread"),
    *("from_singles", "peak_by_singles", "by_small_singles", "by_large_singles"),
    *("singles_roughness", "singles_high_elongation", "singles_radius"),
)
"""The features that are zero where no object stands alone."""
FROM_CLUMPS = (
    *("clumps", "clumps_low_misfit", "clumps_misfit", "clumps_dent", "clumps_elongation"),
    *("by_small_clumps", "by_clumps", "by_chords", "clumps_roughness", "clumps_holes"),
)
"""The features that come from all the image's clumps."""
OF_IMAGE = (*FROM_CLUMPS, "singles_roughness", "singles_high_elongation", "singles_radius")
"""Those by which one image differs most from the next."""
CONTACT_KINDS = ("cut", "weakest_cut", "seam", "strongest_seam")
"""A cut is a contact with another candidate, and a seam one inside. Each kind has every trait."""

_SCALARS = (*_OF_SHAPE, *_OF_OUTLINE, *_OF_CONTEXT, *_OF_CLUMP, *FROM_SINGLES, *FROM_CLUMPS)
FEATURES = (*_SCALARS, *(f"{kind}_{trait}" for kind in CONTACT_KINDS for trait in TRAIT_NAMES))
RECORD = np.dtype(
    [(name, "f4") for name in _SCALARS] + [(kind, "f4", len(TRAIT_NAMES)) for kind in CONTACT_KINDS]
)
"""One row of `FEATURES`."""


def column(features: np.ndarray, name: str) -> np.ndarray:
    return features[:, FEATURES.index(name)]
