"""What a result looks like: its images, ROIs, tables and plots, for any front end."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demarcate.views.outcome import Outcome


def outcome_of(result: Any) -> "Outcome":
    """What draws plots or knows tissue is imported only for results that need it."""
    from demarcate.objects.store import Objects
    from demarcate.views.objects import objects_outcome

    if not isinstance(result, Objects):
        from demarcate.views.tissue import tissue_outcome

        return tissue_outcome(result)
    if result.tracked:
        from demarcate.views.tracks import tracks_outcome

        return tracks_outcome(result)
    return objects_outcome(result)
