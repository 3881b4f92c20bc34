"""After the set-up, no command compiles anything.

The commands run in a process of their own, where no other test has loaded a kernel.
"""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import tifffile
from numba.core.dispatcher import Dispatcher

from demarcate.cli import main
from demarcate.demo import demo_scene
from demarcate.warm import warm

MEASURES = "--shape --ring 2 --cells 2 --spots 2"
FOR_EACH_TYPE = f"""
    split mask.tif --image two.tif {MEASURES}
    split grey.tif --threshold 80 --fusion gradient
    split labels.tif
    split mask-3d.tif --image grey-3d.tif --shape --ring 2
    segment two.tif {MEASURES}
    segment grey-3d.tif
    segment grey.tif --chunk-size 128
    measure two.tif --objects labels.tif {MEASURES}
    classify two.tif --classes 2
    track grey-movie.tif
    track labels-movie.tif --image grey-movie.tif --shape
    evaluate labels.tif --truth labels.tif
"""
ONCE = """
    split mask.tif --count 2 --ellipses --cut-mask
    split mask.tif --method pr --rule bic
    split mask.tif --seeds seeds.tif --splitting 0.5 --exclude-border
    split mask.tif --image grey.tif --fusion hough
    split mask.tif --chunk-size 128 --image grey.tif --shape
    split mask-large.tif
    split mask-3d.tif --count 2
    split mask-3d.tif --stack slices
    split mask-3d.tif --chunk-size 128
    segment rgb.tif --ring 2
    segment grey.tif --threshold 80
    measure grey-3d.tif --objects labels-3d.tif --ring 2 --spots 1 --cells 1
    classify rgb.tif --flat-field
    classify rgb.tif --scribbles seeds.tif
    classify rgb.tif --method ekm-l0
    classify rgb.tif --method ekm-nmu
    classify rgb.tif --chunk-size 128
    track mask-movie.tif --image grey-movie.tif
    track mask-3d-movie.tif
    evaluate labels-3d.tif --truth mask-3d.tif
"""
TRAINING = "train grey.tif --labels labels.tif --steps 1"


def write_inputs(dtype):
    """Other cells than those that `warm` sees."""
    scene = demo_scene(seed=1)
    grey, labels = scene.image.pixels[0, 0, 0, :150, :300], scene.truth[:150, :300]
    seeds = np.zeros_like(labels)
    seeds[::25, ::25] = labels[::25, ::25].clip(0, 2)
    files = {
        "two": (np.stack([grey, grey // 2 + 9]), "CYX"),
        "rgb": (255 - np.stack([grey, grey, grey // 2], -1), "YXS"),
        "seeds": (seeds, "YX"),
        "mask-large": (255 * (labels > 0).repeat(6, 0).repeat(6, 1), "YX"),
    }
    for name, plane in {"grey": grey, "labels": labels, "mask": 255 * (labels > 0)}.items():
        volume = np.stack([plane[::2, ::2] * inside for inside in (0, 1, 1, 1, 1, 0)])
        files[name], files[f"{name}-3d"] = (plane, "YX"), (volume, "ZYX")
        for kind, frame, axes in (("", plane, "TYX"), ("-3d", volume, "TZYX")):
            frames = [np.roll(frame, shift, -1) for shift in (0, 2, 4)]
            files[f"{name}{kind}-movie"] = (np.stack(frames), axes)
    for name, (pixels, axes) in files.items():
        pixels = pixels.astype("uint8" if name == "rgb" else dtype)
        tifffile.imwrite(f"{name}.tif", pixels, imagej=True, metadata={"axes": axes})


def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("demarcate.")]
    return {
        f"{value.__module__}.{value.__name__}{signature}"
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Dispatcher)
        for signature in value.signatures
    }


def run_commands():
    """Prints each command that needs a kernel which `warm` did not, and the kernel."""
    warm()
    known = loaded()
    assert known
    for dtype in ("uint8", "uint16", "float32"):
        write_inputs(dtype)
        lines = FOR_EACH_TYPE + (ONCE if dtype == "uint8" else "")
        lines += TRAINING if dtype == "uint16" and find_spec("torch") else ""
        for number, words in enumerate(filter(None, map(str.split, lines.splitlines()))):
            assert main([*words, "--out", f"{dtype}-{number}"]) == 0, words
            for kernel in sorted(loaded() - known):
                print("COMPILED", dtype, *words, kernel)
            known |= loaded()


def test_no_command_needs_a_kernel_that_was_not_warmed(tmp_path):
    result = subprocess.run(
        [sys.executable, __file__],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    assert not [line for line in result.stdout.splitlines() if line.startswith("COMPILED")]


if __name__ == "__main__":
    run_commands()
