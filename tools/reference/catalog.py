"""Each block's reference page, made from its declarations."""

from __future__ import annotations

import inspect
from typing import NamedTuple

from ...runtime import IDENTITY, Input
from ...runtime.authoring import REQUIRED, Declaration, Field, Setting, declaration
from ...runtime.netlist import find_block

Rows = list[tuple[str, ...]]

_INTRODUCTION = """\
# Blocks

`blockrun blocks --markdown` makes this page from the blocks' declarations.

- k counts ticks, t is the time and dt is the block's own period.
- A block whose ports show no shape works on each element of what it is given. Each of its numeric parameters with no
  shape is then one number for all the elements, or one for each.
- Letters in a shape are sizes that must agree. `[u]` in a unit is the unit of u.
"""


class BlockPage(NamedTuple):
    """What the reference says of one block type. Each table is a header and its rows."""

    name: str
    summary: str
    equations: str
    notes: str
    tables: list[tuple[tuple[str, ...], Rows]]


def paragraphs(declared: Declaration) -> tuple[str, str, list[str]]:
    """A block's docstring as its summary, its equations, and any notes."""
    summary, equations, *notes = [*inspect.cleandoc(declared.cls.__doc__ or "").split("\n\n"), ""]
    return " ".join(summary.split()), equations, list(filter(None, notes))


def block_page(name: str) -> BlockPage:
    declared = declaration(find_block(name))
    summary, equations, notes = paragraphs(declared)
    ports = [(port, _kind(declared, port), *_form(field), field.doc) for port, field in declared.inputs.items()]
    ports += [(port, "out", *_form(field), field.doc) for port, field in declared.outputs.items()]
    params = [
        (param, _default(setting), *_form(setting), f"{setting.doc} {_range(setting)}".strip())
        for param, setting in declared.settings.items()
        if param not in declared.inputs
    ]
    tables = [
        (("Port", "Way", "Shape", "Unit", "Meaning"), ports),
        (("Parameter", "Default", "Shape", "Unit", "Meaning"), params),
    ]
    filled = [_used_columns(header, rows) for header, rows in tables if rows]
    return BlockPage(name, summary, equations, "\n\n".join(notes).strip(), filled)


def markdown(pages: list[BlockPage]) -> str:
    parts = [_INTRODUCTION + "\n" + " · ".join(f"[{each.name}](#{each.name})" for each in pages)]
    for each in pages:
        parts += [f"## {each.name}", each.summary, each.equations and f"```\n{each.equations}\n```", each.notes]
        for header, rows in each.tables:
            cells = [list(map(_cell, header, row)) for row in rows]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells]))
    return "\n\n".join(filter(None, parts)) + "\n"


def _cell(column: str, text: str) -> str:
    return f"`{text}`" if text and column in ("Port", "Parameter", "Unit") else text.replace("|", "\\|")


def _kind(declared: Declaration, name: str) -> str:
    port: Input = declared.inputs[name]
    delayed = declared.outputs and name not in declared.feedthrough
    traits = {"in": True, "many": port.many, "optional": port.default is not REQUIRED, "no feedthrough": delayed}
    return ", ".join(trait for trait, holds in traits.items() if holds)


def _form(field: Field) -> tuple[str, str]:
    return "×".join(map(str, field.shape)), field.unit


def _default(setting: Setting) -> str:
    words = {id(REQUIRED): "required", id(IDENTITY): "identity", id(None): "none"}
    return words.get(id(setting.default)) or str(setting.default).lower().replace("inf", ".inf")


def _range(setting: Setting) -> str:
    allowed = setting.allowed()
    return allowed and f"{allowed[0].upper()}{allowed[1:]}."


def _used_columns(header: tuple[str, ...], rows: Rows) -> tuple[tuple[str, ...], Rows]:
    used = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    return tuple(header[index] for index in used), [tuple(row[index] for index in used) for row in rows]
