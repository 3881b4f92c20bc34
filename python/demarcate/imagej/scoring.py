"""Evaluate in ImageJ: the scores go to the Results table, and the errors to the overlay."""

from typing import Any

from demarcate.evaluation.command import is_error
from demarcate.imagej import results
from demarcate.imagej.pooled import PooledTask
from demarcate.inputs.pooled import PooledResult
from demarcate.inputs.request import Request


class ScoringTask(PooledTask):
    tips = (
        "Select an area to score only there.",
        "Missed cells turn blue, spurious ones red, split ones yellow, merged ones green.",
    )

    def show(self, findings: PooledResult, options: Any, request: Request | None) -> None:
        assert findings.table is not None
        results.show(self.host, "Evaluation", "", findings.table)
        if request is not None:
            earlier = [index for index, roi in enumerate(self.window.overlay) if is_error(roi)]
            self.window.edit_overlay(earlier, findings.drawings[0])
