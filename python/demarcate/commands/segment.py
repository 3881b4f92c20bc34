"""The segment command: find the cells of an image, field by field."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.marks import seed_points, selected_area
from demarcate.commands.objects import find_objects
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, check_channel, list_fields
from demarcate.measuring.objects import Objects
from demarcate.options.base import Decision
from demarcate.options.segment import SegmentOptions
from demarcate.segmentation.model import as_model
from demarcate.segmentation.segmenter import Segmenter, channel_note
from demarcate.segmentation.threshold import Threshold


def run(request: Request, options: SegmentOptions) -> Outcome:
    """Find the cells of `request.image`."""
    segmenter, qualities = segmenter_for(request, options), []

    def segment(field: Field) -> Objects:
        objects = segmenter.segment(field, seeds=seed_points(request, field))
        qualities.append(objects.quality)
        return objects

    outcome = find_objects(request, request.image, shown_fields(segmenter), segment, options)
    facts, notes = segmenter.verdict(qualities)
    if request.threshold is not None and segmenter.threshold is None:
        notes.insert(0, "The threshold belongs to another channel, and was not used.")
    return replace(outcome, facts=facts, notes=[*outcome.notes, *notes])


def decide(requests: Iterable[Request], options: SegmentOptions) -> Decision:
    """One channel for all the files of a run: the one that most of them would take."""
    if options.channel is not None or options.threshold is not None:
        return Decision()
    model, votes = as_model(options.model), Counter[tuple[int, int]]()
    for request in requests:
        if request.image.rgb or request.image.channels == 1 or model.description.channels:
            continue
        try:
            channel = segmenter_for(request, options).shown
        except InputError:
            continue  # that file fails with this message when its turn comes
        if channel is not None:
            votes[channel, request.image.channels] += 1
    if not votes:
        return Decision()
    channel, channels = votes.most_common(1)[0][0]
    return Decision({"channel": channel + 1}, notes=[channel_note(channel, channels)])


def segmenter_for(request: Request, options: SegmentOptions) -> Segmenter:
    """In ImageJ the channel that is shown counts as named, and a threshold set on it as given."""
    image = request.image
    channel = None if image.rgb or options.kind == "stained" else request.channel
    if options.channel is not None:
        channel = check_channel(options.channel, image)
    threshold: Threshold | None = options.threshold
    if threshold is None and (image.rgb or (channel or 0) == (request.channel or 0)):
        threshold = request.threshold
    return Segmenter(
        image,
        list_fields(image, options.stack, [0]),
        as_model(options.model),
        selected_area(request),
        channel,
        options.kind,
        threshold,
        fusion=options.fusion,
        **options.dividing(),
    )


def shown_fields(segmenter: Segmenter) -> list[Field]:
    """The fields, in the channel that is segmented."""
    return [field._replace(c=segmenter.shown or 0) for field in segmenter.fields]
