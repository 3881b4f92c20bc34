"""What users would run instead. Each takes a scene, prepares, and gives the call to be timed."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from skimage.measure import regionprops_table

from benchmarks.peers import watershed_3d
from benchmarks.speed.imagej import java
from benchmarks.speed.inputs import Scene
from demarcate.core.parallel import thread_count

Call = Callable[[], object]

TRAINING_STEPS = 5
_PROPERTIES = (
    "label num_pixels area centroid axis_major_length axis_minor_length orientation perimeter "
    "solidity feret_diameter_max intensity_mean intensity_std intensity_min intensity_max"
)


def _processor(mask: np.ndarray) -> Any:
    return java("ij.process.ByteProcessor")(*mask.shape[::-1], mask.tobytes())


def watershed(scene: Scene) -> Call:
    """ImageJ's, or scikit-image's for a volume, on the true mask."""
    if scene["mask"].ndim == 3:
        return partial(watershed_3d, scene["mask"] > 0, (1, 1, 1))
    return partial(java("ij.plugin.filter.EDM")().toWatershed, _processor(scene["mask"]))


def particles(scene: Scene) -> Call:
    """The Watershed and then Analyze Particles, which ends in an overlay as our commands do."""
    imagej, imp = java("ij.IJ"), java("ij.ImagePlus")("mask", _processor(scene["mask"]))
    steps = (("Watershed", ""), ("Analyze Particles...", "show=Overlay"))
    return lambda: [imagej.run(imp, *step) for step in steps]


IN_JAVA = (watershed, particles)


@cache
def _torch() -> Any:
    import torch

    torch.set_num_threads(thread_count())
    return torch


def _cellpose_network(mkldnn: bool) -> Any:
    """That of cyto3."""
    from cellpose.resnet_torch import CPnet

    return CPnet([2, 32, 64, 128, 256], 3, sz=3, mkldnn=mkldnn)


def cellpose(scene: Scene) -> Call:
    """In its own tiles, and with oneDNN where there is one, as by default."""
    from cellpose.core import run_net

    planes = np.stack([scene["image"] / np.float32(scene["image"].max())] * 2, axis=-1)
    return partial(
        run_net, _cellpose_network(_torch().backends.mkldnn.is_available()), planes[None]
    )


def cellpose_step(scene: Scene) -> Call:
    """One step of training, on its usual batch of eight crops."""
    network, crops = _cellpose_network(False), _torch().rand(8, 2, 224, 224)
    return lambda: network(crops)[0].square().mean().backward()


def instanseg(scene: Scene) -> Call:
    """Its default U-Net, in tiles of 512 pixels with no overlap."""
    from instanseg.utils.models.InstanSeg_UNet import InstanSeg_UNet

    torch, network = _torch(), InstanSeg_UNet(3, [[2, 2, 1]], [256, 128, 64, 32]).eval()
    image = scene["image"] / np.float32(scene["image"].max())
    planes = torch.from_numpy(np.stack([np.pad(image, [(0, -n % 8) for n in image.shape])] * 3))
    corners = product(*(range(0, side, 512) for side in image.shape))
    tiles = [planes[None, :, y : y + 512, x : x + 512] for y, x in corners]
    return torch.no_grad()(lambda: [network(tile) for tile in tiles])


def regionprops(scene: Scene) -> Call:
    """The columns that it shares with our table."""
    return partial(regionprops_table, scene["labels"], scene["image"], _PROPERTIES.split())


def laptrack(scene: Scene) -> Call:
    from benchmarks.tracking.linking import by_laptrack

    return partial(by_laptrack, scene["movie"])


def k_means(scene: Scene) -> Call:
    """scikit-learn's, with one start."""
    from sklearn.cluster import KMeans

    pixels = scene["section"].reshape(-1, 3).astype(np.float32)
    return partial(KMeans(3, n_init=1, random_state=0).fit, pixels)


def precision(scene: Scene) -> Call:
    """Cellpose's average precision, at ten thresholds."""
    from cellpose.metrics import average_precision

    thresholds = np.linspace(0.5, 0.95, 10)
    return partial(average_precision, scene["labels"], scene["found"], thresholds)


def imports(scene: Scene) -> Call:
    return partial(subprocess.check_call, [sys.executable, "-c", "import numba, pandas, tifffile"])
