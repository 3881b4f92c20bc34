import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from demarcate.catalogue import SPLIT
from demarcate.core.image import Calibration, Image
from demarcate.inputs.calibration import in_unit
from demarcate.inputs.request import Request
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois, write_rois
from demarcate.io.write import write_image
from demarcate.splitting.options import SplitOptions
from tests.support import imagej_class, label_rois


def plane(array):
    return Image(array[None, None, None])


def labels_of(request, **options):
    return SPLIT.run(request, SplitOptions(**options)).labels.pixels.squeeze()


def box(left, top, right, bottom):
    return ImagejRoi(roitype=ROI_TYPE.RECT, left=left, top=top, right=right, bottom=bottom)


def points(*xy):
    roi = ImagejRoi.frompoints(np.array(xy))
    roi.roitype = ROI_TYPE.POINT
    return roi


@pytest.fixture
def grey(pair_mask):
    return (pair_mask // 2 + np.random.default_rng(0).integers(5, 25, pair_mask.shape)).astype("u1")


def test_every_copy_of_a_mask_gives_the_same_labels(tmp_path, shell, pair_mask):
    mask, folder = pair_mask, tmp_path / "in"
    folder.mkdir()
    opaque = np.full_like(mask, 255)
    tiffs = {
        "plain": (mask, {}),
        "ones": (mask // 255, {}),
        "bits": (mask > 0, {}),
        "inverting": (mask, {"photometric": "miniswhite"}),
        "deep": (mask.astype("u2") * 257, {"byteorder": ">"}),
        "float": (mask / 255.0, {}),
        "signed": (mask.view("i1"), {}),
        "lzw": (mask, {"compression": "lzw"}),
        "tiled": (mask, {"tile": (16, 16), "bigtiff": True, "compression": "zstd"}),
        "rgb": (np.dstack([mask] * 3), {}),
        "planar": (np.stack([mask] * 3), {"photometric": "rgb", "metadata": {"axes": "SYX"}}),
        "rgba": (np.dstack([mask] * 3 + [opaque]), {}),
        "red": (np.dstack([mask, 0 * mask, 0 * mask]), {}),
    }
    for name, (array, how) in tiffs.items():
        tifffile.imwrite(folder / f"{name}.tif", array, **how)
    modes = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
    for n, mode in enumerate(modes):
        PIL.Image.fromarray(mask).convert(mode).save(folder / f"png{n}.PNG")
    assert shell("split", folder, "--out", tmp_path / "out")[0] == 0
    results = [tifffile.imread(path) for path in (tmp_path / "out" / "labels").iterdir()]
    assert len(results) == len(tiffs) + len(modes)
    assert results[0].max() == 3
    assert all(np.array_equal(result, results[0]) for result in results)


def test_users_masks_are_split_and_grey_images_refused(tmp_path, shell, user_files):
    status, _, errors = shell("split", user_files, "--out", tmp_path, "--workers", 1)
    done = {path.name for path in (tmp_path / "labels").iterdir()}
    assert done == {
        path.name for kind in ("mask", "labels") for path in user_files.glob(f"{kind}-*")
    }
    assert status == 1
    assert sum("not a mask" in line and "segment" in line for line in errors) == 11
    for name in done:
        given, result = read_image(user_files / name), read_image(tmp_path / "labels" / name)
        assert np.array_equal(result.pixels > 0, given.pixels > 0)
        wanted = in_unit(given, result.calibration.unit).calibration
        assert result.calibration.spacing(3) == pytest.approx(wanted.spacing(3))
        assert result.calibration.unit == ("pixel" if given.calibration.unit == "pixel" else "µm")


@pytest.mark.parametrize(("stack", "objects"), [("volume", 12), ("slices", 36)])
def test_all_results_of_a_hyperstack_share_one_id(tmp_path, shell, pair_mask, stack, objects):
    pixels = np.broadcast_to(pair_mask, (2, 3, 2, *pair_mask.shape))
    write_image(tmp_path / "a.tif", Image(pixels, calibration=Calibration(4, 0.5, 0.5, "µm")))
    seeds = [points((20, 20), (40, 20), (74, 44))]
    seeds[0].z_position = 2 if stack == "volume" else 0
    write_rois(tmp_path / "seeds.zip", seeds)
    options = ["--stack", stack, "--seeds", tmp_path / "seeds.zip"]
    assert shell("split", tmp_path / "a.tif", "--out", tmp_path, *options)[0] == 0
    labels = read_image(tmp_path / "labels" / "a.tif").pixels
    table = pd.read_csv(tmp_path / "tables" / "a.csv")
    assert table["id"].tolist() == np.unique(labels)[1:].tolist() == [*range(1, objects + 1)]
    for row in table.itertuples():
        assert (labels[row.frame - 1, :, row.channel - 1] == row.id).sum() == row.pixels
    size = table["volume"] if stack == "volume" else table["area"] * 4
    assert size.tolist() == table["pixels"].tolist()
    rois = read_rois(tmp_path / "rois" / "a.zip")
    assert len(rois) == len(read_image(tmp_path / "overlays" / "a.tif").overlay) == 36
    for roi in rois:
        assert int(roi.name) in labels[roi.t_position - 1, roi.z_position - 1, roi.c_position - 1]


def test_more_than_65535_objects_keep_their_ids():
    mask = np.zeros((520, 520), np.uint8)
    mask[::2, ::2] = 1
    outcome = SPLIT.run(Request(plane(mask)), SplitOptions())
    assert len(np.unique(outcome.labels.pixels)) - 1 == len(outcome.table()) == 260**2


def test_an_empty_mask_gives_empty_results(tmp_path, shell):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((9, 9), np.uint8))
    assert shell("split", tmp_path / "a.tif", "--out", tmp_path, "--ellipses", "--cut-mask")[0] == 0
    assert pd.read_csv(tmp_path / "tables" / "a.csv").empty
    assert read_rois(tmp_path / "rois" / "a.zip") == []


@pytest.mark.parametrize("black_background", [False, True])
def test_analyze_particles_counts_the_cut_mask(tmp_path, shell, pair_mask, black_background):
    tifffile.imwrite(tmp_path / "a.tif", pair_mask)
    shell("split", tmp_path / "a.tif", "--out", tmp_path, "--cut-mask", "--count", 3)
    imagej_class("ij.Prefs").blackBackground = black_background
    table = imagej_class("ij.measure.ResultsTable")()
    analyzer = imagej_class("ij.plugin.filter.ParticleAnalyzer")(0, 1, table, 0.0, 1e9)
    analyzer.analyze(imagej_class("ij.IJ").openImage(str(tmp_path / "cut-masks" / "a.tif")))
    assert table.size() == 6


def test_a_threshold_or_invert_overrides_the_stored_values(pair_mask, grey):
    wanted = labels_of(Request(plane(pair_mask)))
    same = [
        labels_of(Request(plane(255 - pair_mask)), invert=True),
        labels_of(Request(plane(255 - pair_mask), threshold=(0, 0))),
        labels_of(Request(plane(grey), threshold=(100, 255)), shape_only=True),
        labels_of(Request(plane(255 - grey)), threshold=200, invert=True, shape_only=True),
    ]
    assert all(np.array_equal(labels, wanted) for labels in same)


def test_a_selection_limits_a_mask_and_is_the_clump_on_a_grey_image(pair_mask, grey):
    area = box(0, 0, 60, 40)
    assert labels_of(Request(plane(pair_mask), selection=area)).max() == 2
    assert labels_of(Request(plane(255 - pair_mask), selection=area), invert=True).max() == 2
    assert np.count_nonzero(labels_of(Request(plane(grey), selection=area), count=2)) == 60 * 40


def test_rois_are_clumps_and_seeds(pair_mask, grey):
    marks = {"clumps": list(label_rois(plane(pair_mask))), "seeds": [points((70, 44), (79, 44))]}
    labels = labels_of(Request(plane(grey), marks=marks))
    assert np.array_equal(labels > 0, pair_mask > 0)
    assert labels[44, 70] != labels[44, 79]


@pytest.mark.parametrize(("counts", "k"), [("3, 1", [3, 3, 3, 1]), ("1:1,2:2", [1, 2, 2])])
def test_k_can_be_given_clump_by_clump(pair_mask, counts, k):
    outcome = SPLIT.run(Request(plane(pair_mask)), SplitOptions(counts=counts))
    assert outcome.table()["k"].tolist() == k
