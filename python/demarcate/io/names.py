"""File names: which are images, what an image is called, and the order that people expect."""

import re
from pathlib import Path

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".lsm", ".stk")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif")
VENDOR_SUFFIXES = (".czi", ".nd2", ".lif")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, *PICTURE_SUFFIXES, *VENDOR_SUFFIXES, ".zarr")
ROI_SUFFIXES = (".roi", ".zip", ".geojson")
FIJI_FORMATS = "czi|nd2|lif|lof|lsm|zvi|oib|oif|oir|vsi|ims|dv|r3d|stk|ics|ome|nrrd|mrc|dm3|dm4|dcm"
FIJI_FORMATS += "|pic|ipl|flex|sld|svs|ndpi|scn"
"""Bio-Formats also claims .txt, .csv, .xml and the like, which in most folders are no images."""


def is_zarr(path: Path) -> bool:
    """Whether the folder is a Zarr array or group, whatever it is called."""
    return any((path / name).is_file() for name in ("zarr.json", ".zattrs", ".zarray", ".zgroup"))


def is_litter(path: Path) -> bool:
    """Whether it is a file that macOS or Windows leaves in the folders that it shows."""
    return path.name.startswith("._") or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")


def is_slide_photo(series_name: str) -> bool:
    """Whether Bio-Formats has named a series as the picture of a slide's label or of all of it."""
    return bool(re.search(r"(?i)\b(label|macro|macro mask|thumbnail) image\W*$", series_name))


def image_name(path: Path) -> str:
    """The file's name without ".tif", ".ome.tif" or the like."""
    stem = path.stem if path.suffix.lower() in IMAGE_SUFFIXES + ROI_SUFFIXES else path.name
    return re.sub(r"(?i)(?<=.)\.ome$", "", stem)


def natural_key(path: Path | str) -> list[tuple[str, int]]:
    """Sort "t2" before "t10"."""
    runs = re.findall(r"(\D*)(\d*)", str(path).casefold())
    return [(text, int(digits or -1)) for text, digits in runs]


def list_files(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The folder's own files of these kinds, in natural order, without hidden ones."""
    found = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    )
    return sorted(found, key=lambda path: (natural_key(path.name), path.name))


def file_name(title: str) -> str:
    """A window's title, without what no file's name may hold."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", title).strip(". ") or "image"
