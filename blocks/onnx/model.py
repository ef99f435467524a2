"""An ONNX file, read and tried once: its inputs and outputs, with their types and shapes."""

from __future__ import annotations

import math
import os
import re
import textwrap
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Invalid, limits
from ...runtime.system import optional
from ..common import read_file

REQUIREMENT = "onnxruntime>=1.20,<2"
# The types of element that a wire can stand for, by their numbers in the ONNX standard.
FLOAT, INT32, INT64, BOOL, DOUBLE = 1, 6, 7, 9, 11
TYPES = {"float": FLOAT, "double": DOUBLE, "int32": INT32, "int64": INT64, "bool": BOOL}
DTYPES = {FLOAT: np.float32, DOUBLE: np.float64, INT32: np.int32, INT64: np.int64, BOOL: np.bool_}
FATAL = 4  # the level of onnxruntime's log at which it prints no error. Ours say where it is


class Tensor(NamedTuple):
    """An input or an output of a model. `kind` is one of `TYPES`."""

    name: str
    kind: int
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.name} ({'×'.join(map(str, self.shape or (1,)))} {np.dtype(DTYPES[self.kind])})"


class Model(NamedTuple):
    """The bytes of an ONNX file, and its tensors. A size of an input that the file leaves open is 1."""

    data: bytes
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


def onnxruntime() -> Any:
    """The package. Unless it is told otherwise as it starts, it reports its use over the network."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return optional("onnxruntime", "this block", REQUIREMENT)


def load_model(path: Path) -> Model:
    """Read a file, and run it once on zeros. Raises `Invalid`, at the parameter `file`."""
    return read_file(path, _load)


@lru_cache(maxsize=4)
def _load(path: Path, stamp: object) -> Model:
    if path.stat().st_size > limits.NETWORK_BYTES:
        raise Invalid(f"{path.name} is larger than {limits.NETWORK_BYTES // 10**6:,} MB. Use a smaller network.")
    data = path.read_bytes()
    session = _open(path, data)
    inputs = tuple(_tensor(path, each, [_fixed(size) for size in each.shape]) for each in session.get_inputs())
    _check_size(path, inputs)
    try:
        results = session.run(None, {each.name: np.zeros(each.shape, DTYPES[each.kind]) for each in inputs})
    except Exception as error:
        found = f"{path.name} fails on zeros for {', '.join(map(str, inputs))}: {one_line(str(error))}"
        raise Invalid(f"{found}. Export it with the size of every input fixed.") from None
    pairs = zip(session.get_outputs(), results, strict=True)
    outputs = tuple(_tensor(path, each, np.shape(result) if hasattr(result, "shape") else ()) for each, result in pairs)
    _check_size(path, inputs + outputs)
    if both := {each.name for each in inputs} & {each.name for each in outputs}:
        raise Invalid(f"{min(both)} is both an input and an output of {path.name}. Export it with a name for each.")
    return Model(data, inputs, outputs)


def _open(path: Path, data: bytes) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL
    # A file is no folder, so weights in another file are never found. A recording would lack them.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path))
    try:
        return runtime.InferenceSession(data, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        if re.search(rf"external|{re.escape(path.name)}[/\\]", str(error), re.IGNORECASE):
            cure = "Join them in one file: `onnx.save(onnx.load(OLD), NEW)`."
            raise Invalid(f"{path.name} keeps its weights in another file. {cure}") from None
        found = f"onnxruntime {runtime.__version__} cannot load {path.name}: {one_line(str(error))}"
        raise Invalid(f"{found}. Check that it is a whole ONNX file, or upgrade onnxruntime.") from None


def _fixed(size: object) -> int:
    return size if isinstance(size, int) and size >= 0 else 1


def _tensor(path: Path, declared: Any, shape: Any) -> Tensor:
    kind = TYPES.get(declared.type.removeprefix("tensor(").removesuffix(")"))
    if kind is None:
        found = f"{declared.name} in {path.name} is a {declared.type}, but must be a tensor of {', '.join(TYPES)}"
        raise Invalid(f"{found}. Export it with one of those.")
    if not math.prod(shape):
        raise Invalid(f"{declared.name} in {path.name} has no elements. Export it with fixed sizes.")
    return Tensor(declared.name, kind, tuple(shape))


def _check_size(path: Path, tensors: tuple[Tensor, ...]) -> None:
    if sum(tensor.size for tensor in tensors) > limits.NETWORK_VALUES:
        found = f"the inputs and outputs of {path.name} have more than {limits.NETWORK_VALUES:,} values"
        raise Invalid(f"{found}. Call it from a block of your own.")


def one_line(message: str) -> str:
    """A message of onnxruntime on one line, without its codes and places in its own source."""
    words = re.sub(r"(\S+\.(cc|h):\d+ .*?)?\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(message.split()))
    return textwrap.shorten(words, 1000, placeholder=" [...]").rstrip(".")
