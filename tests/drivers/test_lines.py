import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from blockrun.drivers.links import Port
from blockrun.drivers.protocols.lines import BACKLOG, LONGEST_LINE, LineDriver
from blockrun.runtime import Fault, GraphError

GRAPH = """
rate: 100 Hz
duration: 0.5 s
params: {{}}
rigs:
  sim:
    blocks:
      imu: {{type: sine, frequency: 1 Hz, amplitude: [1, 20, 3]}}
  wired:
    blocks:
      imu: {{type: line_sensor, port: /dev/ttyACM0, channels: {channels}}}
log: [imu]
"""
CHANNELS = "{gyro: deg/s, ax: 9.80665 m/s^2, raw: null}"


def heard(*chunks, names=("ax", "ay", "Gz")):
    driver = LineDriver(Port("none", 115_200), names, [1] * len(names))
    for chunk in chunks:
        driver.decode(chunk)
    return [sample and sample[0] for sample in driver.samples]


@pytest.mark.parametrize(
    "line",
    [
        b"1.5,-2,3e1\n",
        b"1.5; -2; 30;\r\n",
        b"1.5\t-2.\t+30\t\r\n",
        b"  1.50   -2  30.0 \r",
        b"ax:1.5,ay:-2,Gz:30\r\n",
        b"GZ: 30 temp: 21 ax: 1.5 ay = -2\n",
        b">ax:1.5\n>ay:-2\n>gz:30\n",
    ],
)
def test_the_ways_to_print_a_line(line):
    assert heard(b"\n", line) == heard(b"\n", *(bytes([byte]) for byte in line)) == [1.5, -2, 30]


@pytest.mark.parametrize(
    "line", [b"1,2", b"1,2,3,4", b"1,,2,3", b"1,2,3.4.5", b"1,2,3 ok", b"1,2-3", b"1,\xff2,3", b"ax:1,2,3", b"1_0,2,3"]
)
def test_a_line_that_does_not_fit_gives_nothing(line):
    assert heard(b"\n" + line + b"\n") == [None] * 3


def test_a_banner_is_no_reading_even_of_one_channel():
    assert heard(b"\nMPU6050 ready\nbaud: 115200\nv1.2\nrst:0x1 (POWERON_RESET)\n", names=["x"]) == [None]


def test_a_first_line_is_never_read_wherever_it_is_cut():
    line = b"-12.5,3,4\r\n"
    for cut in range(len(line)):
        assert heard(line[cut:]) == heard(line[cut : cut + 2], line[cut + 2 :]) == [None] * 3
        assert heard(line[cut:], line) == [-12.5, 3, 4]


def test_the_newest_whole_line_wins():
    assert heard(b"\n1,2,3\n4,5,6\nwarning\n7,8,9") == [4, 5, 6]


def test_a_failed_reading_spares_the_other_channels():
    first, *rest = heard(b"\novf,2,3\n")
    assert (math.isnan(first), rest) == (True, [2, 3])


def test_lines_are_not_spliced_where_the_port_overflowed():
    assert heard(b"\n" + b"1,2,3\n" * (BACKLOG // 6) + b"1,2", b"2,3\n") == [1, 2, 3]


def test_junk_is_survived_in_bounded_memory():
    rng, driver = random.Random(3), LineDriver(Port("none", 9600), "ab", [1, 1])
    for _ in range(2000):
        driver.decode(rng.choice([rng.randbytes(50), b"1" * 700, bytes(rng.choices(b"01.,:ae- \n", k=30))]))
        assert len(driver.unfinished or b"") <= LONGEST_LINE
    driver.decode(b"\n" + b"9" * 2000)
    driver.samples[:] = [None, None]
    driver.decode(b"1,2\n")
    assert driver.samples == [None, None]
    driver.decode(b"1,2\n")
    assert driver.samples == [(1,), (2,)]


def test_units_are_converted(graph):
    (block,) = graph(GRAPH.format(channels=CHANNELS), rig="wired").plan.devices
    group = block.objects[0].group("imu")
    group.driver.decode(b"\n180,-1,7\n")
    group.collect(0)
    assert_allclose(group.readings, [[math.pi], [-9.80665], [7]])


@pytest.mark.parametrize(
    ("channels", "words"),
    [("{ax: g}", r"could be a mass or an acceleration. Write `9.80665 m/s\^2`"), ("{a: dps}", "'dps' is not a unit")],
)
def test_a_doubtful_unit_is_refused_where_it_stands(graph, channels, words):
    with pytest.raises(GraphError, match=rf"graph.yaml:10:\d+: .*{words}"):
        graph(GRAPH.format(channels=channels), rig="wired")


def test_a_line_that_does_not_fit_is_shown(graph):
    (block,) = graph(GRAPH.format(channels=CHANNELS), rig="wired").plan.devices
    group = block.objects[0].group("imu")
    group.driver.decode(b"\nGyroX: 1\n")
    assert group.named([0]) == "imu.gyro (the line 'GyroX: 1' does not fit `channels`)"


def test_the_emulated_sensor_follows_the_simulated_one_until_it_falls_silent(graph):
    text = GRAPH.format(channels=CHANNELS)
    with pytest.raises(Fault, match=r"nothing has come from imu.gyro") as caught:
        graph(text, rig="wired").run(emulate=True, lock_step=True, inject=["imu=silent@0.3s"])
    truth = np.outer(np.sin(2 * np.pi * np.arange(29) / 100), [1, 20, 3])
    assert_allclose(caught.value.result["imu"][1:30], truth, atol=1e-3)  # a tick late, from its time on the wire
