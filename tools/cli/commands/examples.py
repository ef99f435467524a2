"""`blockrun examples` lists the example graphs, or copies them into a folder."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path

from .... import graphs
from ....runtime.document import read_file
from ....runtime.errors import Invalid, Problems, Where, count_of
from ....runtime.files import atomic_write
from ..exit_status import DONE

SOURCE = Path(graphs.__file__).parent
SUFFIXES = (".yaml", ".py", ".bvh", ".csv", ".dbc", ".json", ".xml")


def main(given: Namespace) -> int:
    if given.folder:
        _copy(given.folder)
        return DONE
    for path in sorted(SOURCE.glob("*.yaml")):
        print(f"{path.name:<26}{read_file(path, Problems()).value['description'].value}")
    print("\n`blockrun examples DIR` copies them into DIR.")
    return DONE


def _copy(folder: Path) -> None:
    files = [path for path in sorted(SOURCE.rglob("*")) if path.suffix in SUFFIXES and path.stem != "__init__"]
    copies = {folder / path.relative_to(SOURCE): path.read_bytes() for path in files}
    problems = Problems()
    try:
        for target, content in copies.items():
            if target.exists() and target.read_bytes() != content:
                problems.add(Where(str(target)), "differs from the example and would be lost. Use another folder.")
        problems.raise_any()
        for target, content in copies.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(target) as file:
                    file.write(content)
    except OSError as error:
        raise Invalid(f"cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    print(f"Copied {count_of(len(copies), 'file')}. Try: blockrun {shlex.quote(str(folder / 'cbi_lift.yaml'))}")
