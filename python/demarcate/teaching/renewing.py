"""Put newly found objects in place of earlier ones, and keep what the user has settled."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import numpy as np
from scipy import ndimage

from demarcate.core.fields import Field
from demarcate.geometry.moments import as_volume
from demarcate.objects.edits import changed, corrected_fields, corrected_keys
from demarcate.objects.store import Cell, Edit, Objects


def renew(
    objects: Objects, found: Objects, checked: Mapping[Field, np.ndarray]
) -> tuple[Objects, Edit]:
    """The objects with the `found` ones in place of the others, and that change.

    Corrected objects stay with their IDs, so that undo still works, and so do those that reach
    into a field's `checked` area. A found object that lies mostly there, or where one was
    corrected, is dropped. The fields of `checked` are those of channel 0.
    """
    corrected, regions = corrected_keys(objects), corrected_fields(objects)
    removed, fresh, used = list[Cell](), list[Cell](), set[int]()
    news = {part.field[:2]: part for part in found.parts}
    for part in objects.parts:
        labels, field = part.labels(part.box), part.field
        area = np.broadcast_to(checked.get(field._replace(c=0), False), labels.shape)
        kept = {label for place, label in corrected if place == field} | set(labels[area].tolist())
        used |= kept
        removed += [part.cell(label) for label in part.ids.tolist() if label not in kept]
        taken = np.isin(labels, list(kept - {0})) | regions.get(field, (False,))[0]
        if (new := news.pop(field[:2], None)) is None:
            continue
        for label, index in ndimage.value_indices(
            as_volume(new.labels(new.box)), ignore_value=0
        ).items():
            clash = as_volume(taken)[index]
            if np.mean(clash | as_volume(area)[index]) < 0.5:
                cell = Cell(field, new.cell(int(label)).known, np.column_stack(index)[~clash].copy)
                fresh.append(cell)
    used |= {cell.id for edit in objects.edits for cell in (*edit.removed, *edit.added)}
    free = (label for label in count(1) if label not in used)
    added = [replace(cell, known={**cell.known, "id": next(free)}) for cell in fresh]
    edit = Edit(removed, added)
    return changed(objects, edit, facts={**objects.facts, **found.facts}), edit
