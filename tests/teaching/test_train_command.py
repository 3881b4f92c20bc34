import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from distributed import LocalCluster
from roifile import ROI_TYPE, ImagejRoi

from demarcate import Model, read, segment
from demarcate.core.fields import Field
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.io.rois import write_rois
from demarcate.io.write import write_image
from demarcate.objects.overlay import read_objects
from demarcate.teaching.command import TeachingInput
from demarcate.teaching.example import UNKNOWN
from demarcate.teaching.renewing import renew
from tests.support import as_saved, label_rois, overlaid_labels, saved

TOP_ROW = ImagejRoi(roitype=ROI_TYPE.RECT, left=0, top=0, right=128, bottom=32)


def overlaid(picture, labels):
    return replace(as_image(picture), overlay=list(label_rois(as_image(labels))))


def corrected(image, **options):
    return saved("correct", Request(image), **options)


def painted(image):
    return overlaid_labels(image)[0, 0]


def test_every_source_of_examples_gives_the_same_model(pytorch, shell, folder, picture, discs):
    for name in ("rois", "overlays", "together"):
        (folder / name).mkdir()
    write_rois(folder / "rois" / "a_RoiSet.zip", overlaid(picture, discs).overlay)
    write_image(folder / "overlays" / "a.tif", overlaid(picture, discs))
    shutil.copy("images/a.tif", "together/a.tif")
    shutil.copy("labels/a.tif", "together/a_masks.tif")
    tifffile.imwrite("images/unlabelled.tif", picture)
    sources = [("images", "--labels", "labels"), ("images", "--labels", "rois"), ("overlays",)]
    for number, source in enumerate([*sources, ("together", "--labels", "together")]):
        status, printed, told = shell("train", *source, "--steps", 1, "--out", f"model{number}")
        assert status == 0 and "too few to tell" in printed
        assert "a: 12 outlined" in told[-1]
        assert len(told) == 1 + (source[0] == "images")
    assert len({Model.load(path).digest for path in folder.glob("model*")}) == 1


def test_a_results_folder_teaches_with_its_corrected_images(pytorch, shell, folder):
    shutil.copy("labels/a.tif", "labels/b.tif")
    assert shell("split", "labels", "--out", "results")[0] == 0
    command = ("train", "results", "--steps", 1, "--out", "model")
    assert "has been reviewed" in shell(*command)[2][0]
    path = folder / "results" / "overlays" / "b.tif"
    write_image(path, corrected(read(path), action="delete", objects="1"))
    assert shell(*command)[2] == ["b: 11 outlined, taken to be all the cells in the whole image."]


def test_every_kind_of_run_uses_the_model(shell, folder, picture):
    # With weights of zero, a model finds nothing.
    shipped = Model.load()
    weights = {name: 0 * values for name, values in shipped.weights.items()}
    Model(weights, shipped.description).save("blind")
    assert len(segment(picture)) > 6 and not len(segment(picture, model="blind"))
    tifffile.imwrite("movie.tif", np.stack([picture] * 2), imagej=True, metadata={"axes": "TYX"})
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **where) as cluster:
        for number, run in enumerate(
            [
                ("segment", "images"),
                ("segment", "images", "--chunk-size", 64),
                ("track", "movie.tif"),
                ("segment", "images", "--scheduler", cluster.scheduler_address),
                ("segment", "images", "--scheduler", cluster.scheduler_address, "--chunk-size", 64),
            ]
        ):
            status, printed, _ = shell(*run, "--model", "blind", "--out", f"out{number}")
            assert status == 0 and "; 0 table rows" in printed
        assert cluster.scheduler.n_tasks > 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("images --out new", "no outlined cells"),
        ("images --labels empty.tif --out new", "no outlined cells"),
        ("images --labels small.tif --out new", "must match"),
        ("images --labels grey.tif --out new", "not labels"),
        ("images --labels far.roi --out new", "lies outside"),
        ("images --labels labels", "Name the file"),
        ("images --labels labels --out damaged", "already exists"),
        ("images --labels labels --out labels/a.tif --overwrite", "is an input"),
        ("images --labels labels --channels 1,2 --out new", "have 1 channel"),
        ("images --labels labels --model tissue.json --out new", "tissue model"),
        ("images --labels labels --model damaged --out new", "damaged"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(shell, folder, discs, arguments, words):
    tifffile.imwrite("empty.tif", 0 * discs)
    tifffile.imwrite("small.tif", discs[1:])
    shutil.copy("images/a.tif", "grey.tif")
    replace(TOP_ROW, top=500, bottom=520).tofile("far.roi")
    (folder / "tissue.json").write_text('{"format": 1}')
    (folder / "damaged").write_bytes(Model.load().to_bytes()[:5000])
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    status, _, (line,) = shell("train", *arguments.split())
    assert status == 1 and words in line
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_corrections_count_outside_the_selected_area(picture, discs):
    image = corrected(overlaid(picture, discs), action="delete", objects="12")
    (example,) = TeachingInput(Request(image, selection=TOP_ROW), "volume").labelled()
    labels = example.labels[0]
    assert example.cells == 4
    assert (labels[discs == 12] == 0).all() and (labels[discs == 11] == UNKNOWN).all()


def test_only_the_corrected_frames_of_a_movie_are_examples(picture, discs):
    movie, labels = (
        replace(as_image(a), pixels=np.tile(a, (3, 1, 1, 1, 1))) for a in (picture, discs)
    )
    movie = replace(movie, overlay=list(label_rois(labels)))
    movie = corrected(movie, action="delete", objects="1", frame=2)
    assert [(e.field.t, e.cells) for e in TeachingInput(Request(movie), "volume").labelled()] == [
        (1, 11)
    ]


def test_a_few_outlined_slices_leave_the_others_unknown(picture, discs):
    labels = np.stack([discs * (z in (1, 4)) for z in range(6)])
    image = as_image(np.stack([picture] * 6))
    request = Request(image, marks={"labels": list(label_rois(as_image(labels)))})
    (example,) = TeachingInput(request, "volume").labelled()
    assert np.flatnonzero((example.labels != UNKNOWN).any(axis=(1, 2))).tolist() == [1, 4]


def test_corrections_and_their_undo_survive_new_objects(picture, discs, faulty):
    image = corrected(overlaid(picture, discs), action="merge", objects="9,10")
    image = corrected(image, action="delete", objects="12")
    found = np.roll(faulty, 1, axis=1)
    checked = np.zeros(discs.shape, bool)
    checked[:32] = True
    earlier, new = (read_objects(Request(each)) for each in (image, overlaid(picture, found)))
    renewed = as_saved(renew(earlier, new, {Field(0, 0, 0): checked})[0])
    labels = painted(renewed)
    assert np.array_equal(labels[:30], discs[:30]), "the checked area stays"
    assert np.array_equal(labels[36:64] > 0, found[36:64] > 0), "the rest is new"
    assert np.array_equal(labels == 9, np.isin(discs, (9, 10))) and not labels[discs == 12].any()

    labels = painted(corrected(corrected(renewed, action="undo"), action="undo"))
    assert all(np.array_equal(labels == n, discs == n) for n in (9, 10, 12))
