"""A sweep with all the files that it reads, and the process that makes its runs on a machine that has none of them.

There they lie under one root, each at its whole original path, so that they find one another as they did on the client.
"""

from __future__ import annotations

import os
import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from ...runtime.errors import Fault, GraphError, Invalid, describe_exception
from ...runtime.files import SUBSTITUTE_FILE, FileRef
from ...runtime.system import PickleChannel
from ...runtime.usercode import is_installed
from .inputs import Inputs
from .loaded import Job, Origin
from .runner import Runner
from .work_sharing import become_worker, within_time_slice

SLICE = 0.5  # seconds; longer than a local worker's, as each batch passes through the scheduler
_FILES = Path("files")
_MODULES = Path("modules")


class JobBundle(NamedTuple):
    """A pickled job and its files, by paths relative to the root. `origins` has one for each compiled tick."""

    job: bytes
    origins: bytes
    contents: dict[Path, bytes]
    paths: dict[FileRef, Path]
    working_folder: Path

    @classmethod
    def pack(cls, job: Job, inputs: Inputs, modules: dict[str, Path], origins: list[Origin]) -> JobBundle:
        def bundled(path: Path) -> Path:
            # A block file's imports are found beside what a link leads to, and a subgraph's files beside the link.
            return _under_root(path.resolve() if path in inputs.code else path.parent.resolve() / path.name)

        sources = {bundled(path): path for path, _ in inputs.versions if path.is_file()}
        for name, file in modules.items():
            if not is_installed(file):
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                sources[_MODULES.joinpath(*package.split("."), file.name)] = file
        paths = {
            ref._replace(folder=folder): bundled(path)
            for ref, path in inputs.mentions
            for folder in (ref.folder, _under_root(ref.folder.resolve()))
        }
        try:
            pickled = cloudpickle.dumps(job)
        except Exception as error:
            found = f"`measure` or a block class cannot be sent to a cluster: {describe_exception(error, None)}"
            raise Invalid(f"{found}. Let it hold only plain data and functions.") from None
        contents = {there: here.read_bytes() for there, here in sources.items()}
        return cls(pickled, cloudpickle.dumps(origins), contents, paths, working_folder=_under_root(Path.cwd()))

    def unpack(self, root: Path) -> JobBundle:
        """Write the files under `root`, and return the bundle without them."""
        (root / self.working_folder).mkdir(parents=True)
        for path, content in self.contents.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        return self._replace(contents={})

    def activate(self, root: Path) -> Job:
        """Make this whole process see the unpacked files in place of the client's."""

        def stand_in(ref: FileRef) -> Path:
            if ref.folder.is_relative_to(root):
                ref = ref._replace(folder=ref.folder.relative_to(root))
            if ref not in self.paths:
                raise Invalid(f"{ref.text} was not sent to the cluster. Name it in a File parameter.")
            return root / self.paths[ref]

        SUBSTITUTE_FILE.set(stand_in)
        os.chdir(root / self.working_folder)
        sys.path.insert(0, str(root / _MODULES))
        return pickle.loads(self.job)


def make_runs(channel: PickleChannel, root: Path) -> None:
    """Take a bundle, and then tasks. Each is answered by the parts that fit in a slice, and None or an error."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that a block which asks for input takes no message
    become_worker()
    bundle, compiles = channel.receive()
    try:
        runner = Runner(bundle.activate(root))
        if compiles:
            for origin in pickle.loads(bundle.origins):
                runner.load(origin).compile()
        while True:
            channel.send(None)
            task, packed = pickle.loads(channel.receive())
            for runs in within_time_slice(task(runner, packed), SLICE):
                faults = {index: _with_client_paths(fault, root) for index, fault in runs.faults.items()}
                channel.send(runs._replace(faults=faults, read=()))  # its files are copies
    except (Invalid, GraphError) as error:
        channel.send(Invalid(_with_client_paths(str(error), root)))
    except Exception as error:  # as text, since the client may not be able to unpickle its class
        cure = "Check `measure`, and that the workers have the packages that it and the blocks import."
        channel.send(Fault(f"a worker failed with {_with_client_paths(describe_exception(error, None), root)}. {cure}"))


def _with_client_paths(message: str, root: Path) -> str:
    """A message with the paths of the unpacked files changed to those that the client knows."""
    return message.replace(str(root / _FILES), "")


def _under_root(path: Path) -> Path:
    return _FILES.joinpath(path.drive.strip(":\\").replace("\\", "_"), *path.parts[1:])
