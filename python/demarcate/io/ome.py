"""What the XML of an OME-TIFF says: the files of a set, and the size of a voxel and a frame."""

from pathlib import Path
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration
from demarcate.io.calibration import convert, in_seconds, median_step, positive
from demarcate.io.names import natural_key


def metadata_file(xml: str, path: Path) -> Path | None:
    """The master or companion file that holds the XML of `path`, if that is beside it."""
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    other = (
        path.with_name(Path(pointer.attrib["MetadataFile"]).name) if pointer is not None else None
    )
    return other if other and other.is_file() else None


def set_files(xml: str, path: Path) -> list[Path]:
    """The files that the XML lists, in natural order. A copy under another name stands alone."""
    listed = ElementTree.fromstring(xml).iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    files = {path.parent / uuid.get("FileName", path.name) for uuid in listed}
    return sorted(files, key=natural_key) if path in files else [path]


def ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element:
    """The element of one series. Images without pixels are no series, so its name counts too."""
    images, name = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image"), series.name
    index = next(n for n, each in enumerate(tiff.series) if each is series)
    image = next((each for each in images[index:] if each.get("Name") == name), images[index])
    pixels = image.find("{*}Pixels")
    if pixels is None:
        raise InputError("The file's OME-XML describes no pixels. Export it again.")
    return pixels


def ome_calibration(pixels: ElementTree.Element) -> Calibration:
    sizes, timing = pixels.attrib, _interval(pixels)
    if "PhysicalSizeX" not in sizes:
        return Calibration(1.0, 1.0, 1.0, "pixel", *timing)
    unit = sizes.get("PhysicalSizeXUnit", "µm")

    def size(axis: str) -> float:
        key = f"PhysicalSize{axis}" if f"PhysicalSize{axis}" in sizes else "PhysicalSizeX"
        return convert(positive(sizes[key]), sizes.get(f"{key}Unit", "µm"), unit)

    return Calibration(size("Z"), size("Y"), size("X"), unit, *timing, "PhysicalSizeZ" not in sizes)


def _interval(pixels: ElementTree.Element) -> tuple[float, str]:
    """By the time stamps. Micro-Manager's `TimeIncrement` is only what the user asked for."""
    stamps: dict[int, float] = {}
    unit = "s"
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        stamps.setdefault(int(plane.attrib["TheT"]), float(plane.attrib["DeltaT"]))
        unit = plane.get("DeltaTUnit", "s")
    if step := median_step(stamps):
        return in_seconds(step, unit)
    return in_seconds(float(pixels.get("TimeIncrement", 0)), pixels.get("TimeIncrementUnit", "s"))
