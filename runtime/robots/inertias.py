"""Makes a URDF's inertias ones that a body can have. Masses and their centres stay, and so does gravity's torque."""

from __future__ import annotations

from xml.etree.ElementTree import SubElement

import numpy as np

from .urdf_checks import link_at, number
from .wording import note_on
from .xml_tree import Element

LEAST_RADIUS = 1e-3  # m, of gyration
TOKEN_MASS = 1e-6  # kg
TOKEN_INERTIA = 1e-6  # kg m^2
_ENTRIES = {"ixx": (0, 0), "iyy": (1, 1), "izz": (2, 2), "ixy": (0, 1), "ixz": (0, 2), "iyz": (1, 2)}


def has_masses(root: Element) -> bool:
    return any(_mass(link) for link in root.all("link"))


def repair_inertias(root: Element) -> list[str]:
    """Give every link an explicit inertia, or MuJoCo would make one up from its shapes. Returns the repairs."""
    links = {link.attrib["name"]: link for link in root.all("link")}
    masses = {name: _mass(link) for name, link in links.items()}
    impossible = []
    for name, link in links.items():
        inertia = _inertia(link) if masses[name] else np.zeros((3, 3))
        if masses[name] and (possible := _nearest_possible(inertia, masses[name])) is not None:
            inertia = possible
            impossible.append(name)
        _write(link, masses[name], inertia)
    massless = _massless_moving_links(root, masses)
    for name in massless:
        _write(links[name], TOKEN_MASS, TOKEN_INERTIA * np.eye(3))
    return [
        *note_on("inertias that no body can have were raised until one can", impossible),
        *note_on(f"moving links without mass were given {TOKEN_MASS * 1e6:g} mg", massless),
    ]


def _mass(link: Element) -> float:
    element = link.first("inertial/mass")
    if element is None:
        return 0.0
    if (mass := number(element, "value")) < 0:
        raise element.refusal(f"the link {link.get('name')} has a mass of {mass:g} kg. Give one that is not negative.")
    return mass


def _inertia(link: Element) -> np.ndarray:
    inertia = np.zeros((3, 3))
    if (element := link.first("inertial/inertia")) is not None:
        for name, (row, column) in _ENTRIES.items():
            inertia[row, column] = inertia[column, row] = number(element, name, "0")
    return inertia


def _nearest_possible(inertia: np.ndarray, mass: float) -> np.ndarray | None:
    """The inertia with the mass's second moment along each principal axis made positive, or None if it is sound."""
    moments, axes = np.linalg.eigh(inertia)
    spreads = moments.sum() / 2 - moments
    if moments[0] > max(1e-13, 1e-9 * moments[2]) and spreads.min() >= 0:
        return None
    spreads = spreads.clip(min=max(mass * LEAST_RADIUS**2 / 2, 1e-6 * moments[2], 1e-12))
    return (axes * (spreads.sum() - spreads)) @ axes.T


def _massless_moving_links(root: Element, masses: dict[str, float]) -> list[str]:
    """The links that a joint moves, and that have no mass in themselves or in any link fixed to them."""
    joints = root.all("joint")
    fixed_to = {link_at(joint, "child"): link_at(joint, "parent") for joint in joints if joint.get("type") == "fixed"}
    weighty = set()
    for name in filter(masses.get, masses):
        while name in fixed_to:
            name = fixed_to[name]
        weighty.add(name)
    moved = [link_at(joint, "child") for joint in joints if joint.get("type") != "fixed"]
    return [name for name in moved if name not in weighty]


def _write(link: Element, mass: float, inertia: np.ndarray) -> None:
    origins = link.all("inertial/origin")[:1]
    link[:] = [child for child in link if child.tag != "inertial"]
    inertial = SubElement(link, "inertial")
    inertial.extend(origins)
    SubElement(inertial, "mass", value=repr(mass))
    SubElement(inertial, "inertia", {name: repr(float(inertia[at])) for name, at in _ENTRIES.items()})
