"""Installs each rival in a virtual environment of its own, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CASADI = ("casadi==3.8.2",)  # two parts share its environment


class Unavailable(Exception):
    """Says why a rival cannot be installed here."""


def python_with(packages: tuple[str, ...], version: tuple[int, int], folder: Path, name: str) -> str:
    """A Python of at least this version that has the packages. An environment made earlier is used again."""
    home = folder / name
    python, note, wanted = _python_in(home), home / "installed.txt", "\n".join(packages)
    if not note.exists() or note.read_text() != wanted:
        print(f"Installing {' '.join(packages)} in {home}", flush=True)
        _run(_interpreter(version, folder), "-m", "venv", "--clear", home)
        _run(python, "-m", "pip", "install", "--quiet", *packages)
        note.write_text(wanted)
    return python


def _interpreter(version: tuple[int, int], folder: Path) -> str:
    """This Python, one on the path, or one from uv or micromamba."""
    number = ".".join(map(str, version))
    home = folder / f"python{number}"
    for python in (sys.executable, shutil.which(f"python{number}"), _python_in(home)):
        if (
            python
            and Path(python).exists()
            and _succeeds(python, "-c", f"import sys; assert sys.version_info >= {version}")
        ):
            return python
    if _succeeds("uv", "venv", "--python", number, home):
        return _python_in(home)
    if _succeeds(
        "micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", f"python={number}"
    ):
        return str(home / "python.exe") if os.name == "nt" else _python_in(home)
    raise Unavailable(f"it needs Python {number}. Put python{number}, uv or micromamba on the path.")


def _python_in(home: Path) -> str:
    return str(home / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def _run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable((done.stderr.strip() or f"{command[0]} failed").splitlines()[-1])


def _succeeds(*command: object) -> bool:
    try:
        _run(*command)
    except (Unavailable, OSError):
        return False
    return True
