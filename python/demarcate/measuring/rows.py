"""From labels to rows: one part at a time, whether that is a chunk or the whole image."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from demarcate.core.executor import Executor
from demarcate.core.fields import Field
from demarcate.core.grid import read, shape_of, whole_box, widened
from demarcate.geometry.runs import encode
from demarcate.inputs.regions import regions_in
from demarcate.measuring.columns import MEASUREMENTS
from demarcate.measuring.companions import Companions, find_companions
from demarcate.measuring.overlaps import layers_of
from demarcate.measuring.scene import Baseline, Context, ObjectCrop
from demarcate.measuring.stains import colour_sample, estimate_stains
from demarcate.models.model import is_fast
from demarcate.objects.labels import Labels, numbered_from_one
from demarcate.objects.measures import Measures
from demarcate.objects.store import Objects, Part, Specimen, SpecimenJob


class Rows(NamedTuple):
    """What is measured in one part."""

    objects: pd.DataFrame
    """In the order of their IDs."""
    spots: pd.DataFrame | None
    grown: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """The "rings", and the "cells" or the "nuclei", as runs and their IDs."""
    baseline: Baseline


def context_of(specimen: Specimen, field: Field, measures: Measures) -> Context:
    image, grey = specimen.image, specimen.has_intensities
    return Context(
        shape_of(image, field),
        image.calibration.spacing(field.ndim),
        partial(read, image, field) if grey else None,
        measures,
        None if specimen.regions is None else regions_in(specimen.regions, image, field),
    )


def rows_of(objects: Objects) -> list[Rows]:
    """For each part. One that has been measured is not measured again."""
    specimen, cache = objects.specimen, objects.cache
    if due := [part for part in objects.parts if part not in cache]:
        # All planes have one set of stains, and all parts of a plane one background.
        measures, stains = specimen.measures, None
        if specimen.image.rgb and specimen.has_intensities:
            dab = measures.asks_for_dab
            stains = measures.stains or estimate_stains([colour_sample(specimen.image)], dab)
        measures = replace(measures, stains=stains)
        model = "fast" if is_fast(objects.facts.get("model")) else None
        shared = {
            field: _of_field(objects.executor, field, parts[0].labels, measures, model)
            for field, parts in objects.by_field.items()
            if objects.workers
        }
        items = [(part, shared.get(part.field)) for part in due]
        task = partial(_measure, measures=measures, model=model)
        cache |= zip(due, objects.executor.each(task, items, "Measuring"), strict=True)
    return [cache[part] for part in objects.parts]


OfField = tuple[Baseline, Companions | None]
"""What takes a look at the whole field."""


def _of_field(
    executor: Executor[SpecimenJob],
    field: Field,
    labels: Labels,
    measures: Measures,
    model: str | None,
) -> OfField:
    baseline = context_of(executor.job.specimen, field, measures).baseline(labels)
    beside = find_companions(executor, field, labels, model) if measures.companions else None
    return baseline, beside


def _measure(
    job: SpecimenJob, item: tuple[Part, OfField | None], measures: Measures, model: str | None
) -> Rows:
    part, shared = item
    field, context = part.field, context_of(job.specimen, part.field, measures)
    alone = Executor(SpecimenJob(job.specimen))
    baseline, companions = shared or _of_field(alone, field, part.labels, measures, model)
    margin = context.margin + (companions.reach[-field.ndim :] if companions else np.zeros(1, int))
    box, layers = widened(part.box, margin, whole_box(job.specimen.image, field)), layers_of(part)
    beside = companions(box) if companions else None
    tables, spots, grown = [], [], dict[str, tuple[np.ndarray, np.ndarray]]()
    for layer in layers:
        ids, numbers = numbered_from_one(layer.labels(box))
        scene = ObjectCrop(numbers, ids, box, context, baseline, beside)
        columns = {"id": ids}
        for measurement, _ in MEASUREMENTS:
            columns |= measurement(scene)
        for name, channel in measures.evened.items():
            if (plain := name.removeprefix("even_")) in columns:
                columns[name] = scene.evened(columns[plain], channel)
        # The box also holds the objects of a field's other parts and layers.
        wanted = ids if shared is None and len(layers) == 1 else layer.ids
        here = np.isin(ids, wanted)
        tables.append(pd.DataFrame({name: values[here] for name, values in columns.items()}))
        if (found := _spot_table(scene, ids)) is not None:
            spots.append(found[found["parent"].isin(wanted)])
        drawn = {"rings": scene.rings, str(measures.companions): scene.pairs and scene.pairs.labels}
        for kind, labels in drawn.items():
            if labels is not None:
                runs, owners = encode(labels, box)
                kept = np.isin(ids[owners - 1], wanted)
                before, theirs = grown.get(kind, (runs[:0], ids[:0]))
                grown[kind] = np.vstack([before, runs[kept]]), np.r_[theirs, ids[owners[kept] - 1]]
    table = tables[0] if len(tables) == 1 else pd.concat(tables).sort_values("id")
    return Rows(table, pd.concat(spots) if spots else None, grown, baseline)


def _spot_table(scene: ObjectCrop, ids: np.ndarray) -> pd.DataFrame | None:
    if scene.spots is None:
        return None
    parents, places, heights = scene.spots
    centres = (places + scene.origin + 0.5) * scene.spacing
    peaks = scene.channels[scene.measures.spots][tuple(places.T)].astype(float)
    position = dict(zip("xyz", centres.T[::-1], strict=False))
    return pd.DataFrame({"parent": ids[parents - 1], **position, "peak": peaks, "height": heights})
