"""Finds the file that a ROS name such as `package://NAME/PATH` stands for."""

from __future__ import annotations

import os
import re
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from ..errors import Invalid

EXAMPLES = "example-robot-data"
_ROBOTS_EXTRA = f'"{EXAMPLES}>=6,<7" "mujoco>=4.1,<5" "trimesh>=5" "pycollada>=0.9"'
_URI = re.compile(r"package:/+([^/]+)/(.+)")


def is_package_uri(text: str) -> bool:
    return _URI.fullmatch(text) is not None


def find_in_package(uri: str, folder: Path) -> Path:
    """Look in `folder` and those above it, then where ROS would, then among the example robots."""
    package, inside = _URI.findall(uri)[0]
    folder = folder.absolute()
    above = [folder, *folder.parents]
    roots = [parent / package for parent in above]
    roots += [Path(prefix, "share", package) for prefix in _listed("AMENT_PREFIX_PATH")]
    roots += [Path(prefix, package) for prefix in _listed("ROS_PACKAGE_PATH")]
    roots += _installed_examples() if package == EXAMPLES else []
    # The last resort is a package whose folder has been renamed, as a download often is.
    for root in (*roots, *above):
        if os.path.isfile(root / inside):
            return root / inside
    if package != EXAMPLES:
        cure = f"Put the folder {package} beside the file that names it, or its parent in ROS_PACKAGE_PATH."
    elif _installed_examples():
        cure = f"Look for its name in {_installed_examples()[0]}."
    else:
        cure = f"It needs the extra `robots`: install that with `pip install {_ROBOTS_EXTRA}`."
    raise Invalid(f"{uri} cannot be found. {cure}")


def _listed(variable: str) -> list[str]:
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


@cache
def _installed_examples() -> list[Path]:
    try:
        return [Path(str(distribution(EXAMPLES).locate_file(f"cmeel.prefix/share/{EXAMPLES}")))]
    except PackageNotFoundError:
        return []
