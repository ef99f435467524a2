"""What the page says of each block's parameters, which must follow a change."""

from __future__ import annotations

from typing import Any

from ...runtime.plan import Plan
from ..diagram import build
from ..page import block_params


def wording(plan: Plan) -> dict[str, dict[str, Any]]:
    """For each block by name, the `notes` on its box in the diagram, and the `params` that a click on it shows."""
    sheets = build(plan, expand=True).sheet.all_sheets()
    found: dict[str, dict[str, Any]] = {node.name: {"notes": node.notes} for sheet in sheets for node in sheet.nodes}
    for block in plan.blocks:
        found.setdefault(block.name, {})["params"] = block_params(block)
    return found
