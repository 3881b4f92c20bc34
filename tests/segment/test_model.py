import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from demarcate import InputError, Model, segment
from demarcate.geometry.sections import join_sections
from demarcate.models.flows import cells_of
from demarcate.models.model import SHIPPED
from demarcate.teaching.targets import flows


def test_a_model_survives_saving_and_sending(tmp_path):
    model = Model.load()
    model.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == SHIPPED.read_bytes()
    assert model.runtime
    assert pickle.loads(pickle.dumps(model)).digest == model.digest


def test_the_model_that_is_given_is_the_one_used(ovals, photo, tmp_path):
    model = Model.load()
    blind = model.weights | {
        "decoder.pixels.bias": model.weights["decoder.pixels.bias"] - np.float16(99)
    }
    Model(blind, model.description).save(tmp_path / "blind")
    assert len(segment(photo(ovals()), model=tmp_path / "blind")) == 0
    model.save(tmp_path / "blind")
    assert len(segment(photo(ovals()), model=tmp_path / "blind")) == 9


@pytest.mark.parametrize(
    ("weights", "described", "cause"),
    [
        ({}, {"format": 3}, "newer"),
        ({}, {"channels": [0, 5], "channel_count": 2}, "damaged"),
        ({}, {"diameter": -1}, "damaged"),
        ({"decoder.pixels.bias": np.zeros(3, "f2")}, {}, "damaged"),
        ({"decoder.pixels.bias": np.full(16, np.nan, "f2")}, {}, "damaged"),
    ],
)
def test_a_bad_model_gets_one_line(tmp_path, weights, described, cause):
    model = Model.load()
    text = json.dumps(model.description.model_dump(by_alias=True) | described)
    save_file(model.weights | weights, tmp_path / "model", {"demarcate cell model": text})
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "model")


@given(st.integers(0, 8000) | st.integers(0, SHIPPED.stat().st_size - 1))
def test_a_truncated_model_is_called_damaged(tmp_path_factory, length):
    path = tmp_path_factory.mktemp("cut") / "model"
    path.write_bytes(SHIPPED.read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)


def test_a_tissue_model_is_told_from_a_cell_model(shared):
    with pytest.raises(InputError, match="tissue model"):
        Model.load(shared / "data/stored/f96e2a3/model-auto.json")


def test_true_flows_give_back_cells_that_are_not_convex(errors):
    y, x = np.mgrid[:60, :90]
    ring = np.hypot(y - 30, x - 30)
    truth = ((ring < 22) & (ring >= 12) & (x < 42)) + 2 * (ring < 12)
    truth[10:50, 60:66], truth[10:50, 66:72] = 3, 4
    truth = truth.astype(np.int32)
    outputs = np.stack([truth - 0.5, *flows(truth), 0 * y], dtype=np.float32)
    found = np.unique(
        cells_of(outputs, 0.0, Model.load().description.merge_weights), return_inverse=True
    )[1]
    assert errors(truth, found, overlap=0.97) == 0


def test_one_plane_that_joins_two_cells_does_not_merge_them():
    planes = [np.repeat([[2 * z + 1, 2 * z + 2]], 5, axis=1) for z in range(7)]
    planes[3][:] = 7
    owner = join_sections(planes, np.bincount(np.ravel(planes)))
    assert owner[1] != owner[2]
    assert owner[13] != owner[14]


def test_running_the_network_leaves_no_trace_of_telemetry(tmp_path):
    mine = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in mine}
    script = "import demarcate, numpy; demarcate.segment(numpy.eye(64))"
    subprocess.run(
        [sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)}, check=True
    )
    assert not list(tmp_path.rglob("Microsoft"))


def test_saving_moves_another_file_aside(tmp_path):
    (path := tmp_path / "mine.safetensors").write_bytes(b"an earlier model")
    with pytest.warns(UserWarning, match="set-aside"):
        Model.load().save(path)
    Model.load().save(path)
    assert [file.read_bytes() for file in tmp_path.glob("set-aside/*/*")] == [b"an earlier model"]
    assert Model.load(path).digest == Model.load().digest
