"""Packs a job for another process, along with the functions and block classes of a script or notebook."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle

from ...runtime.fields import REQUIRED
from ...runtime.params import IDENTITY

# A block's fields are told by identity from these, so a copy of one would not do.
_MARKERS = (REQUIRED, IDENTITY)


class _Packer(cloudpickle.Pickler):
    def persistent_id(self, obj: object) -> int | None:
        return next((index for index, marker in enumerate(_MARKERS) if obj is marker), None)


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, pid: int) -> object:
        return _MARKERS[pid]


def pack(value: object) -> bytes:
    file = io.BytesIO()
    _Packer(file).dump(value)
    return file.getvalue()


def unpack(parcel: bytes) -> Any:
    return _Unpacker(io.BytesIO(parcel)).load()
