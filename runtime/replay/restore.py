"""Makes a plan again from the files in a recording, or from today's graph with the recording's settings."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ..document import Node, read_file
from ..errors import GraphError, Invalid, Problems, Where
from ..files import REPLAYING, FileRef, using
from ..plan import Plan, make_plan
from ..record import hash_bytes, hash_file, node_of
from .reading import Recording


class Restorer:
    """Each recorded folder is a numbered one under `root`. A name written in one of those leads only to `files`."""

    def __init__(self, recording: Recording, root: Path) -> None:
        self.recording, self.root = recording, root
        self._written: dict[Path, str] = {}
        self.adopt(recording.manifest["files"])

    def adopt(self, files: list[dict[str, Any]]) -> None:
        self._files = {FileRef(self._folder(entry["in"]), entry["as"], entry["code"]): entry for entry in files}

    def stand_in(self, mention: FileRef) -> Path | None:
        if mention.folder.parent != self.root:
            return None
        if mention not in self._files:
            raise Invalid(f"{mention.text} is not among the recorded files. Name a GRAPH that can reach it.")
        entry = self._files[mention]
        return self._original(entry) if mention.code or "places" in entry else self._copy(entry)

    def params(self, recorded: dict[str, Any], document: Node) -> dict[str, Node]:
        """Those of the recorded params that a graph has."""
        declared = getattr(document.value.get("params"), "value", None)
        return {
            name: node_of(entry["value"], Where(f"{self.recording.path}: {name}", folder=self._folder(entry["folder"])))
            for name, entry in recorded.items()
            if isinstance(declared, dict) and name in declared
        }

    def changed_params(self, facts: dict[str, Any], document: Node) -> dict[str, Node]:
        """The `params` of a recorded change. Any files that came with it stand in from now on."""
        if "files" in facts:
            self.adopt(facts["files"])
        return self.params(facts["params"], document)

    def plan(self, path: Path | None, params: dict[str, Node]) -> Plan:
        about = self.recording.manifest
        problems = Problems()
        graph = about["graph"]
        where = Where(str(path or self.recording.path))
        with problems.at(where), using(REPLAYING, True):
            if path or "sha256" in graph:
                document = read_file(path or self._copy(graph), problems)
            else:
                document = node_of(graph["value"], where._replace(folder=self._folder(graph["folder"])))
            return make_plan(document, self.params(about["overrides"], document) | params, about["rig"], problems)
        raise GraphError(problems)

    def edited(self, plan: Plan) -> list[str]:
        """The names of the recorded files of which the plan read another version."""
        about, files = self.recording.manifest, plan.files
        now = {(path.name, hash_bytes(text)) for path, text in files.texts.items()}
        now |= {(path.name, hash_file(path)) for path, stamp in files.stamps.items() if stamp and path.is_file()}
        then = {(entry["name"], entry["sha256"]) for entry in about["files"]}
        then |= {(Path(way).name, sha) for entry in about["files"] for way, sha in entry.get("neighbours", {}).items()}
        names = sorted({name for name, _ in then - now} & {name for name, _ in now - then})
        text = plan.document.source
        sha = about["graph"].get("sha256")
        return [about["graph"]["name"], *names] if text and sha and hash_bytes(text) != sha else names

    def tidy(self, text: str) -> str:
        """Without the temporary folder, which would mean nothing to the reader."""
        return re.sub(re.escape(f"{self.root}{os.sep}") + r"\d+.", "", text)

    def _folder(self, number: int) -> Path:
        return self.root / str(abs(int(number)))

    def _copy(self, entry: dict[str, Any]) -> Path:
        name = Path(entry["name"]).name
        sha = entry["sha256"]
        if sha not in self.recording.attached:
            raise Invalid(f"the recording's copy of {name} is missing. Name a GRAPH to replay with.")
        path = self._folder(entry["folder"]) / name
        if self._written.get(path) != sha:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(self.recording.attached[sha])
            self._written[path] = sha
        return path

    def _original(self, entry: dict[str, Any]) -> Path:
        """A file that is known only by its hash."""
        name = entry["name"]
        ways = [*entry["places"], entry["name"]]
        places = [start / way for start in (self.recording.path.parent, Path()) for way in ways]
        changed = []
        for path in filter(Path.is_file, places):
            hashes = {path: entry["sha256"]}
            hashes |= {path.resolve().parent / way: sha for way, sha in entry.get("neighbours", {}).items()}
            wrong = [file for file, sha in hashes.items() if not file.is_file() or hash_file(file) != sha]
            if not wrong:
                return path
            changed += wrong
        found = f"{os.path.normpath(changed[0])} is not as it was recorded" if changed else f"{name} cannot be found"
        cure = "Put the recorded version beside the recording, or name a GRAPH to replay with today's."
        raise Invalid(f"{found}, and the recording holds only its hash. {cure}")
