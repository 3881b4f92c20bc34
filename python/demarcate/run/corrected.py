"""Make an input's results follow the corrections in its overlay file."""

from collections.abc import Callable
from dataclasses import replace

from demarcate.catalogue import MEASURE, commands
from demarcate.inputs.request import Request, check_same_size
from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.measuring.options import MeasureOptions, MeasuringOptions
from demarcate.objects.overlay import has_objects, stored_edits
from demarcate.run.job import drafted
from demarcate.run.settings import RunSettings
from demarcate.run.store import Store
from demarcate.splitting.job import shown_by
from demarcate.views import outcome_of


def follow_corrections(
    store: Store, name: str, settings: RunSettings, open_input: Callable[[], Request]
) -> bool:
    """Whether there were new ones. `settings` has the options that the input was run with.

    The overlay file holds all that is needed, but for regions and for tracking anew.
    """
    record, path = store.records[name], store.overlay(name)
    written, options = record.files.get(f"overlays/{name}.tif"), settings.parsed_options()
    if written is None or not isinstance(options, MeasuringOptions):
        return False
    if (found := fingerprint(path)) in ("", record.corrected or written):
        return False
    saved = read_image(path, lazy=commands()[settings.command].movie)
    if not (stored_edits(saved) or has_objects(saved)):
        return False
    command, earlier = commands()[settings.command], record.summary
    request = Request(replace(saved, name=name))
    if command.movie or options.by_region is not None:
        request = open_input()
        check_same_size(request.image, saved, "overlays")
        image = replace(request.image, overlay=saved.overlay, properties=saved.properties)
        request = replace(request, image=image)
    if command.movie:
        objects = command.result(request, options)
    else:
        # An overlay from before version 0.3 does not say how its objects were found.
        facts = {n: v for n, v in earlier.facts.items() if n in ("channel", "diameter", "quality")}
        request = replace(request, channel=int(facts.get("channel", 1)) - 1)
        measuring = options.model_dump(include={*MeasuringOptions.model_fields, "stack"})
        # Of the input's companions, only its regions and intensities are still needed.
        images = {n: v for n, v in request.images.items() if n in ("by_region", "image")}
        marks = {n: v for n, v in request.marks.items() if n == "by_region"}
        request = replace(request, images=images, marks=marks)
        objects = MEASURE.result(request, MeasureOptions(**measuring))
        objects = replace(objects, facts={**facts, **objects.facts}, shown=shown_by(options))
    draft = drafted(outcome_of(objects), name, record.digests, store.drafts)
    draft.summary.fields, draft.summary.times = earlier.fields, earlier.times or draft.summary.times
    store.follow(name, draft, found)
    return True
