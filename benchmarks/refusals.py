"""Measures whole commands that refuse input past a limit. The exit status is 1 if one takes too long or too much."""

import itertools
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import zstandard
from from_tests import excesses
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.writer import MCAP0_MAGIC
from report import command, missed, row

from blockrun.blocks.mocap import text as mocap
from blockrun.drivers.protocols.dbc import file as dbc_file
from blockrun.runtime import limits
from blockrun.runtime.csv import table
from blockrun.runtime.record.container import MOST_CHUNK_BYTES

SECONDS, MEGABYTES = 2, 500
BAD_INPUT = 2
GRAPHS = ("bytes", "rows", "aliases", "open brackets", "depth", "self-inclusion", "blocks", "signal", "memory", "rate")
BVH = "HIERARCHY\nROOT a\n{\nOFFSET 0 0 0\nCHANNELS 1 Xrotation\n"
JOINTS = 100_000


def cases(folder: Path) -> Iterator[tuple[str, list[object]]]:
    def saved(name: str, text: str, more: Iterable[str] = ()) -> Path:
        """In pieces, since a command's peak memory starts from that of this process."""
        with (path := folder / name).open("w") as file:
            file.write(text)
            file.writelines(more)
        return path

    def repeated(line: str, times: int) -> Iterator[str]:
        return itertools.repeat(line * 1000, times // 1000 + 1)

    def checking(block: str) -> list[object]:
        rig = f"rigs: {{real: {{blocks: {{it: {{{block}}}}}}}}}"
        return ["check", saved("graph.yaml", excesses.HEAD + rig), "--rig", "real"]

    for name in GRAPHS:
        text, files, _ = excesses.CASES[name]
        for file, content in files.items():
            saved(file, content)
        yield name, ["check", saved("graph.yaml", text)]
    yield "a growing ring of 10,000 blocks", ["check", saved("graph.yaml", excesses.ring(10_000))]

    saved("elements.urdf", "<robot>", repeated("<link/>", limits.ROBOT_ELEMENTS))
    yield "a robot's elements", checking("type: mujoco, file: elements.urdf")
    saved("cycle.xml", '<mujoco><include file="cycle.xml"/></mujoco>')
    yield "a robot that includes itself", checking("type: mujoco, file: cycle.xml")
    saved("long.csv", "x\n", repeated("1\n", table.MOST_LINES))
    yield "CSV lines", checking("type: csv_source, file: long.csv")
    saved("joints.bvh", BVH + "JOINT b\n{\nOFFSET 0 0 0\n}\n" * mocap.MOST_CHANNELS)
    yield "BVH joints", checking("type: mocap, file: joints.bvh")
    saved("frames.bvh", BVH + "}\nMOTION\nFrames: 1\nFrame Time: 1\n", repeated("0\n", mocap.MOST_VALUES))
    yield "BVH frames", checking("type: mocap, file: frames.bvh, channels: a.Xrotation")
    saved("bones.amc", "1\n", (f"bone{i} 0\n" for i in range(10**6)))
    yield "AMC bones", checking("type: mocap, file: bones.amc")
    saved("map.yaml", "version: 1\nlearned:\n  a:\n    units:\n", repeated("    - [0, 0]\n", limits.VALUES // 3))
    yield "map values", checking("type: som_primitive, in: {frequency: c, amplitude: c, still: c}, file: map.yaml")
    saved("large.dbc", "", repeated("\n", dbc_file.MOST_BYTES))
    yield "DBC bytes", checking("type: dbc_sensor, port: 'virtual:bus', dbc: large.dbc, signals: [A.b]")
    names, ids = [f"j{i}" for i in range(JOINTS)], list(range(JOINTS))
    yield f"{JOINTS:,} joints", checking(f"type: feetech, port: absent, joints: {names}, ids: {ids}")
    wide = excesses.HEAD + "  s: {type: sensor, in: c, delay: $delay, bias: $wide}\n" + excesses.WIDE
    graph = saved("graph.yaml", "duration: 1\n" + wide.replace("{wide", "{delay: 0, wide"))
    yield "memory, through --at", [graph, "--at", "0.5", "delay=1e5", "--no-compile"]
    yield "a recording's chunk", ["replay", swollen_recording(folder / "swollen.mcap")]


def swollen_recording(path: Path) -> Path:
    """A few kB that unpack to more than a chunk may hold."""
    size, builder = MOST_CHUNK_BYTES + 1, RecordBuilder()
    data = zstandard.compress(np.zeros(size, "u1").data, 1)
    times = {"message_start_time": 0, "message_end_time": 0}
    records.Header("ros2", "blockrun").write(builder)
    records.Chunk(data=data, compression="zstd", uncompressed_size=size, uncompressed_crc=0, **times).write(builder)
    path.write_bytes(MCAP0_MAGIC + builder.end())
    return path


def refusals(folder: Path) -> None:
    (scratch := folder / "refusals").mkdir()
    for name, arguments in cases(scratch):
        cost = command(*arguments, cache=folder / "cache", expected=BAD_INPUT)
        row(f"refusing {name}: processor time", cost.cpu_seconds, "s", SECONDS)
        row(f"refusing {name}: peak memory", cost.megabytes, "MB", MEGABYTES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        refusals(Path(name))
    sys.exit(bool(missed))
