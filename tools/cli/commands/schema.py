"""`blockrun schema` prints or writes the JSON Schema of graph files."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from pathlib import Path
from urllib.parse import quote

from ....runtime.files import atomic_write, check_output
from ...reference import schema
from ..exit_status import DONE


def main(given: Namespace) -> int:
    if given.output:
        check_output(given.output, (".json",), [given.graph] if given.graph else [])
    text = json.dumps(schema(given.graph), indent=1, allow_nan=False)
    if not given.output:
        print(text)
        return DONE
    with atomic_write(given.output) as file:
        file.write(f"{text}\n".encode())
    place = Path(os.path.relpath(given.output, given.graph.parent if given.graph else ".")).as_posix()
    print(f"Wrote {given.output}. Put this line at the top of {given.graph or 'a graph file in this folder'}:")
    print(f"# yaml-language-server: $schema={quote(place)}")
    return DONE
