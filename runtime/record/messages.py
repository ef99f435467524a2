"""The two ROS 2 messages of a recording, as definitions and as little-endian CDR."""

from __future__ import annotations

import json
import re
import struct
from typing import Any

import numpy as np

from .columns import TIMING, LoggedSignal

CDR = b"\x00\x01\x00\x00"
EVENT = "uint64 tick\nstring kind\nstring text\nstring facts  # JSON\n"
MOST_NAMED = 64  # a signal with more elements is one array, and not a field for each


def signals_definition(signals: list[LoggedSignal], timed: bool) -> str:
    """The ROS definition of a row. ROS restricts the names of fields, so each true name is in a comment."""
    fields = [("tick", "", ""), *((f"timing.{name}", "", "" if name == "skipped" else "s") for name in TIMING if timed)]
    for signal in signals:
        if len(signal.names) > MOST_NAMED:
            fields.append((signal.label, f"[{len(signal.names)}]", ""))
        else:
            fields += [(name, "", unit) for name, unit in zip(signal.names, signal.units, strict=True)]
    lines: dict[str, str] = {}
    for name, length, unit in fields:
        field = "_".join(re.findall("[a-z0-9]+", name.lower()))
        field = field if field[:1].isalpha() else f"signal_{field}".rstrip("_")
        while field in lines:
            field += f"_{len(lines)}"
        lines[field] = f"float64{length} {field}  # {name} {unit}".rstrip() + "\n"
    return "".join(lines.values())


def encode_rows(*parts: np.ndarray) -> np.ndarray:
    """A row of bytes for each message, from some columns of numbers."""
    table = np.column_stack(parts).astype("<f8", order="C", copy=False)
    return np.hstack([np.broadcast_to(np.frombuffer(CDR, "u1"), (len(table), len(CDR))), table.view("u1")])


def encode_event(tick: int, kind: str, facts: dict[str, Any]) -> np.ndarray:
    body = struct.pack("<Q", tick)
    for text in (kind.encode(), str(facts.get("text", "")).encode(errors="replace"), to_json(facts)):
        body += bytes(-len(body) % 4) + struct.pack("<I", len(text) + 1) + text + b"\0"
    return np.frombuffer(CDR + body, "u1")[None]


def decode_event(payload: bytes) -> tuple[int, str, dict[str, Any]]:
    body = payload[len(CDR) :]
    at = 8
    texts = list[bytes]()
    for _ in range(3):
        at += -at % 4 + 4  # past the padding and the length
        (length,) = struct.unpack_from("<I", body, at - 4)
        texts.append(body[at : at + length - 1])
        at += length
    return struct.unpack_from("<Q", body)[0], texts[0].decode(), dict(json.loads(texts[2]))


def to_json(value: object) -> bytes:
    """Encode with the standard library, since orjson would write an infinite limit as null."""

    def encode(item: object) -> object:
        return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)

    return json.dumps(value, default=encode, separators=(",", ":")).encode()
