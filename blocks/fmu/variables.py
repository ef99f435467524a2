"""An FMU's variables, in the same terms for FMI 2 and FMI 3."""

from __future__ import annotations

import math
from typing import Any, NamedTuple
from xml.etree import ElementTree

from .units import Scale, scale_of

# For each type of number, the name in its functions Get and Set, and the NumPy type that they pass.
FMI2_TYPES = {
    "Real": ("Real", "float64"),
    "Integer": ("Integer", "int32"),
    "Enumeration": ("Integer", "int32"),
    "Boolean": ("Boolean", "int32"),
}
FMI3_TYPES = {
    **{name: (name, name.lower()) for bits in (8, 16, 32, 64) for name in (f"Int{bits}", f"UInt{bits}")},
    "Float32": ("Float32", "float32"),
    "Float64": ("Float64", "float64"),
    "Enumeration": ("Int64", "int64"),
    "Boolean": ("Boolean", "uint8"),
}


class Variable(NamedTuple):
    """One variable of an FMU.

    Attributes
    ----------
    accessor, dtype
        As in `FMI2_TYPES`. The dtype is empty for what is no number, and for what only a clock gives.
    depends_on
        The inputs that it follows at once, or None if the FMU does not say.
    bounds
        Its least and greatest value, in its own unit.
    items
        The names and numbers of an enumeration.
    """

    name: str
    reference: int
    type: str
    accessor: str
    dtype: str
    shape: tuple[int, ...]
    causality: str
    takes_start: bool
    is_alias: bool
    scale: Scale
    depends_on: frozenset[str] | None
    bounds: tuple[float, float]
    items: tuple[tuple[str, int], ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def read_variables(description: Any, xml: bytes) -> dict[str, Variable]:
    """The variables in FMPy's description of an FMU, whose text is `xml`."""
    types = FMI2_TYPES if description.fmiVersion == "2.0" else FMI3_TYPES
    bases = {unit.name: unit.baseUnit for unit in description.unitDefinitions}
    relative = _relative_quantities(xml)
    dependencies = _dependencies(description)
    variables = {}
    for each in description.modelVariables:
        own = str((each.alias or each).name)
        unit = _inherited(each, "unit", "")
        scale = scale_of(unit, bases.get(unit)) if unit else Scale()
        is_relative = own in relative or _inherited(each, "relativeQuantity", False)
        accessor, dtype = types.get(each.type, (each.type, ""))
        has_start = each.variability != "constant" and each.initial in ("exact", "approx")
        variables[each.name] = Variable(
            name=each.name,
            reference=each.valueReference,
            type=each.type,
            accessor=accessor,
            dtype="" if each.clocks else dtype,
            shape=each.shape,
            causality=each.causality,
            takes_start=has_start and each.causality != "structuralParameter",
            is_alias=own != each.name,
            scale=scale._replace(offset=0.0) if is_relative else scale,
            depends_on=dependencies.get(own),
            bounds=(float(_inherited(each, "min", "-inf")), float(_inherited(each, "max", "inf"))),
            items=tuple((item.name, int(item.value)) for item in getattr(each.declaredType, "items", ())),
        )
    return variables


def _inherited(variable: Any, attribute: str, default: Any) -> Any:
    """A variable's own attribute, or else that of its declared type."""
    return getattr(variable, attribute) or getattr(variable.declaredType, attribute, None) or default


def _relative_quantities(xml: bytes) -> set[str | None]:
    """The variables that are differences, to which no offset applies. FMPy reads this only for types."""
    variables = ElementTree.fromstring(xml).iterfind("ModelVariables/*") if b"relativeQuantity" in xml else ()
    return {
        each.get("name") for each in variables for part in each.iter() if part.get("relativeQuantity") in ("true", "1")
    }


def _dependencies(description: Any) -> dict[str, frozenset[str]]:
    """The inputs that each variable follows at once, where that is known. A state follows none."""
    found = {each.derivative.name: frozenset[str]() for each in description.modelVariables if each.derivative}
    for unknown in (*description.derivatives, *description.outputs):
        if unknown.dependencies is not None:
            inputs = (each.name for each in unknown.dependencies if each.causality == "input")
            found[unknown.variable.name] = frozenset(inputs)
    return found
