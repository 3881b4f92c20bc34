"""What a run decides once for all its files: the units, and whatever its command asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from demarcate.catalogue import commands
from demarcate.core.engine import guarded
from demarcate.core.options import Options, traits
from demarcate.core.progress import steps
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.units import Units, common_units
from demarcate.experiment.wells import well_in
from demarcate.inputs.channels import common_channels
from demarcate.inputs.request import Request
from demarcate.io.guard import Destination
from demarcate.measuring.options import MeasuringOptions
from demarcate.objects.store import Objects
from demarcate.run.common_measures import decide_measures
from demarcate.run.job import open_request
from demarcate.run.patterns import plate_folder
from demarcate.run.settings import Decided, RunSettings
from demarcate.run.sources import Item, file_digest
from demarcate.tissue.sample import scattered

_SAMPLED = 16


def decide(settings: RunSettings, items: Sequence[Item], found: dict[str, Objects]) -> Decided:
    """`found` gets, by name, the objects that had to be found for it."""
    items = [item for item in items if not item.fault]
    images = (request.backdrop for request in _sample(items, settings))
    seen = sorted((i.name, Units.of(i.calibration), i.rgb, i.channels, i.names) for i in images)
    units = common_units([each[1] for each in seen])
    decided = Decided(
        unit="µm" if settings.voxel_size else units.length,
        time_unit=units.time,
        channels=common_channels([(count, names) for *_, rgb, count, names in seen if not rgb]),
        options={},
        given=settings.essentials(),
        images=len(items),
        roles=_roles(items, settings),
    )
    sample = partial(_sample, items, settings.model_copy(update={"decided": decided}))
    command, options = commands()[settings.command], settings.parsed_options()
    values, notes = command.decide(sample(), options)
    if isinstance(options, MeasuringOptions):
        options = options.model_copy(update=values)
        more, said = decide_measures(command, sample, options, len(items), found)
        values, notes = {**values, **more}, [*notes, *said]
    read = sorted(_digests(values, settings, items))
    return decided.model_copy(update={"options": dict(values), "read": read, "notes": list(notes)})


def applied(options: Options, decided: Mapping[str, Any], scratch: Path) -> Options:
    """The options that each input gets. Decided files are written to `scratch`."""
    values = dict(decided)
    for name, field in type(options).model_fields.items():
        if traits(field).role == "file" and values.get(name) is not None:
            (path := scratch / f"shared {name}").write_bytes(str(values[name]).encode())
            values[name] = str(path)
    return options.parse(options.model_dump(exclude=options.saving()) | values)


def new_files(
    options: Options, decided: Mapping[str, Any], inputs: Sequence[Path]
) -> list[Callable[[], None]]:
    """What writes each file that an option asks for, such as a saved model. All have room."""
    writers: list[Callable[[], None]] = []
    for name, field in type(options).model_fields.items():
        saves, tick = traits(field).saves, traits(field).replace_with
        if saves in decided and (path := getattr(options, name)) is not None:
            destination = Destination(Path(path), inputs, getattr(options, tick), tick)
            destination.check("", decided[saves].encode())
            writers.append(partial(destination.write, {"": decided[saves].encode}))
    return writers


def holds(decided: Decided, settings: RunSettings, items: Sequence[Item]) -> bool:
    """Whether it was decided under these settings, and from the files that they name."""
    now, items = settings.essentials(), [item for item in items if not item.fault]
    same = all(now.get(name) == value for name, value in decided.given.items())
    return same and _digests(decided.options, settings, items) <= {*decided.read}


def is_outgrown(decided: Decided, settings: RunSettings, items: Sequence[Item], size: int) -> bool:
    """Whether a study of this `size` has doubled, or `items` bring the controls for its cut-off.

    What the user has taught, or saved for other runs, is never outgrown.
    """
    if decided.read or any(settings.options[name] for name in settings.parsed_options().saving()):
        return False
    controls = "cutoff" in decided.options and {*_roles(items, settings)} - {*decided.roles}
    return size >= 2 * decided.images or bool(controls)


def _digests(options: Iterable[str], settings: RunSettings, items: Sequence[Item]) -> set[str]:
    """Of the files that these options name."""
    named = settings.parsed_options().files()
    files = {file_digest(path) for name, path in named.items() if name in options}
    sources = {source for i in items for name, source in i.companions.items() if name in options}
    return files | {source.digest() for source in sources}


def _places(items: Sequence[Item], settings: RunSettings) -> Iterator[dict[str, str]]:
    """The respects in which the sample is to be spread. What is not known is empty."""
    read = cache(read_plate_map)
    for item in items:
        path, plate = item.paths[0], item.fields.get("plate")
        well = item.fields.get("well") or well_in(item.name)
        folder, named = plate_folder(path, settings.pattern), settings.plate_map_of(path)
        entry = named and read(named).entry(item.name, well, plate, folder)
        role = (entry or item.fields).get("role")
        yield {
            "role": str(role) if role in ("negative", "positive") else "",
            "plate": f"{folder} {plate}",
            "row": (well or "")[:-2],
            "column": (well or "")[-2:],
            "time": item.fields.get("time", ""),
        }


def _roles(items: Sequence[Item], settings: RunSettings) -> list[str]:
    return sorted({place["role"] for place in _places(items, settings)} - {""})


def _sample(items: Sequence[Item], settings: RunSettings) -> Iterator[Request]:
    """Some inputs, each as unlike the earlier ones as can be. The run reports unreadable ones."""
    items = [items[index] for index in scattered(len(items))] if items else []
    places = pd.DataFrame(_places(items, settings))
    codes = np.transpose([pd.factorize(places[name])[0] for name in places])
    is_one = bool(settings.plate_map) or bool(len(items) and places["row"].all())

    def requests() -> Iterator[Request]:
        likeness = np.zeros(len(items))
        for _ in items:
            index = int(likeness.argmin())
            request = guarded(partial(open_request, settings=settings), items[index])
            if isinstance(request, Request):
                values = {"role": places["role"][index], "one_acquisition": is_one}
                yield replace(request, values={name: v for name, v in values.items() if v})
            likeness += (codes == codes[index]).sum(axis=1)
            likeness[index] = np.inf

    yield from steps(islice(requests(), _SAMPLED), "Sampling the files", min(len(items), _SAMPLED))
