"""Fonts for users' own words in plots. Matplotlib's has no Chinese, Japanese or Korean."""

from contextlib import suppress

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font


def families_for(text: str) -> list[str]:
    """The usual font, and then those installed ones that have the letters which it lacks."""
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
