"""`methods.txt`: what a run did, as a paragraph for a paper."""

import hashlib
from collections.abc import Collection, Iterator
from typing import Any

from demarcate.citation import references
from demarcate.commands.catalogue import commands
from demarcate.commands.results import Summary
from demarcate.options.base import Options, traits
from demarcate.run.settings import RunSettings
from demarcate.segmentation.model import as_model


def methods_text(settings: RunSettings, summaries: Collection[Summary]) -> str:
    """`summaries` are those of all the results in the folder."""
    command, options = commands()[settings.command], settings.parsed_options()
    decided = settings.decided.options if settings.decided else {}
    unit = settings.decided.unit if settings.decided else "pixel"
    inputs = _counted(len(summaries), "movie" if command.movie else "image")
    purpose = command.summary[0].lower() + command.summary[1:]
    sentences = [f"Demarcate {settings.version} ({command.name}) was run on {inputs}, to {purpose}"]
    if command.gives == "classes":
        sentences += _tissue_model(options, decided)
    elif any({"quality", "diameter"} & each.facts.keys() for each in summaries) or _model(options):
        sentences += _cell_model(options)
    values = list(_values(options, decided, summaries, unit))
    values += [f"voxel_size {settings.voxel_size} µm"] * bool(settings.voxel_size)
    values += [f"planes {settings.planes}"] * bool(settings.planes)
    sentences.append(f"The settings were: {'; '.join(values)}.")
    counts = [int(each.facts.get("corrections", 0)) for each in summaries]
    sentences.append(
        f"{_counted(sum(counts), 'correction')} by hand changed {sum(map(bool, counts))} of them."
        if any(counts)
        else "The results hold no corrections by hand."
    )
    return f"{' '.join(sentences)}\n\n{references(settings.version, settings.options)}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _model(options: Options) -> str | None:
    return getattr(options, "model", None)


def _cell_model(options: Options) -> Iterator[str]:
    model = as_model(_model(options))
    which = "a model trained by the user" if _model(options) else "its general model"
    yield f"Cells were found with {which} (SHA-256 {model.digest[:16]})."
    if _model(options):
        yield f"That learned from: {'; '.join(model.description.learned_from)}."
    if model.description.check:
        yield f"In its last training, {model.report}"


def _tissue_model(options: Options, decided: dict[str, Any]) -> Iterator[str]:
    if saved := options.files().get("model"):
        digest = hashlib.sha256(saved.read_bytes()).hexdigest()
        yield f"The classes were those of a saved model (SHA-256 {digest[:16]})."
    else:
        source = "from scribbles" if getattr(options, "scribbles", None) else "without supervision"
        scope = "once for all images" if "model" in decided else "for each image"
        yield f"The classes were learned {source}, {scope}."


def _values(
    options: Options, decided: dict[str, Any], summaries: Collection[Summary], unit: str
) -> Iterator[str]:
    """Each option's value. For one that was left out, the range of those that were used."""
    units = {"calibrated length": unit, "calibrated area or volume": f"{unit}² or {unit}³"}
    for name, value in options.model_dump(exclude=options.saving()).items():
        declared = traits(type(options).model_fields[name])
        value = decided.get(name) if value is None else value
        used = sorted({each.facts[name] for each in summaries if name in each.facts})
        suffix = f" {units.get(declared.unit, declared.unit)}".rstrip()
        if declared.role != "value":
            yield from [f"{name} given"] * (declared.role != "file" and value is not None)
        elif value is not None:
            yield f"{name} {_shown(value)}{suffix}"
        elif used:
            ends = " to ".join(dict.fromkeys(map(_shown, (used[0], used[-1]))))
            yield f"{name} {ends}{suffix}, found from the images"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
