"""The options of a run over files, whichever command it applies."""

import re
from typing import Literal

from pydantic import field_validator

from demarcate.core.options import Options, option


class RunOptions(Options):
    basic = "overwrite recursive pattern plate_map readout"

    overwrite: bool = option(
        False,
        "Replace earlier results",
        "Replace results of other settings or changed inputs. Edited files are moved aside.",
    )
    recursive: bool = option(False, "Include subfolders", "Look in the subfolders of a folder too.")
    pattern: str | None = option(
        None,
        "File name pattern",
        "Gather files into images, as in {well}_s{site}_w{channel}.tif. The fields channel, slice "
        "and frame are axes, any other becomes a column, and * stands for anything. Left out, "
        "the names of common plate imagers are recognised.",
    )
    plate_map: str | None = option(
        None,
        "Plate map",
        "A workbook or CSV that says what is in each well or file, as a list or a grid. Its "
        "columns role, drug and dose give Z′ and dose curves.",
        role="file",
    )
    readout: str | None = option(
        None,
        "Column to plot",
        "Of summary.csv; curves are fitted to it too. Left out, it is the share of positive "
        "cells, the ratio, the spots, the first tissue class's share, or the count.",
    )
    voxel_size: str | None = option(
        None,
        "Voxel size",
        "Use this in place of the files' calibration: x,y or x,y,z, as in 0.2,0.2,1.5.",
        unit="µm",
    )
    planes: Literal["slices", "frames", "channels", "colours"] | None = option(
        None, "Planes are", "What the planes of a plain stack are, in place of what the file says."
    )
    project: Literal["max", "sharpest"] | None = option(
        None, "Project stacks", "Work on the maximum of each z stack, or on its sharpest plane."
    )
    workers: int | None = option(
        None,
        "Worker processes",
        "Left out, one for each core as memory allows, started only if the run is long.",
        ge=1,
        le=1024,
    )
    scheduler: str | None = option(
        None, "Dask scheduler", "The address of a Dask cluster whose workers see the same files."
    )
    chunk_size: int | None = option(
        None,
        "Chunk size",
        "Work in chunks of this side, and write OME-Zarr. Left out, only huge images are chunked.",
        unit="pixels",
        ge=16,
    )

    @field_validator("voxel_size")
    @classmethod
    def _check_voxel_size(cls, text: str | None) -> str | None:
        if text is None:
            return None
        parts = [part.strip() for part in text.split(",")]
        numbers = all(
            re.fullmatch(r"\d{0,9}\.?\d{1,20}", part) and float(part) > 0 for part in parts
        )
        if len(parts) not in (2, 3) or not numbers:
            raise ValueError("Write two or three positive sizes with decimal points: 0.2,0.2,1.5")
        return ",".join(str(float(part)) for part in parts)
