"""PyTorch, which serves the GPUs, against ONNX Runtime. Both run on the processor here."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import demarcate
from demarcate.geometry.overlaps import Overlaps
from demarcate.models import runtime
from demarcate.models.model import as_model
from demarcate.models.network import INPUTS
from tests.drawn import photo


@pytest.fixture
def through_pytorch(unavailable):
    if find_spec("torch") is None:
        unavailable("a GPU needs PyTorch")
    from demarcate.models.tensors import TorchRuntime

    def copy(model):
        kind, other = model.description.network, replace(model)
        vars(other)["runtime"] = TorchRuntime(model.values(), kind, len(INPUTS), "cpu")
        return other

    return copy


def test_the_small_network_gives_the_same_numbers(through_pytorch):
    model, inputs = (
        as_model("fast"),
        np.random.default_rng(0).random((2, len(INPUTS), 45, 64), "f4"),
    )
    for name in ("pixels", "blocks"):
        ours, theirs = (getattr(m.runtime, name)(inputs) for m in (model, through_pytorch(model)))
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_the_large_network_finds_the_same_cells_in_8_and_in_32_bits(through_pytorch):
    y, x = np.mgrid[:120, :160]
    truth = (np.hypot(y % 40 - 20, x % 40 - 20) < 13) * (1 + y // 40 * 4 + x // 40)
    model, image = as_model(None), photo(truth)
    ours, theirs = (demarcate.segment(image, model=m) for m in (model, through_pytorch(model)))
    assert Overlaps.of(ours.labels, theirs.labels).counts().tolist() == [12, 0, 0]
    np.testing.assert_allclose(ours.table["area"], theirs.table["area"], rtol=0.02)


def test_a_missing_gpu_is_named(through_pytorch):
    import torch

    missing = "mps" if torch.cuda.is_available() else "cuda"
    with pytest.raises(demarcate.InputError, match=f"no '{missing}' GPU"):
        demarcate.segment(np.random.default_rng(0).random((64, 64)), device=missing)


def test_the_quick_sums_of_8_bits_are_used_only_where_they_are_exact(monkeypatch):
    inputs = np.random.default_rng(0).random((1, len(INPUTS), 64, 64), np.float32)
    chosen = as_model(None).runtime.pixels(inputs)
    monkeypatch.setattr(runtime, "_overflows", lambda: True)
    safe = runtime.Runtime(as_model(None).weights, "large", len(INPUTS)).pixels(inputs)
    assert np.array_equal(chosen, safe)
