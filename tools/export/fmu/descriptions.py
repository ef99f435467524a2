"""Writes an FMU's modelDescription.xml and buildDescription.xml."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ....runtime.plan import Plan
from ....runtime.units import BASES, parse_unit
from ..interface import NO_SAFETY, Export
from .variables import Variable, references

_VARIABILITY = {"independent": "continuous", "input": "continuous", "output": "discrete", "parameter": "tunable"}
_ABILITIES = ("canHandleVariableCommunicationStepSize", "canGetAndSetFMUState", "canSerializeFMUState", "hasEventMode")


def model_description(code: Export, plan: Plan, variables: Sequence[Variable], token: str) -> bytes:
    about = "".join(filter(str.isprintable, " ".join(f"{plan.description} {NO_SAFETY}".split())))
    root = Element("fmiModelDescription", fmiVersion="3.0", modelName=code.name, instantiationToken=token)
    root.attrib.update(description=about, generationTool=f"blockrun {version('blockrun')}")
    root.set("variableNamingConvention", "structured")
    abilities: dict[str, str] = dict.fromkeys(_ABILITIES, "true")
    SubElement(root, "CoSimulation", abilities, modelIdentifier=code.name, fixedInternalStepSize=repr(code.period))
    units = SubElement(root, "UnitDefinitions")
    for unit in sorted({variable.unit for variable in variables} - {""}):
        powers = {base: str(power) for base, power in zip(BASES, parse_unit(unit)[1], strict=True) if power}
        SubElement(SubElement(units, "Unit", name=_unit_name(unit)), "BaseUnit", powers)
    SubElement(SubElement(root, "LogCategories"), "Category", name="logStatusError")
    SubElement(root, "DefaultExperiment", startTime="0", stepSize=repr(code.period))
    SubElement(root, "ModelVariables").extend(_variable(*each) for each in enumerate(variables))
    structure = SubElement(root, "ModelStructure")
    parameters = references(variables, "parameter")
    for tag in ("Output", "InitialUnknown"):
        for at in references(variables, "output"):
            dependencies = " ".join(map(str, [*variables[at].depends_on, *parameters]))
            SubElement(structure, tag, valueReference=str(at), dependencies=dependencies)
    return _text(root)


def build_description(code: Export, sources: Iterable[str]) -> bytes:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    files = SubElement(
        SubElement(root, "BuildConfiguration", modelIdentifier=code.name), "SourceFileSet", language="C99"
    )
    files.extend(Element("SourceFile", name=name) for name in sources)
    return _text(root)


def _variable(reference: int, variable: Variable) -> Element:
    element = Element("Float64", name=variable.name, valueReference=str(reference), causality=variable.causality)
    element.set("variability", _VARIABILITY[variable.causality])
    low, high = variable.bounds or (None, None)
    texts = {"unit": _unit_name(variable.unit), "description": variable.description}
    numbers = {"start": variable.start, "min": low, "max": high}
    element.attrib.update({key: text for key, text in texts.items() if text})
    element.attrib.update({key: repr(float(number)) for key, number in numbers.items() if number is not None})
    return element


def _unit_name(unit: str) -> str:
    """A unit as Modelica writes it: kg m^2 is kg.m2."""
    above, *below = unit.replace(" ", ".").replace("^", "").split("/")
    return f"{above}/({'.'.join(below)})" if len(below) > 1 else "/".join([above, *below])


def _text(root: Element) -> bytes:
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n"
