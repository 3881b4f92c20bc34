"""What `split` and `segment` share: a job for the pipeline, which is run here in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.objects import each_field, objects_outcome
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.pipeline.finishing import Steps, in_memory
from demarcate.pipeline.job import MaskJob


class RequestJob(MaskJob):
    """A command's request, as the pipeline reads it."""

    request: Request
    fields: Sequence[Field]
    steps: Steps[Any]

    @property
    def backdrop(self) -> Image:
        return self.request.images.get("image", self.image)

    def check(self) -> None:
        """Refuse, before the work, what can be seen to be wrong."""
        if self.options.counts is not None and len(self.fields) > 1:
            raise InputError(
                "'counts' numbers the clumps of one plane or volume. Use 'seeds' here."
            )

    def about(self, qualities: Sequence[float | None]) -> tuple[Mapping[str, Any], list[str]]:
        """The image's facts and notes, given the quality of each field."""
        raise NotImplementedError


def run_in_memory(job: RequestJob) -> Outcome:
    job.check()
    found = each_field(job.image, job.fields, partial(in_memory, job.steps, job))
    facts, notes = job.about([objects.quality for objects in found.values()])
    return replace(objects_outcome(job.request, job.image, found, job.options, notes), facts=facts)
