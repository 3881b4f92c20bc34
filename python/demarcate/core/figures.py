"""What plots have in common: where their panels lie, their fonts, and their pixels."""

from contextlib import suppress

import numpy as np
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

LEFT, RIGHT, TOP, BOTTOM = 85, 25, 45, 50
"""The margins of each panel, in pixels."""


def panels(
    width: int, height: int, count: int = 1, across: int = 1, right: int = 0, below: int = 0
) -> Figure:
    """A figure of this size in pixels, whose panels leave room on the `right` and `below`.

    Margins and labels have fixed places. For Matplotlib to find them takes most of a plot's time,
    and a folder has plots for every input.
    """
    figure, down = Figure((width / 100, height / 100), dpi=100), -(-count // across)
    cell = np.array((width - right, height - below)) / (across, down)
    inner = cell - (LEFT + RIGHT, TOP + BOTTOM)
    for row, column in (divmod(number, across) for number in range(count)):
        corner = cell * (column, down - 1 - row) + (LEFT, BOTTOM + below)
        axes = figure.add_axes(tuple(np.append(corner, inner) / ((width, height) * 2)))
        axes.locator_params(nbins=6)
        axes.xaxis.set_label_coords(0.5, -28 / inner[1])
        axes.yaxis.set_label_coords(-65 / inner[0], 0.5)
        axes.set_title("", y=1)
    return figure


def rendered(figure: Figure) -> np.ndarray:
    """As (height, width, 3) uint8."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def families_for(text: str) -> list[str]:
    """The usual font, and then installed ones with the letters that it lacks, such as Chinese."""
    families = list(rcParams["font.family"])
    missing = {ord(letter) for letter in text if letter.isprintable()}
    missing -= get_font(findfont(FontProperties())).get_charmap().keys()
    for font in sorted(fontManager.ttflist, key=lambda font: (font.weight != 400, font.name)):
        if not missing:
            break
        if font.name.startswith("Last Resort"):  # it has a box for every letter
            continue
        with suppress(OSError, RuntimeError):  # the list is cached, and fonts get removed
            if found := missing & get_font(font.fname).get_charmap().keys():
                families.append(font.name)
                missing -= found
    return families
