"""Makes a plan again from the files in a recording, or from today's graph with the recording's settings."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ..document import Node, read_file
from ..errors import GraphError, Invalid, Problems, Where
from ..files import REPLAYING, FileRef, set_context
from ..plan import Plan, make_plan
from ..record import RecordedRun, hash_bytes, hash_file, node_from_plain


class Restorer:
    """Puts a recording's files back on the disk, for a plan to read.

    Each recorded folder is a numbered one under `root`. A name written in one of those leads only to a recorded file.
    """

    def __init__(self, recording: RecordedRun, root: Path) -> None:
        self.recording = recording
        self.root = root
        self._written: dict[Path, str] = {}
        self._adopt(recording.manifest["files"])

    def _adopt(self, files: list[dict[str, Any]]) -> None:
        self._files = {FileRef(self._folder(entry["in"]), entry["as"], entry["code"]): entry for entry in files}

    def stand_in(self, named: FileRef) -> Path | None:
        """The recorded file to read in place of a named one; None if the name was not written in the recording."""
        if named.folder.parent != self.root:
            return None
        if named not in self._files:
            raise Invalid(f"{named.text} is not among the recorded files. Name a graph that can reach it.")
        entry = self._files[named]
        return self._original(entry) if named.code or "places" in entry else self._copy(entry)

    def params(self, recorded: dict[str, Any], document: Node) -> dict[str, Node]:
        """The recorded params that a graph also has."""
        declared = getattr(document.value.get("params"), "value", None)
        return {
            name: node_from_plain(
                entry["value"], Where(f"{self.recording.path}: {name}", folder=self._folder(entry["folder"]))
            )
            for name, entry in recorded.items()
            if isinstance(declared, dict) and name in declared
        }

    def changed_params(self, facts: dict[str, Any], document: Node) -> dict[str, Node]:
        """The `params` of a recorded change. Any files that came with it stand in from now on."""
        if "files" in facts:
            self._adopt(facts["files"])
        return self.params(facts["params"], document)

    def plan(self, path: Path | None, params: dict[str, Node]) -> Plan:
        """The plan of the graph at `path`, or else of the recorded one, with the recorded params and then these."""
        manifest = self.recording.manifest
        problems = Problems()
        graph = manifest["graph"]
        where = Where(str(path or self.recording.path))
        with problems.at(where), set_context(REPLAYING, True):
            if path or "sha256" in graph:
                document = read_file(path or self._copy(graph), problems)
            else:
                document = node_from_plain(graph["value"], where._replace(folder=self._folder(graph["folder"])))
            return make_plan(document, self.params(manifest["overrides"], document) | params, manifest["rig"], problems)
        raise GraphError(problems)

    def edited(self, plan: Plan) -> list[str]:
        """The names of the recorded files of which the plan read another version."""
        manifest = self.recording.manifest
        files = plan.files
        now = {(path.name, hash_bytes(text)) for path, text in files.texts.items()}
        now |= {(path.name, hash_file(path)) for path, stamp in files.stamps.items() if stamp and path.is_file()}
        then = {(entry["name"], entry["sha256"]) for entry in manifest["files"]}
        for entry in manifest["files"]:
            then |= {(Path(relative).name, sha) for relative, sha in entry.get("neighbours", {}).items()}
        names = sorted({name for name, _ in then - now} & {name for name, _ in now - then})
        text = plan.document.source
        sha = manifest["graph"].get("sha256")
        return [manifest["graph"]["name"], *names] if text and sha and hash_bytes(text) != sha else names

    def tidy(self, text: str) -> str:
        """A message without the temporary folder, which would mean nothing to the reader."""
        return re.sub(re.escape(f"{self.root}{os.sep}") + r"\d+.", "", text)

    def _folder(self, number: int) -> Path:
        return self.root / str(abs(int(number)))

    def _copy(self, entry: dict[str, Any]) -> Path:
        name = Path(entry["name"]).name
        sha = entry["sha256"]
        if sha not in self.recording.attached:
            raise Invalid(f"the recording's copy of {name} is missing. Name a graph to replay with.")
        path = self._folder(entry["folder"]) / name
        if self._written.get(path) != sha:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(self.recording.attached[sha])
            self._written[path] = sha
        return path

    def _original(self, entry: dict[str, Any]) -> Path:
        """Find a file of which the recording holds only the hash."""
        name = entry["name"]
        relatives = [*entry["places"], entry["name"]]
        candidates = [start / relative for start in (self.recording.path.parent, Path()) for relative in relatives]
        changed = []
        for path in filter(Path.is_file, candidates):
            hashes = {path: entry["sha256"]}
            hashes |= {path.resolve().parent / relative: sha for relative, sha in entry.get("neighbours", {}).items()}
            wrong = [file for file, sha in hashes.items() if not file.is_file() or hash_file(file) != sha]
            if not wrong:
                return path
            changed += wrong
        found = f"{os.path.normpath(changed[0])} is not as it was recorded" if changed else f"{name} cannot be found"
        cure = "Put the recorded version beside the recording, or name a graph to replay with today's."
        raise Invalid(f"{found}, and the recording holds only its hash. {cure}")
