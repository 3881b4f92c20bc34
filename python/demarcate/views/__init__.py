"""What a result looks like: its images, ROIs, tables and plots, for any front end."""

from typing import TYPE_CHECKING, Any

import lazy_loader

from demarcate.objects.store import Objects

if TYPE_CHECKING:
    from demarcate.views import lineage, objects, outcome, plots, tissue, tracks  # noqa: F401

# They need pandas or Matplotlib, so each loads on first use.
__getattr__ = lazy_loader.attach(__name__, ["lineage", "objects", "plots", "tissue", "tracks"])[0]


def outcome_of(result: Any) -> "outcome.Outcome":
    if not isinstance(result, Objects):
        return __getattr__("tissue").tissue_outcome(result)
    if result.tracked:
        return __getattr__("tracks").tracks_outcome(result)
    return __getattr__("objects").objects_outcome(result)
