"""What a run decides once for all its files: the unit, and whatever its command asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from demarcate.catalogue import commands
from demarcate.core.engine import guarded
from demarcate.core.options import Options, traits
from demarcate.core.progress import steps
from demarcate.experiment.units import common_unit
from demarcate.inputs.request import Request
from demarcate.measuring.options import MeasuringOptions
from demarcate.run.common_measures import decide_measures
from demarcate.run.job import open_request
from demarcate.run.plan import Item
from demarcate.run.settings import Decided, RunSettings
from demarcate.run.sources import file_digest
from demarcate.tissue.sample import scattered

_SAMPLED = 16


def settle(
    settings: RunSettings,
    items: Sequence[Item],
    earlier: Decided | None,
    log: Callable[[str], None],
) -> Decided:
    """The `earlier` decisions if they still hold, or else new ones."""
    items = [item for item in items if not item.fault]
    if earlier is not None and _holds(earlier, settings, items):
        return earlier
    unit = (
        "µm"
        if settings.voxel_size
        else common_unit(request.image.calibration.unit for request in _sample(items, settings))
    )
    decided = Decided(unit=unit, options={}, given=settings.essentials())
    sample = partial(_sample, items, settings.model_copy(update={"decided": decided}))
    command, options = commands()[settings.command], settings.parsed_options()
    values, notes = command.decide(sample(), options)
    if isinstance(options, MeasuringOptions):
        more, said = decide_measures(command, sample, options.model_copy(update=values))
        values, notes = {**values, **more}, [*notes, *said]
    for note in notes:
        log(note)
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


def _holds(decided: Decided, settings: RunSettings, items: Sequence[Item]) -> bool:
    now = settings.essentials()
    same = all(now.get(name) == value for name, value in decided.given.items())
    return same and _digests(decided.options, settings, items) <= {*decided.read}


def _digests(options: Iterable[str], settings: RunSettings, items: Sequence[Item]) -> set[str]:
    """Of the files that these options name."""
    named = settings.parsed_options().files()
    files = {file_digest(path) for name, path in named.items() if name in options}
    sources = {source for i in items for name, source in i.companions.items() if name in options}
    return files | {source.digest() for source in sources}


def _sample(items: Sequence[Item], settings: RunSettings) -> Iterator[Request]:
    """Some inputs, spread over the list. The run reports those that cannot be opened."""
    order = (items[index] for index in scattered(len(items))) if items else ()
    opened = (guarded(lambda item: open_request(item, settings), item) for item in order)
    readable = (request for request in opened if isinstance(request, Request))
    yield from steps(islice(readable, _SAMPLED), "Sampling the files", min(len(items), _SAMPLED))
