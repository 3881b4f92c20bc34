"""`methods.txt`: what a run did, as a paragraph for a paper."""

import hashlib
from collections.abc import Collection, Iterator
from typing import Any

from demarcate.catalogue import commands
from demarcate.citation import references
from demarcate.core.options import Options, traits
from demarcate.experiment.summary import Summary
from demarcate.models.model import as_model
from demarcate.run.settings import RunSettings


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
    elif names := {str(each.facts["model"]) for each in summaries if "model" in each.facts}:
        sentences += _cell_model(options, names)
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


def _cell_model(options: Options, names: set[str]) -> Iterator[str]:
    """`names` are those of the models that the results themselves say they were found with."""
    digests, path = (
        ", ".join(sorted(n.partition(":")[2] for n in names)),
        getattr(options, "model", None),
    )
    if names != {(model := as_model(path)).name}:
        yield f"Cells were found with a cell model (SHA-256 {digests})."
        return
    which = "a model trained by the user" if path else "its general model"
    yield f"Cells were found with {which} (SHA-256 {digests})."
    if path:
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
