"""Compile the kernels ahead of their first use."""

from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.commands.catalogue import commands
from demarcate.commands.contract import Request
from demarcate.core.image import Image
from demarcate.core.progress import listening, steps
from demarcate.demo import demo_scene


def warm() -> None:
    """Run each command on the demo images. Numba keeps the compiled code on disk."""
    runs = _runs()
    for name, request, values in steps(runs, "Compiling", len(runs)):
        command = commands()[name]
        with listening(None):
            outcome = command.run(request, command.options.parse(values))
            outcome.table()
            list(outcome.rois())


def _runs() -> list[tuple[str, Request, dict[str, Any]]]:
    """Between them, these reach the kernels of every usual path."""
    mask, image, truth = demo_scene()
    large = mask.pixels.repeat(3, axis=-1).repeat(3, axis=-2)
    large[..., ::50, ::50] = 0  # holes
    two_classes = Image(1 + mask.pixels // 255)
    return [
        ("split", Request(mask, images={"image": image}), {}),
        ("split", Request(Image(large), images={"image": Image(large)}), {}),
        ("split", Request(Image(truth[None, None, None])), {}),
        ("split", Request(mask), {"count": 2}),
        ("segment", Request(image), {}),
        ("classify", Request(image), {"classes": 2}),
        ("classify", Request(image), {"classes": 2, "method": "ekm-l0"}),
        ("classify", Request(image, images={"scribbles": two_classes}), {}),
        ("track", Request(replace(mask, pixels=np.concatenate([mask.pixels] * 2))), {}),
    ]


if __name__ == "__main__":
    # The plugin's set-up reads these lines.
    with listening(lambda task, done, total: print(f"{task} {done}/{total}", flush=True)):
        warm()
