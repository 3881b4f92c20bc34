"""Make an input's results follow the corrections in its overlay file."""

from collections.abc import Callable
from dataclasses import replace

from demarcate.commands.catalogue import commands
from demarcate.commands.contract import Request
from demarcate.commands.corrections import read_edits
from demarcate.commands.measure import of_overlay
from demarcate.commands.overlaid import is_object
from demarcate.commands.results import fingerprints, write_results
from demarcate.core.fields import check_same_size
from demarcate.io.atomic import new_folder
from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.options.measuring import MeasuringOptions
from demarcate.run.job import Draft
from demarcate.run.settings import RunSettings
from demarcate.run.store import Store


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
    if not (read_edits(saved) or any(map(is_object, saved.overlay))):
        return False
    command, earlier = commands()[settings.command], record.summary
    request = Request(replace(saved, name=name))
    if command.movie or options.by_region is not None:
        request = open_input()
        check_same_size(request.image, saved, "overlays")
        image = replace(request.image, overlay=saved.overlay, properties=saved.properties)
        request = replace(request, image=image)
    if command.movie:
        outcome = command.run(request, options)
        facts = {**outcome.facts, "corrections": len(read_edits(saved))}
    else:
        outcome = of_overlay(
            replace(request, channel=int(earlier.facts.get("channel", 1)) - 1), options
        )
        facts = {
            n: earlier.facts[n] for n in ("channel", "diameter", "quality") if n in earlier.facts
        }
        facts |= outcome.facts
    folder = new_folder(store.drafts)
    summary = write_results(replace(outcome, facts=facts), folder, name)
    summary = summary.model_copy(update={"unit": earlier.unit, "fields": earlier.fields})
    store.follow(name, Draft(folder, summary, record.digests, fingerprints(folder)), found)
    return True
