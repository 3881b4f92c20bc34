"""The plugin in this process's own JVM, which scyjava or pyimagej has started."""

import atexit
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import jpype
import numpy as np
from jpype import JClass

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.progress import listening, logging_to
from demarcate.imagej import settings
from demarcate.imagej.dialog import task_for
from demarcate.imagej.host import Host
from demarcate.imagej.macro import show
from demarcate.imagej.menu import entries
from demarcate.imagej.plugin import JAR_NAME, build, plugin_version
from demarcate.imagej.window import temporary_tiff
from demarcate.imagej.worker import handle
from demarcate.inputs.arrays import as_image, has_named_axes


@cache
def _loader() -> Any:
    """The class loader that has the plugin: ImageJ's if it is installed, or else a new one."""
    if not jpype.isJVMStarted():
        raise InputError("Java is not running. Start it with imagej.init() or scyjava first.")
    try:
        imagej = JClass("ij.IJ")
    except TypeError:
        raise InputError("ij.jar is not on Java's class path. Add it before Java starts.") from None
    loader = imagej.getClassLoader()
    try:
        version = str(JClass(loader.loadClass("org.demarcate.Installation")).version())
    except JClass("java.lang.ClassNotFoundException"):
        return _compiled_loader(loader)
    if version != plugin_version():
        raise InputError(
            f"This ImageJ has the plugin of Demarcate {version}, and this is {plugin_version()}. "
            "Run `demarcate install` or `demarcate uninstall`, and start Python again."
        )
    return loader


def _compiled_loader(parent: Any) -> Any:
    file = JClass("java.io.File")
    # Fiji's patcher defines ImageJ's classes itself, so only their resources lead to the jar.
    resource = JClass("ij.IJ").class_.getResource("IJ.class").openConnection()
    ij_jar = Path(str(file(resource.getJarFileURL().toURI()).getPath()))
    home = Path(str(JClass("java.lang.System").getProperty("java.home")))
    scratch = tempfile.TemporaryDirectory(prefix="demarcate-", ignore_cleanup_errors=True)
    atexit.register(scratch.cleanup)
    jar = Path(scratch.name, JAR_NAME)
    jar.write_bytes(build(ij_jar, home.parent if home.name == "jre" else home))
    return JClass("java.net.URLClassLoader")([file(str(jar)).toURI().toURL()], parent)


@cache
def _plugin_class(name: str) -> Any:
    return JClass(_loader().loadClass(f"org.demarcate.{name}"))


def _host(java_host: Any) -> Host:
    as_bytes = jpype.JArray(jpype.JByte)
    return Host(lambda call: bytes(java_host.apply(as_bytes(call))), in_process=True)


def _serve(request: Any, java_host: Any) -> Any:
    return jpype.JArray(jpype.JByte)(handle(bytes(request), _host(java_host)))


def serve() -> None:
    """Answer the plugin's requests here, and give ImageJ the commands if it lacks them."""
    handler = jpype.JProxy("java.util.function.BiFunction", {"apply": _serve})
    _plugin_class("Bridge").serve(handler)
    menu = _plugin_class("MenuEntries")
    if _loader() != JClass("ij.IJ").getClassLoader():
        menu.adoptLoader()
        _lend_loader_to_threads()
    for entry in entries():
        menu.add(entry.submenu, entry.label, entry.plugin)


def _lend_loader_to_threads() -> None:
    """A script imports through its thread's loader, which a new thread takes from its maker."""
    threads, parents, loader = JClass("java.lang.Thread"), [], _loader()
    while (loader := loader.getParent()) is not None:
        parents.append(loader)
    for thread in threads.getAllStackTraces().keySet():
        if thread == threads.currentThread() or thread.getContextClassLoader() in parents:
            with suppress(JClass("java.lang.SecurityException")):  # one of Java's own
                thread.setContextClassLoader(_loader())


def run(name: str, image: Any, options: Mapping[str, Any]) -> Any:
    """Run a command on an image, and return its overlay. Errors stay Python's own."""
    imp = imageplus(image)
    java_host = _plugin_class("Host")(imp)
    values = {key: _text(java_host, key, value) for key, value in options.items()}
    host = _host(java_host)
    JClass("ij.IJ").resetEscape()
    try:
        with listening(host.progress), logging_to(host.log):
            task_for(name, host).perform(settings.with_loaded(name, values))
    finally:
        JClass("ij.IJ").showProgress(1.0)
    return imp.getOverlay()


def _text(java_host: Any, name: str, value: Any) -> str:
    if isinstance(value, PathLike):
        return str(fspath(value))
    if _is_image(value):
        value = imageplus(value)
    if isinstance(value, list | tuple):
        if not value or not all(isinstance(item, JClass("ij.gui.Roi")) for item in value):
            return ",".join(map(str, value))
        value = jpype.JArray(JClass("ij.gui.Roi"))(value)
    if isinstance(value, jpype.JObject):
        return str(java_host.give(name, value))
    return show(value.item() if hasattr(value, "item") else value)


def _is_image(value: Any) -> bool:
    """Whether an option's value is pixels, and no name, number or ROIs."""
    if isinstance(value, jpype.JObject):
        return _is_dataset(value)
    return isinstance(value, Image) or getattr(value, "ndim", 0) >= 2


def imageplus(data: Any) -> Any:
    """Whatever a pyimagej user holds, as an ImagePlus."""
    _loader()  # it says so if Java or ImageJ is missing
    if isinstance(data, JClass("ij.ImagePlus")):
        return data
    if _is_dataset(data):
        return _of_dataset(data)
    if isinstance(data, jpype.JObject) or not (_is_image(data) or has_named_axes(data)):
        raise InputError(
            "The image must be an ImagePlus, a Dataset, an xarray, an array or a path, "
            f"not {type(data).__name__}."
        )
    rgb = not has_named_axes(data) and data.ndim > 2 and data.shape[-1] == 3
    image = replace(as_image(data, -1), rgb=True) if rgb else as_image(data)
    if image.pixels.dtype.kind in "iu" and np.asarray(image.pixels.max()) > 2**24:
        raise InputError("ImageJ has no pixel type for whole numbers above 16,777,216.")
    with temporary_tiff(image) as path:
        imp = JClass("ij.io.Opener")().openImage(str(path))
    imp.setFileInfo(None)
    imp.setTitle(image.name)
    return imp


def _is_dataset(value: Any) -> bool:
    """Plain ImageJ has no such class to ask."""
    return any(kind.__name__ == "net.imagej.Dataset" for kind in type(value).__mro__)


def _of_dataset(dataset: Any) -> Any:
    """ImageJ2 takes an axis with no name for channels. Here it is depth, as in an array."""
    converter = dataset.context().service(JClass("org.scijava.convert.ConvertService"))
    imp = converter.convert(dataset, JClass("ij.ImagePlus"))
    axes = {str(dataset.axis(index).type()) for index in range(dataset.numDimensions())}
    if imp.getNChannels() == 1 or axes & {"Channel", "Z"}:
        return imp
    volume = JClass("ij.ImagePlus")(imp.getTitle(), imp.getStack())
    volume.setDimensions(1, imp.getNChannels(), imp.getNFrames())
    volume.setCalibration(imp.getCalibration())
    return volume
