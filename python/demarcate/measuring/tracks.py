"""The numbers of each cell in each frame, of each track, and of the movie."""

import numpy as np
import pandas as pd

from demarcate.core.image import Calibration
from demarcate.objects.link_edits import DOUBTFUL_LINK


def with_tracks(
    table: pd.DataFrame, calibration: Calibration, frames: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with each cell's step since its last appearance, and that of the tracks."""
    unit = calibration.unit
    time = pd.Series(calibration.times(table["frame"].to_numpy()), table.index)
    table.insert(2, "parent", table.pop("parent"))
    moved = table.filter(["x", "y", "z"]).assign(time=time).groupby(table["id"]).diff()
    step = np.linalg.norm(moved.drop(columns="time").to_numpy(float), axis=1)
    table = table.drop(columns="unit").assign(step=step, speed=step / moved["time"], unit=unit)
    if calibration.interval:
        table.insert(3, "time", time)
        table["time_unit"] = calibration.time_unit
    time_unit = calibration.time_unit if calibration.interval else "frame"
    return table, track_table(table, frames - 1, calibration).assign(unit=unit, time_unit=time_unit)


def track_table(table: pd.DataFrame, last_frame: int, calibration: Calibration) -> pd.DataFrame:
    """A row for each track of a table that is in the order of its frames."""
    tracks = table.groupby("id").agg(
        parent=("parent", "first"),
        first_frame=("frame", "min"),
        last_frame=("frame", "max"),
        frames=("frame", "size"),
    )
    generation = {0: -1}
    for cell, mother in tracks.sort_values("first_frame")["parent"].items():
        generation[cell] = generation[mother] + 1
    divided = tracks.groupby("parent")["first_frame"].min().reindex(tracks.index)
    fate = np.where(tracks["last_frame"] == last_frame, "stays", "disappears")
    born = calibration.times(tracks["first_frame"])
    duration = calibration.times(tracks["last_frame"]) - born
    path = table.groupby("id")["step"].sum()
    places = table.filter(["x", "y", "z"]).groupby(table["id"])
    displacement = np.linalg.norm((places.last() - places.first()).to_numpy(float), axis=1)
    return tracks.assign(
        generation=tracks.index.map(generation),
        fate=np.where(divided.notna(), "divides", fate),
        duration=duration,
        mean_speed=path / duration.where(duration > 0),
        path_length=path,
        displacement=displacement,
        straightness=(displacement / path.where(path > 0)).clip(upper=1),
        cycle_time=(calibration.times(divided) - born).where(tracks["parent"] > 0),
        min_link_confidence=table.groupby("id")["link_confidence"].min(),
    ).reset_index()


def movie_facts(table: pd.DataFrame, tracks: pd.DataFrame) -> dict[str, float | int]:
    """One movie's row in a summary."""
    published = ("duration", "mean_speed", "path_length", "displacement", "straightness")
    medians = tracks[[*published, "cycle_time"]].median().dropna()
    return {
        "tracks": len(tracks),
        "divisions": int((tracks["fate"] == "divides").sum()),
        "doubtful_links": int((table["link_confidence"] < DOUBTFUL_LINK).sum()),
        **{f"median_{name}": float(value) for name, value in medians.items()},
    }


def edges_of(table: pd.DataFrame) -> np.ndarray:
    """(n, 2): the earlier and the later row of each link, in a table in the order of its frames."""
    rows = pd.Series(np.arange(len(table)), table.index).groupby(table["id"])
    earlier = rows.shift().fillna(table["parent"].map(rows.last())).to_numpy(float)
    later = np.flatnonzero(~np.isnan(earlier))
    return np.column_stack([earlier[later].astype(int), later])


def founders_of(table: pd.DataFrame) -> np.ndarray:
    """For each row, the ID of the first cell of its family."""
    founder: dict[int, int] = {}
    for cell, mother in table.drop_duplicates("id")[["id", "parent"]].to_numpy(int).tolist():
        founder[cell] = founder.get(mother, cell)
    return table["id"].map(founder).to_numpy(int)
