"""The scripts and macros of fiji-scripts, as they are shipped."""

import os
import shutil
import subprocess

import numpy as np
import psutil
import pytest
import tifffile
from jpype import JClass

from demarcate.catalogue import commands
from demarcate.imagej.plugin import scripts_folder
from demarcate.packaging.downloads import jar
from demarcate.packaging.package import jar_name
from tests.imagej.hosts import JAVA_OPTIONS
from tests.imagej.scenes import SPLIT, pair_and_single
from tests.support import PATCHER

SCRIPTS, MACROS = scripts_folder() / "scripts", scripts_folder() / "macros"


def run_script(menu, **given):
    """Let SciJava read the parameters and their defaults, and Jython run the file."""
    path = SCRIPTS / f"{menu.rstrip('.').replace(' ', '_')}.py"
    service = JClass("org.scijava.script.ScriptService")
    context = JClass("org.scijava.Context")(service, JClass("org.scijava.prefs.PrefService"))
    context.service(service).addAlias(JClass("ij.ImagePlus"))  # as Fiji does
    info = JClass("org.scijava.script.ScriptInfo")(context, str(path))
    jython = JClass("org.python.util.PythonInterpreter")()
    for item in info.inputs():
        value = given.pop(str(item.getName()), item.getDefaultValue())
        jython.set(item.getName(), value)
    assert not given, "the script does not declare these"
    jython.execfile(str(path))
    declared = (item for item in info.outputs() if item.getName() != "result")
    return [int(jython.get(item.getName()).asInt()) for item in declared]


def test_there_is_a_script_for_each_command():
    menus = {"Process Folder...", *(command.menu for command in commands().values())}
    assert {f"{path.stem.replace('_', ' ')}..." for path in SCRIPTS.iterdir()} == menus


def test_the_scripts(headless, demo, tmp_path):
    imp = headless.image(pair_and_single())
    assert run_script(SPLIT, imp=imp) == [3]
    assert headless.results().size() == 3
    assert run_script("Measure Objects...", imp=imp) == [3]
    assert run_script("Correct Objects...", imp=imp, action="delete", objects="1,3") == [1]
    assert run_script("Segment Cells...", imp=headless.open(demo / "image.tif"))[0] > 20
    assert run_script("Classify Tissue...", imp=headless.open(demo / "image.tif")) == [3]

    movie = headless.image(np.stack([pair_and_single()] * 3), shape=(1, 1, 3))
    assert run_script("Track Cells...", imp=movie)[0] >= 9
    assert headless.pixels(movie.getProperty("demarcate.labels")).max() == 3

    shutil.copy(demo / "mask.tif", tmp_path)
    folders = {"source": tmp_path, "target": tmp_path / "out"}
    run_script(
        "Process Folder...", **{k: JClass("java.io.File")(str(v)) for k, v in folders.items()}
    )
    assert (tmp_path / "out" / "labels" / "mask.tif").exists()


def test_the_batch_macro(anywhere, tmp_path):
    for name in ("a.tif", "b [1].TIFF"):
        tifffile.imwrite(tmp_path / name, pair_and_single())
    (tmp_path / "notes.txt").write_text("no image")
    anywhere.IJ.runMacroFile(str(MACROS / "Batch_Folder.ijm"), str(tmp_path))
    assert anywhere.IJ.openImage(str(tmp_path / "demarcate" / "a.tif")).getOverlay().size() == 3
    assert len((tmp_path / "demarcate" / "objects.csv").read_text().splitlines()) == 1 + 6


def server_job(ij_jar, plugins, jars, home, image):
    jars = [ij_jar, *map(jar, PATCHER), *jars]  # as Fiji's launcher has them
    command = ["java", *JAVA_OPTIONS, "-Djava.awt.headless=true", f"-Duser.home={home}"]
    command += [f"-javaagent:{jars[1]}=init", f"-Dplugins.dir={plugins}"]
    command += ["-cp", os.pathsep.join(map(str, jars)), "ij.ImageJ", "-batch"]
    return [*command, MACROS / "Server_Job.ijm", image]


def test_the_server_macro_fails_without_the_plugin(ij_jar, demo, tmp_path):
    command = server_job(ij_jar, tmp_path, [], tmp_path, demo / "mask.tif")
    job = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (job.returncode, "not installed" in job.stdout) == (1, True)


@pytest.mark.parametrize(
    ("name", "status"), [("mask", 0), ("image", 1), ("missing", 1), ("cut", 1)]
)
def test_the_server_macro_has_an_exit_status_and_leaves_no_worker(
    app, demo, tmp_path, name, status
):
    folder = shutil.copytree(demo, tmp_path / "job one")
    whole = (folder / "mask.tif").read_bytes()
    (folder / "cut.tif").write_bytes(whole[: len(whole) // 2])
    command = server_job(app.ij_jar, app.folder, [app.plugin], tmp_path, folder / f"{name}.tif")
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
        workers = set()
        while not psutil.wait_procs([job], timeout=0.2)[0]:
            workers.update(job.children())
        printed = job.stdout.read()
    assert job.returncode == status, printed
    assert (folder / "results" / "rois" / f"{name}.zip").exists() == (status == 0)
    assert ("not a mask" in printed) == (name == "image")
    assert ("truncated" in printed) == (name == "cut")
    assert workers
    left = psutil.wait_procs(workers, timeout=2)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)


def test_the_script_editor_finds_the_templates(headless):
    found = JClass("org.scijava.util.FileUtils").findResources(None, "script_templates", None)
    assert {"Demarcate/Segment_Cells.py", "Demarcate/Server_Job.ijm"} <= set(map(str, found))


@pytest.mark.parametrize("version", ["0.3.0", "0.3.0rc1", "1.10.2.dev4", "0.3.0.post1+g1f2"])
def test_the_updater_knows_every_version_as_one_jar(headless, version):
    plain = JClass("org.scijava.util.FileUtils").stripFilenameVersion(jar_name(version))
    assert plain == "Demarcate_.jar"
