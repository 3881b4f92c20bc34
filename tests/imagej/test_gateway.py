"""A full Fiji under pyimagej. These run only when DEMARCATE_FIJI names a Fiji folder."""

import base64

import numpy as np
import pytest
import xarray
from jpype import JClass

import demarcate
from demarcate.imagej.plugin import scripts_folder
from demarcate.io.read import read_image
from tests.imagej.scenes import SPLIT, balls, pair_and_single, shell_labels


def test_function_plugin_and_macro_give_the_shells_labels(gateway, demo, tmp_path):
    ij, expected = gateway.gateway, shell_labels("split", demo / "mask.tif", tmp_path, count=2)
    first, second = (gateway.open(demo / "mask.tif") for _ in range(2))
    demarcate.imagej.split(first, count=2)
    ij.py.run_plugin(SPLIT, {"count": 2}, imp=second)
    macro = f'#@ String path\n#@ String out\nopen(path); run("{SPLIT}", "count=2"); save(out);'
    ij.py.run_macro(macro, {"path": str(demo / "mask.tif"), "out": str(tmp_path / "saved.tif")})
    for imp in (first, second, gateway.open(tmp_path / "saved.tif")):
        assert np.array_equal(gateway.filled(imp), expected)
    assert not gateway.workers()


def test_a_bad_option_stops_a_macro(gateway):
    macro = f'newImage("m", "8-bit", 9, 9, 1); run("{SPLIT}", "cuont=2"); print("went on");'
    gateway.macro(macro)
    assert "'cuont'" in gateway.log() and "went on" not in gateway.log()


def run_shipped_script(fiji):
    path = JClass("java.io.File")(str(scripts_folder() / "scripts" / "Split_Touching_Objects.py"))
    inputs = {"imp": fiji.image(pair_and_single()), "count": JClass("java.lang.Integer")(2)}
    inputs |= {"splitting": 0.0, "table": False}
    module = fiji.gateway.script().run(path, True, fiji.gateway.py.to_java(inputs)).get()
    return module.getOutput("areas")


def test_a_shipped_script_runs_in_fijis_own_script_service(fiji):
    assert run_shipped_script(fiji) == 4 and fiji.workers()


def test_scripts_find_a_plugin_that_is_only_registered(gateway):
    assert [run_shipped_script(gateway) for _ in range(3)] == [4] * 3
    assert not gateway.workers()


def test_a_dataset_is_an_image_and_its_unnamed_axis_is_depth(gateway):
    volume = balls((30, 40, 90), (15, 20, 18), (15, 20, 38), (15, 20, 72), radius=11)
    for data in (volume, xarray.DataArray(volume, dims=("pln", "row", "col"))):
        dataset = gateway.gateway.py.to_dataset(data)
        overlay = demarcate.imagej.split(dataset, image=dataset)
        assert {str(roi.getName()) for roi in overlay} == {"1", "2", "3"}


def test_a_script_of_python_mode(gateway):
    imp = gateway.image(pair_and_single())
    script = "#@ ImagePlus imp\nimport demarcate\ndemarcate.imagej.split(imp)\n"
    languages = gateway.gateway.script().getLanguages()
    # Its name has changed between versions of Fiji, and its class has not.
    found = [x for x in languages if x.getClass().getSimpleName() == "PythonScriptLanguage"]
    if not found:
        pytest.skip("this Fiji has no Python mode")
    reader = JClass("java.io.StringReader")(script)
    info = JClass("org.scijava.script.ScriptInfo")(gateway.gateway.context(), "script.py", reader)
    info.setLanguage(found[0])
    gateway.gateway.script().run(info, True, "imp", imp).get()
    assert imp.getOverlay().size() == 3


def ome_xml(*planes):
    images = "".join(
        f"""<Image ID="Image:{i}"><Pixels ID="Pixels:{i}" DimensionOrder="XYCZT" Type="uint8"
        SizeX="{plane.shape[1]}" SizeY="{plane.shape[0]}" SizeC="1" SizeZ="1" SizeT="1"
        PhysicalSizeX="0.5" PhysicalSizeY="0.5"><Channel ID="Channel:{i}:0"/>
        <BinData BigEndian="false" Length="{4 * -(-plane.size // 3)}"
        >{base64.b64encode(plane.tobytes()).decode()}</BinData></Pixels></Image>"""
        for i, plane in enumerate(planes)
    )
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{space}">{images}</OME>'


def test_process_folder_reads_every_series_through_bio_formats(gateway, fiji_folder, tmp_path):
    if not any(fiji_folder.glob("jars/**/formats-gpl*.jar")):
        pytest.skip("this Fiji has no Bio-Formats")
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    (source / "plate.ome").write_text(ome_xml(pair_and_single(), pair_and_single()[:, :70]))
    (source / "broken.czi").write_bytes(b"not an image")
    (source / "notes.txt").write_text("not an image")
    gateway.macro(f'run("Process Folder...", "input=[{source}] output=[{out}]");')
    assert "2 done, 0 done before, 1 failed" in gateway.log()
    labels = [read_image(path) for path in sorted((out / "labels").iterdir())]
    assert [(each.pixels.max(), each.calibration.x) for each in labels] == [(3, 0.5), (2, 0.5)]
