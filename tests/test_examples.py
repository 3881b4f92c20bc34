"""The examples in docstrings and in the docs run."""

import doctest
import re
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
import tifffile
from matplotlib import pyplot

import demarcate
from demarcate.demo import demo_scene
from tests.measuring.panels import grid, painted
from tests.support import ROOT

MODULES = [
    ".".join(file.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "python").rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]
BLOCKS = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8")))
}


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    assert doctest.testmod(import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)[0] == 0


@pytest.fixture
def names(tmp_path, monkeypatch):
    """The arrays and the file that the docs leave to the reader."""
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    mask, picture, truth = demo_scene()
    image, mask = picture.pixels[0, 0, 0], mask.pixels[0, 0, 0]
    tifffile.imwrite("field.tif", image)
    stack = np.broadcast_to(image[:80, :80], (3, 2, 80, 80))
    yield (
        {"demarcate": demarcate, "image": image, "other": image, "mask": mask, "stack": stack}
        | {"area": np.ones(mask.shape, bool)}
        | dict.fromkeys(["labels", "truth", "a", "b", "truth_a", "truth_b"], truth)
    )
    pyplot.close("all")


@pytest.mark.parametrize("page", BLOCKS)
def test_pages(page, names, shell, monkeypatch, unavailable):
    if page == "measuring.md":
        names["image"] = np.stack([names["image"]] * 2)
    if page == "markers.md":
        names |= {"labels": grid(), "panel": painted()}
    if page == "large-images.md":
        tifffile.imwrite(
            "embryo.tif", np.pad(np.ones((4, 9, 9), np.uint8), ((98, 2), (4, 4), (4, 4)))
        )
        assert shell("split", "embryo.tif", "--out", "results", "--chunk-size", 64)[0] == 0
    if page == "teaching.md":
        if not find_spec("torch"):
            unavailable("needs PyTorch")
        monkeypatch.setattr("demarcate.teaching.command.STEPS", 2)
    for block in BLOCKS[page]:
        code = compile(block, page, "exec")
        if "imagej.init(" not in block:  # tests/imagej/test_gateway.py has a gateway
            exec(code, names)
