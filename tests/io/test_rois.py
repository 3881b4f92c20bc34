import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from roifile import ROI_TYPE, ImagejRoi

from demarcate import InputError
from demarcate.core.image import Image
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import is_area
from demarcate.io.raster import roi_mask, roi_pixels
from demarcate.io.rois import Place, place_of, read_rois, write_rois
from tests.support import imagej_class, label_rois

planes = arrays(
    np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 3)
)


def in_imagej(roi):
    return imagej_class("ij.io.RoiDecoder").openFromByteArray(roi.tobytes())


def filled_by_imagej(java_roi, shape):
    processor = imagej_class("ij.process.ByteProcessor")(shape[1], shape[0])
    processor.setValue(1)
    processor.fill(java_roi)
    return np.array(processor.getPixels()).reshape(shape) == 1


@given(planes)
def test_every_roi_fills_exactly_its_label(plane):
    rois = list(label_rois(Image(plane[None, None, None])))
    assert [int(roi.name) for roi in rois] == [n for n in np.unique(plane).tolist() if n]
    for roi in rois:
        wanted = plane == roi.properties["id"]
        assert np.array_equal(filled_by_imagej(in_imagej(roi), plane.shape), wanted)
        assert np.array_equal(roi_mask(ImagejRoi.frombytes(roi.tobytes()), plane.shape), wanted)


def test_coordinates_past_16_bits_are_kept():
    plane = np.zeros((4, 70_000), np.uint8)
    plane[1:3, 69_000:69_005] = 1
    (roi,) = label_rois(Image(plane[None, None, None]))
    assert np.array_equal(filled_by_imagej(in_imagej(roi), plane.shape), plane == 1)


@given(st.tuples(*[st.integers(1, 3)] * 3), st.data())
def test_a_roi_is_found_where_it_was_put(stack, data):
    index = tuple(data.draw(st.integers(0, n - 1)) for n in stack)
    pixels = np.zeros((*stack, 2, 2), np.uint8)
    pixels[index] = 1
    (roi,) = label_rois(Image(pixels))
    place = place_of(roi, Image(pixels))
    assert [i for i in np.ndindex(stack) if place.covers(*i)] == [index]


def test_users_areas_fill_as_in_imagej(user_files):
    paths = [*user_files.glob("*.roi"), *user_files.glob("*.zip")]
    areas = [roi for path in paths for roi in read_rois(path) if is_area(roi)]
    assert len(areas) >= 12
    for roi in areas:
        theirs = filled_by_imagej(in_imagej(roi), (700, 700))
        assert (roi_mask(roi, (700, 700)) != theirs).sum() <= 0.002 * theirs.sum(), roi.name


def test_drawn_shapes_fill_as_in_imagej():
    plain, oval = imagej_class("ij.gui.Roi"), imagej_class("ij.gui.OvalRoi")
    knots = imagej_class("java.awt.Polygon")([10, 60, 70, 20], [10, 5, 60, 50], 4)
    spline = imagej_class("ij.gui.PolygonRoi")(knots, plain.POLYGON)
    spline.fitSpline()
    exact = [plain(-3, 4, 20, 9), oval(5, 6, 31, 20), oval(70, -4, 20, 20)]
    curved = [plain(5, 5, 60, 40, 20), imagej_class("ij.gui.ShapeRoi")(oval(5, 6, 51, 40)), spline]
    for rois, slack in ((exact, 0), (curved, 0.02)):
        for roi in rois:
            ours = ImagejRoi.frombytes(bytes(imagej_class("ij.io.RoiEncoder").saveAsByteArray(roi)))
            theirs = filled_by_imagej(roi, (80, 80))
            assert (roi_mask(ours, (80, 80)) != theirs).sum() <= slack * theirs.sum(), roi


def test_imagej_draws_an_ellipsoid_slice_by_slice():
    shape, spacing = (11, 60, 70), np.array([2.0, 0.5, 0.5])
    centre, form = np.array([10.0, 15, 17]), np.array([[50.0, 15, 5], [15, 90, 40], [5, 40, 140]])
    offsets = np.moveaxis(np.indices(shape), 0, -1) * spacing - centre
    inside = np.einsum("...i,ij,...j", offsets, np.linalg.inv(form), offsets) <= 1
    stack, drawn = Image(np.zeros((1, 11, 1, 60, 70))), np.zeros(shape, bool)
    for roi in ellipse_rois((centre[None], form[None]), [1], spacing, Place(0), stack):
        drawn[roi.position - 1] = filled_by_imagej(in_imagej(roi), shape[1:])
    assert (drawn != inside).sum() < 0.01 * inside.sum()


def test_names_stay_names_in_a_zip(tmp_path):
    names = ["../../x", "=1+1", "same", "same", 'run("Quit");']
    write_rois(tmp_path / "a.zip", [ImagejRoi.frompoints([[0, 0], [3, 4]], name=n) for n in names])
    assert [roi.name for roi in read_rois(tmp_path / "a.zip")] == names


@pytest.mark.parametrize("name", ["a.roi", "a.zip"])
def test_a_damaged_roi_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"Iout")
    with pytest.raises(InputError, match="damaged"):
        read_rois(tmp_path / name)


@given(
    corners=st.lists(st.tuples(st.integers(-9, 49), st.integers(-9, 49)), min_size=3, max_size=6),
    kind=st.sampled_from([ROI_TYPE.POLYGON, ROI_TYPE.POLYLINE, ROI_TYPE.POINT]),
    thickness=st.integers(0, 7),
    origin=st.tuples(st.integers(0, 25), st.integers(0, 25)),
)
def test_a_window_of_a_roi_is_a_crop_of_the_whole(corners, kind, thickness, origin):
    roi = ImagejRoi.frompoints(corners)
    roi.roitype, roi.stroke_width = kind, thickness
    whole = roi_mask(roi, (40, 40))[origin[0] :, origin[1] :]
    assert np.array_equal(roi_mask(roi, (12, 15), origin), whole[:12, :15])


def test_a_line_is_as_thick_as_its_stroke():
    roi = ImagejRoi(roitype=ROI_TYPE.LINE, x1=2, y1=10, x2=30, y2=10, stroke_width=5)
    assert np.flatnonzero(roi_mask(roi, (20, 40))[:, 15]).tolist() == [8, 9, 10, 11, 12]


def from_imagej(java_roi):
    return ImagejRoi.frombytes(bytes(imagej_class("ij.io.RoiEncoder").saveAsByteArray(java_roi)))


@pytest.mark.parametrize("kind", ["Roi", "OvalRoi"])
@pytest.mark.parametrize("left", [60_520, 61_000, 65_520, 70_000, 140_000])
def test_rectangles_and_ovals_far_to_the_right_mark_their_pixels(kind, left):
    shape = imagej_class(f"ij.gui.{kind}")
    wanted = filled_by_imagej(shape(4, 2, 31, 20), (30, 40))
    assert np.array_equal(
        roi_mask(from_imagej(shape(left, 2, 31, 20)), (30, 40), (0, left - 4)), wanted
    )


def test_wide_lines_cover_what_they_do_in_imagej():
    roi, line = imagej_class("ij.gui.Roi"), imagej_class("ij.gui.Line")
    knots = imagej_class("java.awt.Polygon")([15, 60, 62, 20], [15, 12, 60, 50], 4)
    bent = imagej_class("ij.gui.PolygonRoi")(knots, roi.POLYLINE)
    for drawn in (line(20, 30, 40, 30), line(20, 20, 50, 45), bent):
        drawn.setStrokeWidth(15)
        ours = roi_mask(from_imagej(drawn), (80, 80))
        theirs = filled_by_imagej(roi.convertLineToArea(drawn), (80, 80))
        assert (ours != theirs).sum() <= 0.01 * theirs.sum(), drawn


def test_a_mutated_roi_is_refused_or_marks_pixels(tmp_path, user_files):
    paths = [*user_files.glob("*.roi"), *user_files.glob("*.zip")]
    rois = [roi for path in sorted(paths) for roi in read_rois(path)[:4]]
    rois += label_rois(Image(np.pad([[0]], 2, constant_values=1)[None, None, None]))
    rois.append(ImagejRoi(roitype=ROI_TYPE.LINE, x1=2, y1=10, x2=30, y2=10, stroke_width=5))
    rng, refused = np.random.default_rng(0), 0
    for n in range(700):
        data = np.frombuffer(rois[n % len(rois)].tobytes(), np.uint8).copy()
        data[rng.integers(4, min(len(data), 160), 3)] = rng.integers(0, 256, 3)
        (tmp_path / "a.roi").write_bytes(data.tobytes())
        try:
            (roi,) = read_rois(tmp_path / "a.roi")
        except InputError:
            refused += 1
            continue
        rows, columns = roi_pixels(roi, (64, 64))
        assert ((rows >= 0) & (rows < 64) & (columns >= 0) & (columns < 64)).all()
    assert 0 < refused < 450
