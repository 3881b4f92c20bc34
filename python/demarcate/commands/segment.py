"""The segment command: find the cells of an image, field by field."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.dividing import RequestJob, run_in_memory
from demarcate.commands.marks import seeds_of, selected_area
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, check_channel, list_fields
from demarcate.options.base import Decision
from demarcate.options.segment import SegmentOptions
from demarcate.pipeline.segment import CellsJob, segment
from demarcate.segmentation.model import as_model
from demarcate.segmentation.segmenter import Segmenter, channel_note
from demarcate.segmentation.threshold import Threshold


def run(request: Request, options: SegmentOptions) -> Outcome:
    """Find the cells of `request.image`."""
    return run_in_memory(SegmentJob(request, options))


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
    fields, model = list_fields(image, options.stack, [0]), as_model(options.model)
    return Segmenter(image, fields, model, selected_area(request), channel, threshold, options)


class SegmentJob(CellsJob, RequestJob):
    """One request's raw image."""

    def __init__(self, request: Request, options: SegmentOptions) -> None:
        super().__init__(segmenter_for(request, options), options.given_count(), seeds_of(request))
        self.request, self.steps = request, segment

    @cached_property
    def fields(self) -> list[Field]:  # type: ignore[override]
        """In the channel that is segmented."""
        return [field._replace(c=self.segmenter.shown or 0) for field in self.segmenter.fields]

    def about(self, qualities: Sequence[float | None]) -> tuple[Mapping[str, Any], list[str]]:
        facts, notes = self.segmenter.verdict(qualities)
        if self.request.threshold is not None and self.segmenter.threshold is None:
            notes.insert(0, "The threshold belongs to another channel, and was not used.")
        return facts, notes
