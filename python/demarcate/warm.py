"""Compile the kernels ahead of their first use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from demarcate.catalogue import commands
from demarcate.core.image import Image
from demarcate.core.progress import listening, steps
from demarcate.demo import demo_scene
from demarcate.geometry.distance import distance_map
from demarcate.inputs.request import Request
from demarcate.teaching.targets import flows


def warm() -> None:
    """Run each command on the demo images. Numba keeps the compiled code on disk."""
    jobs: list[Callable[[], object]] = [partial(_run, *run) for run in _runs()]
    thick = np.pad(np.ones((200, 200), np.uint8), 1)  # such objects have a kernel of their own
    jobs += [partial(distance_map, thick), partial(flows, thick.astype(np.int32))]
    for job in steps(jobs, "Compiling", len(jobs)):
        with listening(None):
            job()


def _run(name: str, request: Request, values: dict[str, Any]) -> None:
    command = commands()[name]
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
        ("split", Request(mask, images={"image": image}), {"fusion": "gradient"}),
        ("segment", Request(image), {"shape": True, "ring": 1, "cells": 1}),
        ("segment", Request(Image(image.pixels[..., :96, :96].repeat(3, axis=1))), {}),
        ("measure", Request(Image(np.stack([truth[None]] * 2)[None])), {}),
        ("classify", Request(image), {"classes": 2}),
        ("classify", Request(image), {"classes": 2, "method": "ekm-l0"}),
        ("classify", Request(image, images={"scribbles": two_classes}), {}),
        ("track", Request(replace(mask, pixels=np.concatenate([mask.pixels] * 2))), {}),
    ]


if __name__ == "__main__":
    # The plugin's set-up reads these lines.
    with listening(lambda task, done, total: print(f"{task} {done}/{total}", flush=True)):
        warm()
