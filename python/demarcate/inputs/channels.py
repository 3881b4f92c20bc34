"""One order of channels for all the files of a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Image


def common_channels(files: Sequence[tuple[int, tuple[str, ...]]]) -> list[str]:
    """From each file's number of channels and their names. Without names, each is empty.

    The order is that of the first file with the commonest of the longest lists.
    Labels that no two files share, such as those that ImageJ takes from files' names, are none.
    """
    most = max((count for count, _ in files), default=0)
    lists = Counter(names for _, names in files if names)
    seen = Counter(name.casefold() for names in lists.elements() for name in names)
    order: dict[str, str] = {}
    for names in sorted(lists, key=lambda names: (-len(names), -lists[names])):
        keyed = {name.casefold(): name for name in names}
        if not order or order.keys() & keyed:
            order |= {key: name for key, name in keyed.items() if key not in order}
    shared = lists.total() == 1 or any(seen[key] > 1 for key in order)
    return list(order.values()) if shared and len(order) >= min(most, 2) else [""] * most


def aligned(image: Image, run: Sequence[str], needed: Mapping[str, int], pads: bool) -> Image:
    """With the `run`'s channels. If it `pads`, one that it lacks is NaN, unless it is `needed`.

    `needed` has the index that each option names. Names that say nothing leave the order as it is,
    and a lone channel is then the one to segment, as in a control with the DNA stain alone.
    """
    own, keys = ([name.casefold() for name in names] for names in (image.names, run))
    others = [name for name in image.names if name.casefold() not in keys]
    sources: list[int | None]
    if len(others) < len(own):
        run, keys = [*run, *others], [*keys, *map(str.casefold, others)]
        sources = [own.index(key) if key in own else None for key in keys]
        note = f"Unlike the run's other files, it has {', '.join(others)}." * bool(others)
    elif image.channels == 1 and needed.get("channel") in range(len(run)) and len(run) > 1:
        sources = [0 if c == needed["channel"] else None for c in range(len(run))]
        note = f"Its one channel was taken as c{needed['channel'] + 1}, which the run segments."
    elif image.channels == len(run) and not image.rgb:
        sources = list(range(len(run)))
        note = f"It has {', '.join(others)} where the run's other files have {', '.join(run)}."
        run, note = (others, note) if others and all(run) else (run, "")
    else:
        return image
    if None in sources and not pads:
        return image
    for option, index in needed.items():
        if sources[index : index + 1] == [None]:
            raise InputError(f"It lacks the channel {run[index] or index + 1}, for '{option}'.")
    pixels = image.pixels
    if sources != list(range(image.channels)):
        blank = pixels[:, :, :1] * np.float32("nan")
        pixels = np.concatenate(
            [blank if c is None else pixels[:, :, c : c + 1] for c in sources], 2
        )
    notes = [*image.notes, *filter(None, [note])]
    return replace(image, pixels=pixels, names=tuple(filter(None, run)), notes=notes)
