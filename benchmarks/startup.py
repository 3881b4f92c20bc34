"""One small file from the shell, beside the time to import Numba, pandas and tifffile.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from demarcate.demo import demo_scene
from demarcate.io.write import write_image
from demarcate.warm import warm

_ROUNDS = 5
_IMPORTS = "import numba, pandas, tifffile"
_COMMANDS = ("split mask.tif", "measure mask.tif", "segment image.tif", "classify image.tif")


def seconds(folder: str, *arguments: str) -> float:
    """The processor time of one Python, which other work on the machine changes little."""
    before = os.times()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    warm()
    scene = demo_scene()
    with TemporaryDirectory() as folder:
        write_image(Path(folder, "mask.tif"), scene.mask)
        write_image(Path(folder, "image.tif"), scene.image)
        for command in _COMMANDS:
            words = ["-m", "demarcate", *command.split(), "--out"]
            pairs = [
                (seconds(folder, *words, f"{words[2]}-{n}"), seconds(folder, "-c", _IMPORTS))
                for n in range(_ROUNDS)
            ]
            ours, theirs = map(median, zip(*pairs, strict=True))
            print(f"{command:20}{ours:5.2f} s; imports {theirs:.2f} s; ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    main()
