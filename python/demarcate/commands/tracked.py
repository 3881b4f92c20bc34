"""Tracks as a command's outcome: on the input's own axes, with frames counted from 1."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
from roifile import ImagejRoi

from demarcate.commands.contract import Outcome
from demarcate.core.image import Image
from demarcate.io.colours import LABEL_LUT, label_colour
from demarcate.io.graphs import TrackGraph, write_geff, write_trackmate
from demarcate.io.outlines import Style, label_rois
from demarcate.io.rois import Place, place_of
from demarcate.io.tracks import track_rois, write_challenge
from demarcate.io.write import label_dtype
from demarcate.measuring.totals import Measured
from demarcate.tracking import plots
from demarcate.tracking.challenge import break_at_gaps
from demarcate.tracking.edits import write_edits
from demarcate.tracking.result import Tracks
from demarcate.tracking.tables import edges_of, founders_of, movie_facts


def label_movie(tracks: Tracks, name: str, along_z: bool = False) -> Image:
    """The labels, read a frame at a time. Time runs along the frames, or `along_z`."""
    length, block = tracks.shape[0], (1, *(1, *tracks.shape[1:-2])[-1:], 1, *tracks.shape[-2:])
    dtype = label_dtype(max(int(ids.max(initial=0)) for ids in tracks.lineage.tracks))

    def read(block_id: tuple[int, ...]) -> np.ndarray:
        return tracks.frame(block_id[0] + block_id[1]).astype(dtype).reshape(block)

    shape = (1, length, *block[2:]) if along_z else (length, *block[1:])
    chunks, meta = da.core.normalize_chunks(block, shape), np.empty((0,) * 5, dtype)
    pixels = da.map_blocks(read, name=f"tracks-{uuid4()}", chunks=chunks, meta=meta)
    return Image(pixels, name, tracks.calibration, lut=LABEL_LUT)


class TrackResults:
    """Each result is made when it is asked for."""

    def __init__(self, tracks: Tracks, labels: Image, backdrop: Image) -> None:
        self.tracks, self.labels, self.backdrop = tracks, labels, backdrop
        self.calibration = labels.calibration
        self.along_z = tracks.shape[0] > labels.frames
        self.time_unit = self.calibration.time_unit if self.calibration.interval else "frame"

    def outcome(self, notes: Sequence[str], plotted: str = "speed") -> Outcome:
        """`plotted` is the column whose course is drawn."""
        table, calibration = self.tracks.table, self.calibration
        shown = table if calibration.interval else self.table()
        plots.check_column(table, plotted)
        files = {
            "ctc": self.write_challenge,
            "trackmate.xml": self.write_trackmate,
            "geff.geff": lambda path: write_geff(path, self._graph),
        }
        if self.tracks.edits:
            files["edits.json"] = lambda path: write_edits(path, self.tracks.edits)
        return Outcome(
            self.labels,
            self.table,
            self.rois,
            self.backdrop,
            drawings={"trails": self.trails},
            pictures={
                "lineages": lambda: plots.lineage_picture(self.track_table()),
                "trajectories": lambda: plots.picture_of(
                    plots.draw_trajectories, table, calibration
                ),
                "plots": lambda: plots.picture_of(plots.draw_course, shown, plotted, calibration),
            },
            tables={"tracks": self.track_table},
            files=files,
            notes=[*notes, *self.tracks.notes],
            facts=movie_facts(table, self.tracks.tracks),
        )

    def table(self) -> pd.DataFrame:
        table = self.tracks.table
        table = table.assign(frame=table["frame"] + 1, unit=self.calibration.unit)
        if self.calibration.interval:
            table.insert(3, "time", (table["frame"] - 1) * self.calibration.interval)
            table["time_unit"] = self.time_unit
        return table

    def measured(self) -> Measured:
        measured = self.tracks.measured
        if (spots := measured.tables.get("spots")) is None:
            return measured
        spots = spots.assign(frame=spots["frame"] + 1, unit=self.calibration.unit)
        return replace(measured, tables=measured.tables | {"spots": spots})

    def track_table(self) -> pd.DataFrame:
        table = self.tracks.tracks.assign(unit=self.calibration.unit, time_unit=self.time_unit)
        table[["first_frame", "last_frame"]] += 1
        return table

    def rois(self) -> Iterator[ImagejRoi]:
        parents, table = self.tracks.parents, self.tracks.table
        confidence = table.set_index(["frame", "id"])["link_confidence"].to_dict()

        def style(cell: int) -> Style:
            return Style(str(cell), label_colour(cell), {"parent": parents.get(cell, 0)})

        for roi in label_rois(self.labels, style, self.backdrop):
            t, z, _ = place_of(roi, self.backdrop)
            time = (z if self.along_z else t) or 0
            roi.props += f"frame: {time + 1}\n"
            if not math.isnan(sure := confidence[time, int(roi.name)]):
                roi.props += f"link_confidence: {sure:.4f}\n"
            yield roi

    def trails(self) -> Iterator[ImagejRoi]:
        z = None if len(self.tracks.shape) == 4 else 0
        places = [Place(0, t) if self.along_z else Place(t, z) for t in range(self.tracks.shape[0])]
        return track_rois(self.tracks.table, self.calibration, places, self.backdrop)

    def write_challenge(self, folder: Path) -> None:
        lineage, rows = break_at_gaps(self.tracks.lineage)
        length = self.tracks.shape[0]
        frames = (self.tracks.frame(t, lineage) for t in range(length))
        write_challenge(folder, frames, length, rows)

    def write_trackmate(self, path: Path) -> None:
        write_trackmate(path, self._graph, f"../overlays/{path.stem}.tif")

    @cached_property
    def _graph(self) -> TrackGraph:
        table, labels = self.tracks.table, label_movie(self.tracks, "")
        return TrackGraph(table, edges_of(table), founders_of(table), labels)


def outcome_of(tracks: Tracks, name: str) -> Outcome:
    """For tracks that have no input beside them: the overlay file shows the labels."""
    labels = label_movie(tracks, name)
    return TrackResults(tracks, labels, labels).outcome(())
