"""What the maps and the cycles' shapes share: which joints they serve, and how they keep rows under labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...runtime import Block, Invalid
from ..common import index_in


def chosen_joints(block: Block, keys: Sequence[str] | None, aliases: bool = False) -> dict[str, int]:
    """The name and the index of each joint in `keys`, or else of all that `frequency` has.

    With `aliases`, a joint may be there both by name and by number, as when two groups share it.
    """
    source = block.wired["frequency"][0]
    names = source.axis_names(0) or [str(i) for i in range(source.size)]
    indices = [index_in(source, key, "among the joints", "joints") for key in keys or names]
    if keys and len(set(keys if aliases else indices)) < len(keys):
        raise Invalid(f"a joint is listed twice in {', '.join(keys)}. Remove one.", param="joints")
    return {names[index]: index for index in indices}


def taught_labels(block: Block) -> tuple[str, ...]:
    """The names of the labels that the input `label` can show."""
    if "label" not in block.wired and "label" not in block.given:
        return ()
    names = block.wired["label"][0].axis_names(0) if "label" in block.wired else None
    if not names:
        raise Invalid("label has no names. Wire it to a block that has some, like `names: [wave, circle]`.")
    return names


def write_tagged(table: np.ndarray, kept: np.ndarray, tags: np.ndarray, count: int) -> None:
    """Fill a table with the rows that are kept, each followed by its label's number, or by -1 if it is spare."""
    for i in range(len(table)):
        for j in range(kept.shape[1]):
            table[i, j] = kept[i, j]
        table[i, -1] = tags[i] if i < count else -1


def rows_by_label(table: np.ndarray, labels: Sequence[str]) -> dict[str, np.ndarray]:
    """The rows that `write_tagged` wrote, under their labels."""
    return {label: table[table[:, -1] == tag, :-1] for tag, label in enumerate(labels)}
