"""The areas and spectra of classes, from sums that add up over windows, and their plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from demarcate.tissue.ekm import Coherence, coherence
from demarcate.tissue.legend import Legend
from demarcate.tissue.model import TissueModel

_LONGEST_NAME = 30


@dataclass(frozen=True, eq=False)
class Spectra:
    """The mean spectrum of each class that has pixels, one in each row."""

    classes: Legend
    measured: np.ndarray
    mapped: np.ndarray
    sigma2: float

    @classmethod
    def of(cls, model: TissueModel, totals: np.ndarray) -> Self:
        """From the `tally` of an image that `model` classified."""
        present = tuple(entry for entry in model.classes if totals[entry.id, 0])
        measured = mean_spectra(present, totals)
        mapped = model.kernel(model.scaling(measured.T).astype(float)).T
        return cls(present, measured, mapped, model.kernel.sigma2)

    @property
    def before(self) -> Coherence:
        """μ and μ_avg of the measured spectra."""
        return coherence(self.measured)

    @property
    def after(self) -> Coherence:
        """μ and μ_avg of the mapped spectra."""
        return coherence(self.mapped)

    def plot(self) -> np.ndarray:
        """Both sets of spectra side by side, as (height, width, 3) uint8."""
        from demarcate.core.figures import families_for, panels, rendered

        names = [f"{entry.id}: {entry.name[:_LONGEST_NAME]}" for entry in self.classes]
        columns, letters = 1 + len(names) // 17, max(len(name.encode()) for name in ["", *names])
        figure = panels(1000, 420, 2, 2, right=min(columns * (50 + 8 * letters), 450), below=25)
        mapped_title = f"After the kernel map (σ² = {self.sigma2:g})"
        shown = [
            (self.measured, "As measured", "Channel", "Mean value"),
            (self.mapped, mapped_title, "Basis colour, dark to bright", "Likeness"),
        ]
        for axes, (rows, title, x, y) in zip(figure.axes, shown, strict=True):
            steps = np.arange(1, rows.shape[1] + 1)
            marker = "o" if len(steps) <= 12 else ""
            lines = [
                axes.plot(steps, row, color=entry.colour, marker=marker)[0]
                for entry, row in zip(self.classes, rows, strict=True)
            ]
            worst, average = coherence(rows)
            if len(rows) > 1:
                title += f"\nμ = {worst:.4f}, μ_avg = {average:.4f}"
            axes.set(title=title, xlabel=x, ylabel=y, facecolor="#f2f2f2")
            axes.locator_params("x", integer=True, min_n_ticks=1)
        font = {"family": families_for("".join(names))}
        legend = figure.legend(lines, names, loc="upper right", ncols=columns, prop=font)
        for text in legend.get_texts():
            text.set_parse_math(False)
        figure.supxlabel(
            "μ is the cosine between the two most alike classes: at 1, they differ in brightness "
            "alone.",
            fontsize="medium",
        )
        return rendered(figure)


def tally(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(256, 1 + 2 channels): each class number's pixels, sums and sums of squares.

    `values` has the axes (channel, y, x).
    """
    owners = labels.ravel().astype(np.intp)
    sums, squares = [], []
    for channel in values:
        flat = np.where(owners > 0, channel.ravel(), 0).astype(float)
        sums.append(np.bincount(owners, flat, 256))
        squares.append(np.bincount(owners, flat * flat, 256))
    return np.column_stack([np.bincount(owners, minlength=256), *sums, *squares])


def mean_spectra(legend: Legend, totals: np.ndarray) -> np.ndarray:
    """(classes, channels) from a `tally`; NaN for a class without pixels."""
    rows = totals[[entry.id for entry in legend]]
    return np.split(rows[:, 1:], 2, axis=1)[0] / np.where(rows[:, :1] > 0, rows[:, :1], np.nan)


def class_table(legend: Legend, totals: np.ndarray, spacing: Sequence[float]) -> dict[str, Any]:
    """The columns of a table with a row for each class, from a `tally`."""
    rows = totals[[entry.id for entry in legend]]
    pixels, means = rows[:, 0], mean_spectra(legend, totals)
    scatter = np.split(rows[:, 1:], 2, axis=1)[1] - pixels[:, None] * means**2
    deviations = np.sqrt(np.maximum(scatter, 0) / np.maximum(pixels - 1, 1)[:, None])
    columns = {
        "id": [entry.id for entry in legend],
        "name": [entry.name for entry in legend],
        "colour": [entry.colour for entry in legend],
        "pixels": pixels.astype(np.int64),
        "area" if len(spacing) == 2 else "volume": pixels * float(np.prod(spacing)),
        "fraction": pixels / max(pixels.sum(), 1),
    }
    columns |= {f"mean_c{c}": column for c, column in enumerate(means.T, 1)}
    return columns | {f"sd_c{c}": column for c, column in enumerate(deviations.T, 1)}
