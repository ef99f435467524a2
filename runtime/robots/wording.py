"""Words a note that applies to many links or joints as one line."""

from __future__ import annotations

from collections.abc import Sequence

MOST_NAMED = 4


def note_on(what: str, names: Sequence[str]) -> list[str]:
    """The line that says `what` of these names, or no line if there are none."""
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return [f"{what}: {', '.join(names[:MOST_NAMED])}{more}."] if names else []
