"""Which class each scribbled ROI stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.tissue.options import MAX_CLASSES

_AUTOMATIC_NAME = re.compile(r"(\d{4,}-){1,2}\d{4,}(-\d+)*|")
"""What the ROI Manager calls a ROI that the user did not name."""
_NUMBER = re.compile(r"(?:class[ _-]?)?0*([1-9]\d?)(?:[ _-]\d+)*", re.IGNORECASE)
_COPY_SUFFIX = re.compile(r"(?<=.)(-\d+)+$")
_COUNTING_SUFFIX = re.compile(r"(?<=.)[ _.]\d+$")

BUTTON_PROPERTY = "scribble"


def button_of(roi: ImagejRoi) -> int | None:
    """The class whose button kept this ROI as a scribble, if one did."""
    match = re.search(rf"(?m)^{BUTTON_PROPERTY}: (\d+)$", roi.props)
    return int(match[1]) if match else None


def stem_of(name: str) -> str:
    """Without the ROI Manager's counter."""
    return _COPY_SUFFIX.sub("", name)


class Scribbled(NamedTuple):
    """What a list of ROIs means."""

    numbers: list[int]
    """The class of each ROI."""
    names: dict[int, str]

    def describe(self) -> str:
        """A note that lets the user check how the ROIs were understood."""
        parts = []
        for number, count in sorted(Counter(self.numbers).items()):
            name = f" ({self.names[number]})" if number in self.names else ""
            parts.append(f"{count} for class {number}{name}")
        return f"Scribbled ROIs: {', '.join(parts)}."


def scribbled_classes(rois: Sequence[ImagejRoi]) -> Scribbled:
    """Classes by group, else by name. If no ROI has either, each is a class of its own."""
    stems = _stems([roi.name.strip() for roi in rois])
    groups = [roi.group for roi in rois]
    if all(groups) and (len(set(groups)) > 1 or len(set(stems)) == 1):
        return Scribbled(groups, _group_names(groups, stems))
    if not any(stems) and not any(groups):
        return _limited(Scribbled(list(range(1, len(rois) + 1)), {}))
    if not all(stems):
        pairs = zip(rois, stems, strict=True)
        stray = min((roi for roi, stem in pairs if not stem), key=lambda roi: roi.group)
        raise InputError(
            f"The scribble '{stray.name}' belongs to no class. Name every ROI after its tissue, "
            "or put every ROI in a group."
        )
    numbered = [match for stem in stems if (match := _NUMBER.fullmatch(stem))]
    if len(numbered) == len(stems):
        return Scribbled([int(match[1]) for match in numbered], {})
    spelling = {stem.casefold(): stem for stem in reversed(stems)}
    number = {key: n for n, key in enumerate(sorted(spelling), 1)}
    names = {number[key]: stem for key, stem in spelling.items()}
    return _limited(Scribbled([number[stem.casefold()] for stem in stems], names))


def _stems(names: list[str]) -> list[str]:
    """Names without the counters of "tumour-1" or "tumour 2", unless those tell the classes."""
    names = ["" if _AUTOMATIC_NAME.fullmatch(name) else name for name in names]
    stems = [stem_of(name) for name in names]
    if all(_COUNTING_SUFFIX.search(stem) for stem in stems):
        shorter = [_COUNTING_SUFFIX.sub("", stem) for stem in stems]
        return shorter if len(set(shorter)) > 1 else stems
    return stems if len(set(stems)) > 1 or stems[0] in names else names


def _group_names(groups: list[int], stems: list[str]) -> dict[int, str]:
    """A group whose named ROIs agree takes their name, if no other group does."""
    pairs = {(group, stem) for group, stem in zip(groups, stems, strict=True) if stem}
    uses = Counter(part for pair in pairs for part in pair)
    return {group: stem for group, stem in pairs if uses[group] == uses[stem] == 1}


def _limited(scribbled: Scribbled) -> Scribbled:
    if max(scribbled.numbers) > MAX_CLASSES:
        raise InputError(
            f"The scribbles make {max(scribbled.numbers)} classes, and the limit is {MAX_CLASSES}. "
            "Give all the ROIs of one tissue the same name or group."
        )
    return scribbled
