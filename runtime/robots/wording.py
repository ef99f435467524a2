"""Words a repair that applies to many links or joints as one line."""

from __future__ import annotations

from collections.abc import Sequence

MOST_NAMED = 4


def repair(what: str, names: Sequence[str]) -> list[str]:
    """The line for a repair, or none if nothing needed it."""
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return [f"{what}: {', '.join(names[:MOST_NAMED])}{more}."] if names else []
