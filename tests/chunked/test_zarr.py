import json

import numpy as np
import pandas as pd
import pytest
import tensorstore
import tifffile
import yaozarrs
import zarr

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration
from demarcate.io.read import list_contents, read_image

TYPES = {"t": "time", "c": "channel"}
UNITS = {"t": "minute", "z": "nanometer", "y": "micrometer", "x": "micrometer"}
SCALES = {"t": 5.0, "c": 1.0, "z": 2000.0, "y": 0.25, "x": 0.5}


def write_group(path, version, attributes):
    attributes = attributes if version == "0.4" else {"ome": {"version": version, **attributes}}
    return zarr.create_group(path, zarr_format=2 if version == "0.4" else 3, attributes=attributes)


def write_image(path, values, axes, version="0.4", shift=0.0, **keywords):
    moves = [
        {"type": "scale", "scale": [SCALES[axis] for axis in axes]},
        {"type": "translation", "translation": [shift * (axis == "x") for axis in axes]},
    ]
    listed = [
        {"name": axis, "type": TYPES.get(axis, "space")}
        | ({"unit": UNITS[axis]} if axis != "c" else {})
        for axis in axes
    ]
    scales = {"axes": listed, "datasets": [{"path": "s0", "coordinateTransformations": moves}]}
    group = write_group(path, version, {"multiscales": [scales]})
    group.create_array("s0", data=values, **keywords)
    return path


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_axes_and_calibration(tmp_path, version, lazy):
    values = np.arange(2 * 3 * 4 * 10 * 12, dtype=np.uint16).reshape(2, 3, 4, 10, 12)
    storage = {"chunks": (1, 1, 2, 4, 4), "shards": (1, 3, 4, 8, 8) if version == "0.5" else None}
    path = write_image(tmp_path / "a.ome.zarr", values, "tczyx", version, **storage)
    image = read_image(path, lazy=lazy)
    np.testing.assert_array_equal(image.pixels, values.swapaxes(1, 2))
    assert (image.name, image.calibration) == ("a", Calibration(2, 0.25, 0.5, "µm", 5, "min"))


@pytest.mark.parametrize(
    ("shape", "names", "read_as"),
    [
        ((6, 7), None, (1, 1, 1, 6, 7)),
        ((5, 6, 7), None, (1, 5, 1, 6, 7)),
        ((5, 6, 3), None, (1, 1, 3, 5, 6)),
        ((5, 6, 7), ("t", "y", "x"), (5, 1, 1, 6, 7)),
    ],
)
def test_a_bare_array(tmp_path, shape, names, read_as):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones(shape, bool), dimension_names=names)
    assert read_image(tmp_path / "a.zarr").pixels.shape == read_as


def test_a_collection_has_several_series(tmp_path):
    path = tmp_path / "a.zarr"
    write_group(path, "0.4", {"bioformats2raw.layout": 3})
    for n in range(2):
        write_image(path / str(n), np.full((4, 5), n, np.uint8), "yx")
    assert list_contents(path)[1] == 2
    assert read_image(path, series=1).pixels.min() == 1


def test_a_converted_slides_label_is_no_series(tmp_path):
    write_group(path := tmp_path / "a.zarr", "0.4", {"bioformats2raw.layout": 3})
    for n, name in enumerate(["label image", "Scene 1", "macro image"]):
        group = zarr.open_group(write_image(path / str(n), np.full((4, 5), n, np.uint8), "yx"))
        group.attrs["multiscales"] = [group.attrs["multiscales"][0] | {"name": name}]
    assert list_contents(path)[1] == 1
    assert read_image(path).pixels.max() == 1


def test_each_field_of_a_plate_gets_its_results(tmp_path, shell, pair_mask):
    path = tmp_path / "plate.zarr"
    write_group(path, "0.5", {"plate": {"wells": [{"path": "A/1"}, {"path": "B/2"}]}})
    for well in ("A/1", "B/2"):
        write_group(path / well, "0.5", {"well": {"images": [{"path": "0"}]}})
        write_image(path / well / "0", pair_mask, "yx", "0.5")
    assert shell("split", path, "--out", tmp_path / "out")[0] == 0
    names = sorted(path.stem for path in (tmp_path / "out/tables").iterdir())
    assert names == ["plate_A_1_0", "plate_B_2_0"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"shape": (10**5,) * 3, "chunks": (64,) * 3}, "past the limit"),
        ({"shape": (10**6,) * 2, "chunks": (1024,) * 2}, "next to no data"),
        ({"shape": (10**5,) * 2, "chunks": (10**5,) * 2}, "in pieces of"),
        ({"shape": (10**5,) * 2, "chunks": (1, 1)}, "larger tiles or chunks"),
        ({"shape": (2, 3, 8, 8)}, "which axes"),
    ],
)
def test_absurd_and_unclear_headers_are_refused(tmp_path, keywords, message):
    zarr.create_array(tmp_path / "a.zarr", dtype="u1", **keywords)
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "a.zarr")


def test_nothing_is_unpickled_or_read_from_outside(tmp_path):
    path = write_image(tmp_path / "a.zarr", np.ones((4, 4), np.uint8), "yx")
    header = json.loads((path / "s0/.zarray").read_text())
    (path / "s0/.zarray").write_text(json.dumps(header | {"filters": [{"id": "pickle"}]}))
    with pytest.raises(InputError, match="codec 'pickle'"):
        read_image(path)
    write_group(tmp_path / "b.zarr", "0.4", {"labels": ["../a.zarr"]})
    with pytest.raises(InputError, match="outside itself"):
        read_image(tmp_path / "b.zarr")


def test_a_damaged_chunk_is_one_line_and_leaves_nothing(tmp_path, shell, pair_mask):
    path = write_image(tmp_path / "a.zarr", pair_mask, "yx", chunks=(32, 32))
    (path / "s0/1.2").write_bytes(b"damaged")
    status, _, errors = shell("split", path, "--out", tmp_path / "out", "--chunk-size", 32)
    assert status == 1
    assert "truncated, damaged" in errors[0]
    assert not (tmp_path / "out").exists()


def read_independently(path, level):
    store = {"driver": "file", "path": str(path / str(level))}
    return tensorstore.open({"driver": "zarr", "kvstore": store}).result().read().result()


def test_results_are_valid_calibrated_ngff(tmp_path, shell, pair_mask):
    volume = np.pad(np.stack([pair_mask] * 3), ((1, 1), (0, 0), (1001, 0)))
    path = write_image(tmp_path / "a.ome.zarr", volume, "zyx", "0.5", shift=40, chunks=(2, 32, 256))
    assert shell("split", path, "--out", tmp_path / "whole")[0] == 0
    assert (
        shell("split", path, "--out", tmp_path / "out", "--chunk-size", 100, "--cut-mask")[0] == 0
    )
    labels, whole = (
        tmp_path / "out/labels/a.ome.zarr",
        tifffile.imread(tmp_path / "whole/labels/a.tif"),
    )
    np.testing.assert_array_equal(read_independently(labels, 0), whole)
    np.testing.assert_array_equal(read_independently(labels, 1), whole[:, ::2, ::2])
    yaozarrs.validate_zarr_store(tmp_path / "out/cut-masks/a.ome.zarr")
    scales = yaozarrs.validate_zarr_store(labels).ome_metadata().multiscales[0]
    assert [(axis.name, axis.unit) for axis in scales.axes] == [(a, "micrometer") for a in "zyx"]
    scale, shift = scales.datasets[1].coordinateTransformations
    assert (scale.scale, shift.translation) == ([2, 0.5, 1], [0, 0, 40])
    tables = [pd.read_csv(tmp_path / out / "all-tables.csv") for out in ("whole", "out")]
    pd.testing.assert_frame_equal(*tables)


def test_a_class_map_carries_its_names_and_colours(tmp_path, shell, pair_mask):
    path = write_image(tmp_path / "a.zarr", np.stack([pair_mask, pair_mask // 2 + 9]), "cyx")
    options = [
        "--classes",
        2,
        "--names",
        "glass,cell",
        "--colours",
        "white,red",
        "--chunk-size",
        64,
    ]
    assert shell("classify", path, "--out", tmp_path / "out", *options)[0] == 0
    for kind in ("labels", "stained", "scores"):
        yaozarrs.validate_zarr_store(tmp_path / "out" / kind / "a.ome.zarr")
    about = json.loads((tmp_path / "out/labels/a.ome.zarr/.zattrs").read_text())["image-label"]
    assert about["colors"][1] == {"label-value": 2, "rgba": [255, 0, 0, 255]}
    assert about["properties"][1] == {"label-value": 2, "name": "cell"}
