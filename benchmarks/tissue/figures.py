"""The figures of the comparison with Kopriva et al."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from training.tissue.images import LabelledTissue
from training.tissue.scoring import dice, renamed

CEILING = "Best per-pixel rule"
_CLAIMED_SNRS = (14, 18, 29)
"""From which the paper finds σ² = 0.1, 0.01 and 0.001 correct."""
_STAINS = np.array([(90, 90, 90), (250, 250, 250), (235, 140, 180), (80, 40, 140)], np.uint8)
"""Unlabelled, empty, eosin-rich and haematoxylin-rich."""


def accuracy_against_snr(table: pd.DataFrame, families: Collection[str]) -> Figure:
    """One panel for each factorisation, with a curve for each σ², and one for the other methods."""
    figure = Figure(figsize=(12, 8), layout="constrained")
    panels = {name: [row for row in table.index if row.startswith(name)] for name in families}
    panels["Rivals at their best, and the default"] = [
        row for row in table.index if not row.startswith((*families, CEILING))
    ]
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (title, rows) in zip(grid.flat, panels.items(), strict=True):
        curves = [
            axes.plot(100 * table.loc[row], "o-", ms=3, label=row.removeprefix(f"{title}, "))[0]
            for row in rows
        ]
        if title in families:
            for curve, snr in zip(curves, _CLAIMED_SNRS, strict=True):
                axes.axvline(snr, color=curve.get_color(), linestyle=":")
        axes.plot(100 * table.loc[CEILING], "k--", linewidth=1, label=CEILING)
        axes.set(title=title, xlabel="SNR (dB)", ylabel="Pixels right (%)", ylim=(0, 103))
        axes.label_outer()
        axes.legend(loc="lower right", fontsize="small", ncols=1 + len(rows) // 5)
    figure.suptitle("The five-colour image. Dotted: the SNR from which the paper finds σ² correct.")
    return figure


def coherence_against_width(table: pd.DataFrame) -> Figure:
    """μ and μ_avg after the kernel map, against their values before it in the first row."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, image in zip(figure.subplots(1, 2), table.columns.unique(0), strict=True):
        for name, values in table[image].items():
            (curve,) = axes.semilogx(values.iloc[1:], "o-", ms=3, label=f"{name}, mapped")
            axes.axhline(values.iloc[0], color=curve.get_color(), ls=":", label=f"{name}, RGB")
        axes.set(title=image, xlabel="σ²", ylabel="Coherence", ylim=(-0.03, 1.03))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def unstained_tiles(
    tiles: Sequence[LabelledTissue],
    twins: Sequence[np.ndarray],
    maps: Mapping[str, list[np.ndarray]],
) -> Figure:
    """A row for each tile: itself, its stained twin, the proxy labels, and each method's map."""
    titles = ["Unstained", "H&E twin", "Proxy labels", *maps]
    figure = Figure(figsize=(1.5 * len(titles), 1.65 * len(tiles) + 0.3))
    margins = {"left": 0.005, "right": 0.995, "wspace": 0.04, "hspace": 0.16}
    margins |= {"bottom": 0.2 / figure.get_figheight(), "top": 1 - 0.3 / figure.get_figheight()}
    grid = figure.subplots(len(tiles), len(titles), squeeze=False, gridspec_kw=margins)
    for number, (row, (name, image, truth)) in enumerate(zip(grid, tiles, strict=True)):
        found = [labels[number] for labels in maps.values()]
        pictures = [(image / np.quantile(image, 0.998)).clip(0, 1), twins[number], _STAINS[truth]]
        pictures += [_STAINS[renamed(truth, labels)] for labels in found]
        captions = [name, "", "", *(f"Dice {dice(truth, labels):.2f}" for labels in found)]
        for axes, picture, caption in zip(row, pictures, captions, strict=True):
            axes.imshow(picture)
            axes.set_axis_off()
            axes.text(0.5, -0.02, caption, ha="center", va="top", size=8, transform=axes.transAxes)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, size=9)
    return figure
