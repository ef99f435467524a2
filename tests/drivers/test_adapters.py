"""Adapters, each on a pseudo-terminal of the test's own or with a mock in place of its maker's library."""

import asyncio
import fcntl
import os
import queue
import select
import struct
import subprocess
import sys
import threading
from contextlib import closing, suppress
from types import SimpleNamespace
from unittest import mock

import moteus
import pytest
from can.interfaces.pcan import pcan
from one_joint import eventually

from blockrun.drivers.buses.adapters import open_link
from blockrun.drivers.buses.guardian_state import check_unshared
from blockrun.drivers.links import Frame, LinkFault, Port
from blockrun.drivers.protocols.moteus.driver import MoteusDrives

FD = 1_000_000, 5_000_000
TIOCGEXCL = 0x80045440


@pytest.fixture
def pty():
    far, near = os.openpty()
    with open(far), open(near):
        yield SimpleNamespace(far=far, near=near, path=os.ttyname(near))


@pytest.mark.parametrize("prefix", ["", "slcan:", "serial:", "fdcanusb:"])
def test_the_kernel_refuses_other_programs_a_port_while_it_is_open(pty, prefix):
    def exclusive():
        return struct.unpack("i", fcntl.ioctl(pty.near, TIOCGEXCL, bytes(4)))[0]

    with closing(open_link(Port(prefix + pty.path, 1_000_000))) as link:
        assert exclusive()
    assert not exclusive()
    link.close()


def test_a_port_that_another_program_opened_first_is_refused(tmp_path):
    port = Port(str(tmp_path / "ttyUSB0"), 1_000_000)
    with open(port.name, "w") as file:
        check_unshared(port)
        with (
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file) as other,
            pytest.raises(LinkFault, match=rf"\(process {other.pid}\) has \S+ttyUSB0 open"),
        ):
            check_unshared(port)


def test_an_fdcanusb_carries_frames_as_the_vendors_package_does(pty):
    lines = (
        b"OK\r\nrcv 100 210000 e B F r f-1\r\nrcv 1\xff 2\r\nrcv 5  e b f R f-1\r\nrcv 8001 0A0b E b f r t12 f-1\r\n"
    )

    async def vendors():
        device = moteus.FdcanusbDevice(pty.path)
        await device._write_send_frame(moteus.Frame(0x8001, b"\x01\x00\x0a", 3, True, True, True))
        device.close()
        return [device._parse_frame(lines.splitlines()[i]) for i in (1, 4)]

    with mock.patch("moteus.aioserial.AioSerial") as serial:
        wanted = [Frame(f.arbitration_id, f.data, f.is_extended_id, f.is_fd) for f in asyncio.run(vendors())]
    theirs = serial().write.call_args.args[0].split()
    with closing(open_link(Port(f"fdcanusb:{pty.path}", *FD))) as link:
        assert link.send(Frame(0x8001, b"\x01\x00\x0a", True, True))
        spoiler, *ours = os.read(pty.far, 1000).split()
        assert (spoiler, ours) == (b"!!", [b"can", b"ext", *theirs[2:5]])
        frames = []
        for piece in (lines[:15], lines[15:]):
            os.write(pty.far, piece)
            select.select([link.descriptor], [], [], 5)
            frames += link.receive()
    assert frames == wanted == [Frame(0x100, b"\x21\0\0", False, True), Frame(0x8001, b"\x0a\x0b", True)]


@pytest.mark.parametrize(
    ("port", "message"),
    [
        (Port("fdcanusb:absent", 500_000), "only at 1 and 5 Mbit/s"),
        (Port("gs_usb:0", *FD), "no CAN FD on gs_usb.*socketcan"),
        (Port("gs_usb:can0", 500_000), "like gs_usb:0"),
    ],
)
def test_what_an_adapter_cannot_do_is_refused_with_the_cure(port, message):
    with pytest.raises(LinkFault, match=message):
        open_link(port)


def pcan_timing(port):
    """The bit rate and sample point of each phase, as PEAK's library is told them."""
    with mock.patch.object(pcan, "PCANBasic") as library, mock.patch.object(pcan, "HAS_EVENTS", False):
        library().InitializeFD.return_value = library().SetValue.return_value = pcan.PCAN_ERROR_OK
        library().GetValue.return_value = pcan.PCAN_ERROR_OK, b"4.9"
        open_link(port).close()
        text = library().InitializeFD.call_args.args[1].decode()
    told = {key: int(value) for key, value in (pair.split("=") for pair in text.split(", "))}
    timing = []
    for phase in ("nom", "data"):
        quanta = 1 + told[f"{phase}_tseg1"] + told[f"{phase}_tseg2"]
        timing += [told["f_clock"] / told[f"{phase}_brp"] / quanta, 1 - told[f"{phase}_tseg2"] / quanta]
    return timing


def test_a_pcan_is_told_both_bit_rates_and_the_sample_point_of_the_drives():
    port = Port("pcan:PCAN_USBBUS1", *FD)
    assert pcan_timing(port) == pytest.approx([1e6, 0.75, 5e6, 0.75])
    port = MoteusDrives(port, [], "position", [], 0).port
    assert pcan_timing(port) == pytest.approx([1e6, 0.666, 5e6, 0.666], abs=0.025)


def test_a_gs_usb_is_read_off_the_loop_and_its_echoes_are_dropped():
    arriving, readers = queue.Queue(), set()

    def read(frame, timeout_ms):
        readers.add(threading.current_thread())
        with suppress(queue.Empty):
            vars(frame).update(arriving.get(timeout=timeout_ms / 1000))
            return True

    def arrive(number, echo):
        flags = dict.fromkeys(("is_extended_id", "is_remote_frame", "is_error_frame", "timestamp"), False)
        arriving.put(flags | {"arbitration_id": number, "can_dlc": 1, "data": [7], "echo_id": echo})

    library, device = mock.MagicMock(), mock.MagicMock(read=read)
    library.GsUsb.scan.return_value, device.device_capability.fclk_can = [device], 48_000_000
    library.GsUsbFrame, library.GS_USB_NONE_ECHO_ID = SimpleNamespace, -1
    modules = ("usb", "gs_usb", "gs_usb.constants", "gs_usb.gs_usb", "gs_usb.gs_usb_frame")
    with (
        mock.patch.dict(sys.modules, dict.fromkeys(modules, library)),
        closing(open_link(Port("gs_usb:0", 1_000_000))) as link,
    ):
        frames = link.receive()
        arrive(1, echo=0)
        arrive(2, echo=-1)
        eventually(lambda: frames.extend(link.receive()) or frames)
    assert frames == [Frame(2, b"\x07")]
    assert threading.current_thread() not in readers
    assert not any(thread.is_alive() for thread in readers)
