"""Refuses a URDF that is not one tree of links, in words that name the cause."""

from __future__ import annotations

import math

from .. import limits
from ..errors import suggest
from .xml_tree import Element

JOINT_TYPES = "revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical"


def numbers(element: Element, attribute: str, default: str | None = None, count: int = 1) -> list[float]:
    """The finite numbers in an attribute."""
    text = element.get(attribute, default)
    try:
        values = [float(word) for word in (text or "").split()]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        found = f"no {attribute}" if text is None else f'{attribute}="{text[:60]}"'
        wanted = "a finite number" if count == 1 else f"{count} finite numbers, separated by spaces"
        raise element.refusal(f"<{element.tag}> has {found}. Give {wanted}.")
    return values


def number(element: Element, attribute: str, default: str | None = None) -> float:
    return numbers(element, attribute, default)[0]


def link_at(joint: Element, end: str) -> str:
    """The name of a joint's `parent` or `child`."""
    element = joint.first(end)
    return "" if element is None else element.get("link", "")


def check_urdf(root: Element) -> None:
    _check_expanded(root)
    links = _by_name(root, "link")
    joints = _by_name(root, "joint")
    if not links:
        raise root.refusal("the robot has no links. Give a URDF that describes one.")
    if len(links) > limits.ROBOT_LINKS:
        raise root.refusal(f"the robot has {len(links):,} links. Give at most {limits.ROBOT_LINKS:,}.")
    for name, joint in joints.items():
        if (kind := joint.get("type", "")) not in JOINT_TYPES:
            raise joint.refusal(f"the joint {name} has the type {kind!r}. {suggest(kind, JOINT_TYPES)}")
        for end in ("parent", "child"):
            if (link := link_at(joint, end)) not in links:
                raise joint.refusal(f"the {end} of the joint {name}, {link!r}, is no link. {suggest(link, links)}")
    _check_tree(links, joints)
    for origin in root.all("joint/origin") + root.all("link/inertial/origin") + root.all("link/collision/origin"):
        numbers(origin, "xyz", "0 0 0", 3)
        numbers(origin, "rpy", "0 0 0", 3)


def _check_expanded(root: Element) -> None:
    for element in root.all("*") + root.all("link//*") + root.all("joint//*"):
        macro = element.tag.startswith("xacro:") and element.tag not in ("xacro:property", "xacro:arg")
        if macro or any("${" in value for value in element.attrib.values()):
            raise element.refusal(f"this is xacro. Make a URDF of it with `xacro {root.file.name} > robot.urdf`.")


def _by_name(root: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in root.all(tag):
        if not (name := element.get("name")):
            raise element.refusal(f"a {tag} has no name. Give it one.")
        if name in found:
            raise element.refusal(f"the {tag} {name} is also on line {found[name].line}. Rename one.")
        found[name] = element
    return found


def _check_tree(links: dict[str, Element], joints: dict[str, Element]) -> None:
    parents: dict[str, str] = {}
    for joint in joints.values():
        if (child := link_at(joint, "child")) in parents:
            raise joint.refusal(f"the link {child} is the child of two joints. A URDF is a tree: remove one.")
        parents[child] = link_at(joint, "parent")
    for name, link in links.items():
        above = name
        for _ in links:
            above = parents.get(above, above)
        if above in parents:
            raise link.refusal(f"the joints form a loop through the link {above}. A URDF is a tree: remove one.")
    roots = [name for name in links if name not in parents]
    if len(roots) > 1:
        raise links[roots[1]].refusal(f"no joint leads to {roots[0]} or to {roots[1]}. Join them, or remove one.")
