"""Gives MuJoCo's parser an MJCF model whose includes are in place, and whose other files have been found."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco

from .. import limits
from .named_files import NamedFiles
from .xml_tree import Element, XmlReader, as_text

# The compiler's setting that holds the folder of each kind of file.
FOLDERS = {"mesh": "meshdir", "hfield": "meshdir", "skin": "meshdir", "flexcomp": "meshdir", "texture": "texturedir"}
TETRAHEDRON = "0 0 0  1 0 0  0 1 0  0 0 1"


def read_mjcf(root: Element, reader: XmlReader, files: NamedFiles, bare: bool) -> Any:
    """The spec. If `bare`, it has stand-ins for its textures, and for each mesh that gives no body its mass."""
    model = _Model(root, reader, files, (root.file.resolve(),))
    if not bare:
        return model.spec(lambda _: True)
    spec = model.spec(lambda element: element.tag not in ("mesh", "texture"))
    if weighed := _weighed_meshes(spec):  # a model that is attached has a prefix on its names
        return model.spec(lambda element: element.tag != "texture" and _is_needed(element, weighed))
    return spec


def _is_needed(element: Element, weighed: set[str]) -> bool:
    return element.tag != "mesh" or any(name.endswith(element.attrib["name"]) for name in weighed)


def _weighed_meshes(spec: Any) -> set[str]:
    always = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    geoms = [geom for body in spec.bodies[1:] if always or not body.explicitinertial for geom in body.geoms]
    return {geom.meshname for geom in geoms if geom.meshname and geom.mass != 0 and (geom.density or geom.mass > 0)}


class _Model:
    """A model's tree, and those of the models that it attaches. `within` has the files that led to it."""

    def __init__(self, root: Element, reader: XmlReader, files: NamedFiles, within: tuple[Path, ...]) -> None:
        self._root = root
        self._reader = reader
        self._files = files
        self._attached: dict[Element, _Model] = {}
        self._expand(root, within)
        _check_size(root)
        self._compiler = {name: text for each in root.all("compiler") for name, text in each.items()}
        for compiler in root.all("compiler"):
            compiler.attrib.pop("strippath", None)
        assets = [each for each in root.all(".//*") if each.tag in FOLDERS and _file_keys(each)]
        for asset in assets:
            if asset.get("file") and asset.tag != "flexcomp":
                asset.attrib.setdefault("name", Path(asset.attrib["file"].replace("\\", "/")).stem)
        self._assets = {asset: dict(asset.attrib) for asset in assets}

    def spec(self, wanted: Callable[[Element], bool]) -> Any:
        attached: dict[str, bytes] = {}
        text = self._text(wanted, attached)
        return mujoco.MjSpec.from_string(text, include=attached)

    def _text(self, wanted: Callable[[Element], bool], attached: dict[str, bytes]) -> bytes:
        for asset, written in self._assets.items():
            asset.attrib = dict(written)
            if wanted(asset):
                asset.attrib |= {key: str(self._find_asset(asset, written[key])) for key in _file_keys(asset)}
            else:
                stand_in = {"vertex": TETRAHEDRON} if asset.tag == "mesh" else {"builtin": "flat", "width": "1"}
                asset.attrib = {key: written[key] for key in ("name", "type") if key in written} | stand_in
                asset.attrib |= {"height": "1"} if asset.tag == "texture" else {}
        for element, model in self._attached.items():
            text = model._text(wanted, attached)
            element.set("file", name := f"attached{len(attached)}.xml")
            attached[name] = text
        return as_text(self._root)

    def _expand(self, top: Element, within: tuple[Path, ...]) -> None:
        """Put what each include holds in its place, and read the models to attach."""
        for parent in [top, *top.all(".//*")]:
            children = []
            for child in parent.all("*"):
                if child.tag == "include":
                    included, chain = self._read(child, within)
                    self._expand(included, chain)
                    children += included
                    continue
                if child.tag == "model" and child.get("file", "").lower().endswith(".xml"):
                    model, chain = self._read(child, within)
                    self._attached[child] = _Model(model, self._reader, self._files, chain)
                children.append(child)
            parent[:] = children

    def _read(self, element: Element, within: tuple[Path, ...]) -> tuple[Element, tuple[Path, ...]]:
        file = self._find(element, element.get("file", ""))
        if file.resolve() in within:
            cycle = " > ".join(each.name for each in (*within[within.index(file.resolve()) :], file))
            raise element.refusal(f"the files include each other ({cycle}). Remove one include.")
        if len(within) > limits.NESTING:
            raise element.refusal(f"includes are nested over {limits.NESTING} deep. Join some of the files.")
        return self._reader.read(file), (*within, file.resolve())

    def _find_asset(self, asset: Element, name: str) -> Path:
        name = name.replace("\\", "/")
        name = posixpath.basename(name) if self._compiler.get("strippath") == "true" else name
        folder = self._compiler.get(FOLDERS[asset.tag], self._compiler.get("assetdir", ""))
        return self._find(asset, name if "://" in name else posixpath.join(folder, name), name)

    def _find(self, element: Element, name: str, alone: str = "") -> Path:
        """As MuJoCo does, look from the model's first file, and then from the one that has the element."""
        first, own = self._root.file.parent, element.file.parent
        with element.blamed():
            return self._files.find(name, element.file, lambda text: (first / text, own / (alone or text), own / text))


def _file_keys(element: Element) -> list[str]:
    return [key for key, text in element.items() if key.startswith("file") and text]


def _check_size(root: Element) -> None:
    """Refuse a model that is too deep or too large once its includes are in place and its replicas are made."""
    total = 0
    waiting = [(root, 1, 1)]
    while waiting:
        element, depth, copies = waiting.pop()
        if element.tag in ("replicate", "composite", "flexcomp"):
            for word in element.get("count", "").split():
                copies *= max(1, int(word[:18])) if word.isdecimal() else 1
        total += copies
        if total > limits.ROBOT_ELEMENTS or depth > limits.ROBOT_NESTING:
            most = f"{limits.ROBOT_ELEMENTS:,} elements, or is nested over {limits.ROBOT_NESTING} deep"
            raise element.refusal(f"the model comes to over {most}. Give a smaller one.")
        waiting += ((child, depth + 1, copies) for child in element.all("*"))
