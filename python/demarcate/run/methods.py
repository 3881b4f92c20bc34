"""`methods.txt`: what a run did, as a paragraph for a paper."""

from collections.abc import Collection, Iterator
from typing import Any

from demarcate.catalogue import commands
from demarcate.citation import references
from demarcate.core.channels import named_column
from demarcate.core.options import Options, traits
from demarcate.experiment.plates import Plates, is_ratio
from demarcate.experiment.summary import Summary
from demarcate.measuring.columns import declared
from demarcate.models.model import as_model
from demarcate.objects.measures import Measures
from demarcate.run.settings import RunSettings
from demarcate.run.sources import file_digest


def methods_text(settings: RunSettings, plates: Plates) -> str:
    command, options = commands()[settings.command], settings.parsed_options()
    decided = settings.decided.options if settings.decided else {}
    summaries = [row.summary for row in plates.rows.values() if row.summary]
    inputs = _counted(len(summaries), "movie" if command.movie else "image")
    inputs += f" of {_counted(len(plates.wells), 'well')}" * ("well" in plates.place)
    purpose = command.summary[0].lower() + command.summary[1:]
    purpose = "measure the objects that were given." if command.name == "measure" else purpose
    sentences = [f"Demarcate {settings.version} ({command.name}) was run on {inputs}, to {purpose}"]
    if plates.channels:
        named = ", ".join(f"{name} (c{n})" for n, name in enumerate(plates.channels, 1))
        sentences.append(f"The channels were {named}.")
    if settings.project:
        kind = "maximum projection" if settings.project == "max" else "sharpest plane"
        sentences.append(f"Each stack was reduced to its {kind}.")
    if command.gives == "classes":
        sentences += _tissue_model(options, decided)
        notes = settings.decided.notes if settings.decided else []
        sentences += [note for note in notes if note.endswith("in the review.")]
    elif names := {str(each.facts["model"]) for each in summaries if "model" in each.facts}:
        sentences += _cell_model(options, names)
    values = list(_values(options, decided, summaries, plates.units.length))
    values += [f"voxel_size {settings.voxel_size} µm"] * bool(settings.voxel_size)
    values += [f"planes {settings.planes}"] * bool(settings.planes)
    sentences.append(f"The defaults were used{', except for ' * bool(values)}{'; '.join(values)}.")
    counts = [int(each.facts.get("corrections", 0)) for each in summaries]
    sentences.append(
        f"{_counted(sum(counts), 'correction')} by hand changed {sum(map(bool, counts))} of them."
        if any(counts)
        else "The results hold no corrections by hand."
    )
    analysis = " ".join(_analysis(plates, settings.options | decided))
    return (
        f"{' '.join(sentences)}\n\n{analysis}\n\n{references(settings.version, settings.options)}"
    )


def _analysis(plates: Plates, options: dict[str, Any]) -> Iterator[str]:
    """What the readout is, and how wells were summed up and fitted."""
    readout = plates.readout
    yield f"The readout was the {plates.label(readout)} ({readout})."
    if is_ratio(readout):
        ring = f"a ring {_shown(options['ring'])} {plates.units.length} wide around it"
        outer = ring if options["ring"] else "the cytoplasm"
        yield f"This is a nucleus's mean intensity over that of {outer}, both less the background."
    given = {
        n: options[n] for n in options.keys() & {"positive", "cutoff", "ring", "cells", "nuclei"}
    }
    measures = Measures(names=tuple(plates.channels), **given)
    for _, name, column, cutoff in measures.markers:
        if cutoff is not None:
            cells = f"{name}+" if measures.has_types else "Positive"
            column = named_column(column, plates.channels)
            yield f"{cells} cells were those with {column} from {_shown(cutoff)}."
    if any(marker.column.startswith("own_") for marker in measures.markers):
        yield "An own mean is that of a cell's three dimmest octants, to leave out spill."
    if "well" in plates.place:
        by_tissue = "tissue" * any(name.startswith("tissue_") for name in plates.measures)
        by = {"weighted": "objects", "by_size": by_tissue}.get(declared(readout).over_images)
        weighted = f", weighted by their {by}" if by else ""
        yield f"The images of a well were averaged{weighted}, and the well was the replicate."
    if excluded := sum(row.review == "excluded" for row in plates.rows.values()):
        yield f"The review excluded {_counted(excluded, 'image')}."
    if doubted := int((~plates.trusted).sum()):
        yield f"Checks of focus, saturation and content excluded {_counted(doubted, 'image')}."
    if plates.series:
        yield (
            f"A four-parameter logistic curve was fitted to the {plates.label(plates.fitted)} of "
            "single wells by least squares, with the EC50's 95 % interval from its profile."
        )
    if "z_prime" in plates.plates and plates.plates["z_prime"].notna().any():
        scale = "the logarithm of the readout" if is_ratio(readout) else "the readout"
        yield f"Z′ was computed from {scale} in each plate's control wells."
    if plates.is_timed:
        yield "Doubling times and closing rates came from a line through the steepest phase."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _cell_model(options: Options, names: set[str]) -> Iterator[str]:
    """`names` are those of the models that the results themselves say they were found with."""
    digests = ", ".join(sorted(n.partition(":")[2] for n in names))
    path = getattr(options, "model", None)
    if names != {(model := as_model(path)).name}:
        yield f"Cells were found with a cell model (SHA-256 {digests})."
        return
    general = {None: "its general model", "fast": "its fast model"}
    which = general.get(path, "a model trained by the user")
    yield f"Cells were found with {which} (SHA-256 {digests})."
    if path not in general:
        yield f"That learned from: {'; '.join(model.description.learned_from)}."
    if model.description.check:
        yield f"In its last training, {model.report}"


def _tissue_model(options: Options, decided: dict[str, Any]) -> Iterator[str]:
    if saved := options.files().get("model"):
        yield f"The classes were those of a saved model (SHA-256 {file_digest(saved)[:16]})."
    else:
        source = "from scribbles" if getattr(options, "scribbles", None) else "without supervision"
        scope = "once for all images" if "model" in decided else "for each image"
        yield f"The classes were learned {source}, {scope}."


def _values(
    options: Options, decided: dict[str, Any], summaries: Collection[Summary], unit: str
) -> Iterator[str]:
    """Those that differ from the defaults. For one that was left out, the range that was used."""
    units = {"calibrated length": unit, "calibrated area or volume": f"{unit}² or {unit}³"}
    for name, value in options.model_dump(exclude=options.saving()).items():
        trait = traits(field := type(options).model_fields[name])
        value = decided.get(name, value) if value == field.default else value
        used = sorted({each.facts[name] for each in summaries if name in each.facts})
        suffix = f" {units.get(trait.unit, trait.unit)}".rstrip()
        if trait.role != "value":
            yield from [f"{name} given"] * (trait.role != "file" and value is not None)
        elif value is not None:
            yield from [f"{name} {_shown(value)}{suffix}"] * (value != field.default)
        elif used:
            ends = " to ".join(dict.fromkeys(map(_shown, (used[0], used[-1]))))
            yield f"{name} {ends}{suffix}, found from the images"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
