"""A results folder's summary and plot, in windows of ImageJ."""

from pathlib import Path

import pandas as pd

from demarcate.imagej import results
from demarcate.imagej.host import Host
from demarcate.imagej.window import Window
from demarcate.run.overview import PLOT, SUMMARY, TIME_PLOT


def show(host: Host, root: Path, only_open: bool = False) -> None:
    """They take the place of earlier ones. With `only_open`, no other window is opened."""
    for title, file in ((f"Plot of {root.name}", PLOT), (f"Time course of {root.name}", TIME_PLOT)):
        if earlier := Window.find(host, title):
            host.call("close", earlier.handle)
        if (earlier or not only_open) and (root / file).exists():
            host.call("show", root / file, title)
    table = f"Summary of {root.name}"
    if not only_open or results.rows(host, title=table):
        rows = pd.read_csv(root / SUMMARY, dtype={"file": str}).dropna(axis=1, how="all")
        results.show(host, table, "", rows)
