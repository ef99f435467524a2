import csv
import math
import random
import re

import numpy as np
import pytest
from scipy import constants

from blockrun.runtime import Invalid
from blockrun.runtime.csv import ArrayFile, table
from blockrun.runtime.csv import text as csv_text
from blockrun.runtime.csv.table import CsvFile
from blockrun.runtime.document.node import NAME
from blockrun.runtime.units import parse_unit


@pytest.fixture
def saved(tmp_path):
    def save(text, time=None):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return CsvFile(path, time)

    return save


def read(file, *keys):
    return file.read([file.column(key) for key in keys] or file.signals)


LABVIEW = (
    "LabVIEW Measurement\t\nX_Columns\t{}\nTime\t10:00:00,5\n***End_of_Header***\t\n\t\nChannels\t1\t\n"
    "Y_Unit_Label\tmV\t\nX_Dimension\tTime\t\nX0\t0,0E+0\t\nDelta_X\t0,500000\t\n***End_of_Header***\t\t\n"
    "X_Value\tx\tComment\n"
)
SAME = {
    "clean": "t,x\n0,1.5\n0.5,-2\n",
    "no last newline": "t,x\n0,1.5\n0.5,-2",
    "bom and crlf": "\ufefft,x\r\n0,1.5\r\n0.5,-2\r\n",
    "cr": "t,x\r0,1.5\r0.5,-2\r",
    "capitals": "TIME (S),X\n0,1.5\n0.5,-2\n",
    "semicolons": "t;x\n0;1,5\n0,5;-2\n",
    "tabs": "t\tx\n0\t1,5\n0,5\t−2\n",
    "bars": "t|x\n0|1.5\n0.5|-2\n",
    "spaces": "  t    x \n  0  1.5\n0.5   -2\n",
    "sep line": "sep=;\nt;x\n0;1.5\n0.5;-2\n",
    "quoted": '"t", "x" \n"0","1,5"\n"0,5","-2"\n',
    "padded": " t , x \n 0 ,\t1.5 \n .5 , -2e0\n",
    "trailing separators": "t,x,\n0,1.5,,\n0.5,-2\n",
    "empty rows": "\n,\nt,x\n\n0,1.5\n , \n  \n0.5,-2\n\n",
    "comments": '# a,"b\nt,x\n# 1,2\n0,1.5\n  # more\n0.5,-2\n',
    "savetxt": "# t x\n0.0e+00 1.5e+00\n5.0e-01 -2.0e+00\n",
    "title": "Run 3, left arm\n2024\nt,x\n0,1.5\n0.5,-2\n",
    "preamble": "Model,TBS\nRecord Length,2\nTime,12.5\nUnits,V\n\nTIME,x\n0,1.5\n0.5,-2\n",
    "header in ms": "time [ms],x\n0,1.5\n500,-2\n",
    "suffix": "time_us,x\n0,1.5\n500000,-2\n",
    "units row": "t,x\nms,mm\n0,1500\n500,-2000\n",
    "units row with blanks": "t,x\n(ms),\n0,1.5\n500,-2\n",
    "units twice": "t (s),x\nsec,counts\n0,1.5\n0.5,-2\n",
    "wide brackets": "t,x\uff08mm\uff09\n0,1500\n0.5,-2000\n",
    "cut off": "t,x,y\n0,1.5,1\n0.5,-2,1\n1,3",
    "cut off after a separator": "t,x\n0,1.5\n0.5,-2\n1,",
    "cut off at a sign": "t,x\n0,1.5\n0.5,-2\n1,-",
    "cut off in an exponent": "t,x\n0,1.5\n0.5,-2\n1,2.5e-",
    "an empty last note": "t,x,note\n0,1.5,a\n0.5,-2,",
    "units in words": "X,x,\nSecond,Volt,\n0,1.5,\n0.5,-2,\n",
    "a unit for a name": "millis,x\n0,1.5\n500,-2\n",
    "another language": "Zeit (s);x\n0;1,5\n0,5;-2\n",
    "stamps": "timestamp_ms,x\n0,1.5\n500,-2\n",
    "camel case": "timeMs,x\n0,1.5\n500,-2\n",
    "text": 'who,t,x,note\na,0,1.5,"one, two\nthree"\nb,0.5,-2\n',
    "pandas": ",t,x\n0,0,1.5\n1,0.5,-2\n",
    "plotjuggler": "__time,x\n0,1.5\n0.5,-2\n",
    "rostopic": "%time,field.header.frame_id,x\n0,base,1.5\n500000000,base,-2\n",
    "scope with an unnamed time": ",x,CH2\nSecond,Volt,Volt\n0,1.5,5, \n0.5,-2,5, \n",
    "scope with an increment": "X,x,Start,Increment,\nSequence,Volt,0.0e+00,5.0e-01\n0,1.5,\n1,-2,\n",
    "scope with settings at the side": "Record Length,2.0e+00,,0,1.5,\nSource,x,,0.5,-2,\n",
    "labview": LABVIEW.format("One") + "0,0\t1500,0\n0,5\t-2000,0\n",
    "labview with a comment": LABVIEW.format("One") + "0,0\t1500,0\tchecked\n0,5\t-2000,0\n",
    "labview with no times": LABVIEW.format("No") + "\t1500,0\n\t-2000,0\n",
    "times of day": "time,x\n11:59:59.750,1.5\n12:00:00.250,-2\n",
    "times of day with colons": "time,x\n11:59:59:750,1.5\n12:00:00:250,-2\n",
    "dates": "timestamp,x\n2024-02-29T23:59:59.75Z,1.5\n2024-03-01 01:00:00.25+01:00,-2\n",
    "matlab timetable": "Time,x\n0 sec,1.5\n0.5 sec,-2\n",
    "pandas durations": "time,x\n0 days 23:59:59.750000,1.5\n1 days 00:00:00.250000,-2\n",
    "a time for each channel": "time,w,time,x\n0,1,0,1.5\n0.5,1,0.5,-2\n",
    "scope with the increment in its header": "x(V),t0 =0.0e+00s, tInc = 5.0e-01s,\n1.5,,\n-2,,\n",
    "temperature": "T (K),time,x\n300,0,1.5\n290,0.5,-2\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, text):
    samples = read(saved(text), "x")
    assert samples.times.tolist() == [0, 0.5]
    assert samples.values.tolist() == [[1.5], [-2]]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("", (0, 0), "empty"),
        ("t,x\n", (1, 0), "rows of numbers"),
        ("0,1\n1,2\n", (1, 0), "expected a header"),
        ("x,y\n0,1\n\n0,\n", (4, 2), "an empty cell"),
        ("t,x,y\n0,1,\n1,2,\n", (1, 3), "empty in every row"),
        ("t,x\n,1\n1,2\n", (2, 1), "an empty cell"),
        ('x\n1\n""\n2\n', (3, 1), "an empty cell"),
        ("t,x\n0,NaN\n1,2\n", (2, 2), "'NaN'"),
        ("t,x\n0,1e999\n", (2, 2), "finite"),
        ("t,x\n0,1\n1,1_0\n", (3, 2), "'1_0'"),
        ("x\nn/a\n2\n", (2, 1), "'n/a'"),
        ("x\nabout 1.5\n2\n", (2, 1), "about"),
        ("x,y\n1,2\n#N/A,3\n", (3, 1), "#N/A"),
        ("t,x\n0,1\nt,x\n0,1\n", (3, 2), "found 'x'"),
        ("t,x\n01/02/2024 12:00:01,1\n", (2, 1), "seconds since"),
        ("time,x\n1700000000000000000,1\n", (2, 1), "a date in a smaller unit"),
        ("t,x\n" + "0,1.25\n" * 30 + "0,1.2", (32, 2), "cut off"),
        ("t,x\n" + "0,10.25\n" * 5000 + "0,1", (5002, 2), "cut off"),
        ("Ready\n9:00:01.123 -> 0,1,2\n9:00:01.223 -> 1,2,3\n", (2, 0), "serial monitor"),
        ("x:1,y:2\nx:2,y:3\n", (1, 0), "serial plotter"),
        ("Angle = 1.5 Speed = 2\nAngle = 1.6 Speed = 3\n", (1, 0), "serial plotter"),
        ("t,x,y\n0,1,2\n1,2\n2,3,4\n", (3, 3), "has 2 cells"),
        ("t,x,y\n0,1,2\n1,2\n2,3,4", (3, 3), "has 2 cells"),
        ("timestamp,x\n1700000000,1\n", (1, 1), "has no unit"),
        ("9:00:01 -> t,x\n9:00:02 -> 0,1\n", (1, 0), "serial monitor"),
        ("t,x\n0,1,5\n", (2, 3), "commas are decimal"),
        ("x\n1,5\n2,5\n", (2, 2), "sep=;"),
        ('t,x,note\n0,1,"a\n1,2,b\n', (2, 0), "quote"),
        ("t;x\n0;12\n1;1,234\n", (3, 2), "1234 or 1.234"),
        ("t;x\n0;12\n1;1.234\n", (3, 2), "1234 or 1.234"),
        ("t\tx\n0,5\t1.234\n", (2, 2), "1234 or 1.234"),
        ('t,x\n0.5,"1,234"\n', (2, 2), "1234 or 1.234"),
        ('t,x\n0,"1,234.5"\n', (2, 2), "thousands"),
        ("t,x\n0,1\n2,1\n1,1\n", (4, 1), "goes back from 2 s to 1 s"),
        ("t,time,x\n0,0,1\n", (1, 2), "Rename one"),
        ("time,x,time,y\n0,1,0,1\n1,1,2,1\n", (1, 4), "y has its own times, in time_2"),
        ("dt (ms),x\n10,1\n10,2\n10,3\n", (2, 1), "never advances"),
        ("t (frames),x\n0,1\n", (1, 1), "no unit of time"),
        ("t (m),x\n0,1\n", (1, 1), "no unit of time"),
        ("t (s),x\nms,m\n0,1\n", (1, 1), "says ms"),
        ("t,ax (g)\n0,1\n", (1, 2), "grams or gravities"),
        ("t,x (degs)\n0,1\n", (1, 2), "cannot read the unit"),
        ("t,x (°)\n0,1\n".encode("cp1252"), (0, 0), "UTF-8"),
        ("t,x\n0,1\n".encode("utf-16"), (0, 0), "UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_at_the_cause(saved, text, place, message):
    with pytest.raises(Invalid, match=message) as caught:
        read(saved(text))
    assert caught.value.where[1:3] == place
    assert caught.value.where.file.endswith("data.csv")


@pytest.mark.parametrize(
    "text",
    ["t,x\n0,1.234\n", "t;x;y\n0;1,234;0,5\n", "sep=;\nx\n1,2340\n", "x;y\n" + "1,234;0\n" * 900 + "0,5;0\n"],
    ids=["point", "another column", "the advised cure", "a late row"],
)
def test_three_decimals_are_read_where_the_file_settles_them(saved, text):
    assert read(saved(text), "x").values[0, 0] == 1.234


def test_headers_give_names_and_units(saved):
    file = saved("angle (deg),w [RPM],kf.x.gyro,force (left),q[1],heat (°C),a b,a b,a_b_1,%\n" + "90," * 10 + "\n")
    names = [column.name for column in file.columns]
    assert names == ["angle", "w", "kf_x_gyro", "force_left", "q_1", "heat_C", "a_b_2", "a_b_3", "a_b_1", "column"]
    assert all(map(NAME.fullmatch, names))
    assert [file.unit(c) for c in file.columns] == [parse_unit("rad")[1], parse_unit("rad/s")[1], *[None] * 8]
    assert read(file).values[0] == pytest.approx([math.pi / 2, 3 * math.pi, *[90] * 8])


@pytest.mark.parametrize(
    ("unit", "size", "si"),
    [
        *[(unit, 1e-3, "N m") for unit in ("mNm", "mN m", "mN·m", "Nmm", "N-mm")],
        *[(unit, constants.degree, "rad/s") for unit in ("dps", "DPS", "º/s", "deg/sec", "degrees per second")],
        *[(unit, 1, "m/s^2") for unit in ("m/s2", "m/s²", "m s-2", "m/s/s")],
        *[(unit, math.tau / 60, "rad/s") for unit in ("U/min", "r/min")],
        *[(unit, 1000 * math.tau / 60, "rad/s") for unit in ("krpm", "kRPM")],
        ("Ncm", 1e-2, "N m"),
        ("N.m", 1, "N m"),
        ("Ns", 1, "N s"),
        ("kN", 1e3, "N"),
        ("kgf cm", constants.kgf / 100, "N m"),
        ("lbf ft", constants.lbf * constants.foot, "N m"),
        ("um", 1e-6, "m"),
        ("\N{GREEK SMALL LETTER MU}m", 1e-6, "m"),
        ("inch", constants.inch, "m"),
        ("º", constants.degree, "rad"),
        ("arcmin", constants.arcmin, "rad"),
        ("mdps", constants.degree / 1000, "rad/s"),
        ("mph", constants.mph, "m/s"),
        ("psi", constants.psi, "Pa"),
        ("hPa", 100, "Pa"),
        ("mbar", 100, "Pa"),
        ("millivolts", 1e-3, "V"),
        ("µT", 1e-6, "V s/m^2"),
        ("g_n", constants.g, "m/s^2"),
    ],
)
def test_units_as_instruments_write_them(saved, unit, size, si):
    for text, key in ((f"t,x ({unit})\n0,90\n", "x"), ("t,x_deg\n0,90\n", f"x_deg ({unit})")):
        file = saved(text)
        assert read(file, key).values[0, 0] == pytest.approx(90 * size, rel=1e-12)
        assert file.unit(file.column(key)) == parse_unit(si)[1]


@pytest.mark.parametrize(
    "header",
    [
        *(f"x ({unit})" for unit in ("oz-in", "in", "°F", "kg cm", "kgcm", "nm", "MA", "ms^-1", "Grad", "mg", "lb")),
        *("angle_deg", "angleDeg", "Angle deg", "angle/°", "x in mm", "rate_deg_s", "v_mm_per_s", "RPM", "i_mA"),
        *("gyro_x_dps", "torque_mNm", "acc_x_g", "angle_deg (left)"),
        *(f"x ({unit})" for unit in ("1/min", "min-1", "eRPM")),
        *(f"x ({factor})" for factor in ("0.1A", "10 V", "A x100", "x1000", "*0.1", "1e-3 m", "1/10 A")),
        *("Current (mA) - Plot 0", "x (mm).1", "angle_deg_left", "RPM_2", "rate_deg_s_filtered"),
    ],
)
def test_a_unit_in_doubt_is_refused_with_a_cure_that_works(saved, header):
    file = saved(f"t,{header},y\n0,90,1\n")
    with pytest.raises(Invalid, match="with its unit") as caught:
        read(file)
    converted, plain = re.findall("`(.*?)`", str(caught.value))
    assert read(file, plain, "y").values.tolist() == [[90, 1]]
    assert read(file, converted).values[0, 0] != 90


@pytest.mark.parametrize(
    "header",
    [
        *("x_min", "x_bar", "tau_g", "angle_rad", "v_m_s", "psi", "arm", "x (raw)", "v (counts/s)", "u (ch2)"),
        *("cm_x", "min_speed", "left_foot_z", "q[10]", '"P[0,1]"', "q (joint 10)", "v (A0)", "turn_rate"),
    ],
)
def test_a_name_that_only_resembles_a_unit_is_a_name(saved, header):
    assert read(saved(f"t,{header}\n0,90\n")).values.tolist() == [[90]]


def rows(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


STEPS = np.arange(6000)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Zeit,x\n" + rows(STEPS, STEPS % 2), "Zeit"),
        ("x,horloge\n" + rows(STEPS % 2, STEPS / 8), "horloge"),
        (",x\n" + rows(STEPS / 8, STEPS % 2), "column_1"),
        ("coarse,x\n" + rows(STEPS // 4, STEPS % 2), "coarse"),
        ("reset,x\n9,0\n" + rows(STEPS, STEPS % 2), "reset"),
        ("x,when\n0,12:00:01\n0,12:00:01\n", "when"),
    ],
    ids=lambda value: value[:12],
)
def test_a_column_that_rises_must_be_called_the_time_or_not(saved, text, name):
    with pytest.raises(Invalid, match=f"`time: {name}`"):
        read(saved(text), "x")
    assert read(saved(text, "none"), "x").times is None
    assert saved(text, name).time.name == name


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + rows(np.sin(STEPS / 500), np.sin(STEPS / 3500)),
        "x,y\n" + rows(STEPS // 100, STEPS // 2),
        ",x\n" + rows(STEPS, STEPS % 2),
        "x (mm),y\n" + rows(STEPS, STEPS % 2),
        "x\n" + rows(STEPS),
    ],
    ids=["slow waves", "stairs", "row numbers", "a length", "the only column"],
)
def test_other_files_with_no_times_need_no_word(saved, text):
    assert read(saved(text)).times is None


@pytest.mark.parametrize(
    ("header", "time", "seconds"),
    [("clock_us", "clock_us", 3e-6), ("Zeit_min", "Zeit_min", 180), ("t", "t (ms)", 3e-3), ("stamp", "stamp", 3)],
)
def test_a_named_time_has_the_unit_that_is_given_or_in_its_name(saved, header, time, seconds):
    assert read(saved(f"{header},x\n0,1\n3,1\n", time)).times.tolist() == [0, seconds]


@pytest.mark.parametrize(
    "times", [STEPS, 5210 + 10 * STEPS[:60], STEPS * 0.998, STEPS // 2 * 10, [0, 500, 1500]], ids=range(5)
)
@pytest.mark.parametrize(("header", "time"), [("time", None), ("Zeit", "Zeit")])
def test_times_that_may_be_milliseconds_need_a_unit(saved, times, header, time):
    text = f"{header},x\n" + rows(times, np.ones(len(times)))
    with pytest.raises(Invalid, match=rf"may not be in seconds.*`{header} \(ms\)`"):
        read(saved(text, time))
    np.testing.assert_allclose(read(saved(text, f"{header} (ms)")).times, np.divide(times, 1000))
    np.testing.assert_allclose(read(saved(text, f"{header} (s)")).times, times)


@pytest.mark.parametrize("times", [range(0, 600, 10), np.arange(5210.0, 5810, 10), [0.0, 500.0, 1500.0]], ids=range(3))
def test_t_may_be_milliseconds_too(saved, times):
    with pytest.raises(Invalid, match=r"may not be in seconds.*`t \(ms\)`"):
        read(saved("t,x\n" + "".join(f"{time},1\n" for time in times)))


def test_t_may_be_milliseconds_in_an_npz_file(tmp_path):
    np.savez(tmp_path / "mine.npz", t=np.arange(0, 600, 10), x=np.ones(60))
    with pytest.raises(Invalid, match="may not be in seconds"):
        ArrayFile(tmp_path / "mine.npz")


@pytest.mark.parametrize(("name", "times_in"), [("log.csv", lambda path: read(CsvFile(path))), ("log.npz", ArrayFile)])
def test_the_log_of_a_slow_run_is_in_seconds(graph, tmp_path, name, times_in):
    slow = graph("{rate: 0.3 Hz, duration: 200 s, blocks: {x: {type: constant, value: 1}}}")
    result = slow.run(log=tmp_path / name, compiled=False)
    np.testing.assert_array_equal(times_in(tmp_path / name).times, result.t)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("t", [0, 10, 60, 300]),
        ("time", STEPS / 2),
        *((header, STEPS) for header in ("time (s)", "time_s", "clock_s", "Seconds", "elapsedSec")),
    ],
)
def test_other_times_are_in_seconds(saved, header, times):
    np.testing.assert_array_equal(read(saved(f"{header},x\n" + rows(times, times), header)).times, times)


@pytest.mark.parametrize(
    ("times", "values"),
    [(STEPS // 1000, np.sin(STEPS / 50)), (STEPS // 2 / 100, np.where(STEPS % 2, -3, STEPS))],
    ids=["a coarse clock", "two motors"],
)
def test_rows_that_share_their_times_are_not_played_as_jumps(saved, times, values):
    with pytest.raises(Invalid, match="most time stamps repeat, with another value of x"):
        read(saved("t (s),x\n" + rows(times, values)))


@pytest.mark.parametrize(
    "values",
    [(STEPS + 1) // 2, STEPS // 2, np.where(STEPS % 2, "", STEPS.astype(str))],
    ids=["stairs", "twice", "gaps"],
)
def test_times_may_repeat_where_no_sample_is_hidden(saved, values):
    assert len(read(saved("t,x,y\n" + rows(STEPS // 2 / 100, values, STEPS), None), "x").times) == len(STEPS)


def test_columns_are_found_by_header_name_or_stem(saved):
    file = saved("t,kf.x.gyro,Angle (deg),v,V,f (left),f (right)\n0,1,2,3,4,5,6\n")
    keys = ["kf.x.gyro", "kf_x_gyro", "angle", "Angle (deg)", "v", "V", "f_right"]
    assert [file.column(key).position for key in keys] == [1, 1, 2, 2, 3, 4, 6]
    with pytest.raises(Invalid, match="f_left or f_right"):
        file.column("f")
    with pytest.raises(Invalid, match=r"Did you mean kf\.x\.gyro"):
        file.column("kf.x.gyr")


def test_a_column_of_notes_is_no_signal_but_a_spoilt_one_is(saved):
    file = saved("t,note,x,y,clock\n0,,bad,NaN,12:00\n1,checked,2,NaN,12:01\n")
    assert [column.name for column in file.signals] == ["x", "y", "clock"]


def test_where_a_chunk_ends_changes_nothing(saved, monkeypatch):
    def outcome(text):
        try:
            file = saved(text)
            return repr([np.asarray(part).tolist() for part in file.read(file.signals[:1], file.columns[-1])])
        except Invalid as error:
            return error.where

    rng, texts = random.Random(0), []
    odd = ["", " ", "\n", "\r", "#", ",", ";", "\t", "nan", "1_0", "−1", "1e999", "a", "\0", "1,5", "1 2", "\ufeff"]
    odd += ['"', '"a\nb"', '"a,b"', '"a\n\n\n' + "b" * 50 + '"', '""', "é"]
    for _ in range(100):
        separator, mark = rng.choice([",.", ";,", ";.", "\t,", " .", "|."])
        rows = [[f"{i}{mark}5", str(-i), f"{i}{mark}25", "up"] for i in range(12)]
        rng.choice(rows)[rng.randrange(4)] = rng.choice(odd) + rng.choice(["", "7"])
        end = rng.choice(["\n", "\r\n", "\r", f"{separator}\n"])
        text = "".join(separator.join(row) + end for row in [["t", "x", "y", "mode"], *rows])
        texts.append(text[: rng.choice([None, -1, -6])])
    whole = {text: outcome(text) for text in texts}
    monkeypatch.setattr(csv_text, "FIRST_CHUNK", 10)
    assert {text: outcome(text) for text in texts} == whole


def test_a_long_untidy_file_gives_the_nearest_doubles_and_their_lines(saved):
    rng = random.Random(1)
    hard = ["2.2250738585072011e-308", "9007199254740993", "4.9e-324", "1.7976931348623157e308", "0." + "3" * 80]
    cells = hard + [f"{rng.uniform(-1, 1):.{rng.randrange(25)}e}" for _ in range(5000)]
    forms = ["{},{},a\n"] * 20 + ['{}, "{}",a,,\n', "{},{}\n", '{},{},"a\n\nb"\n', '{},{},5" x\n# "\n\n,,\n']
    written = [rng.choice(forms).format(i, cell) for i, cell in enumerate(cells)]
    samples = read(saved("t (s),x,note\n" + "".join(written)), "x")
    assert samples.values[:, 0].tolist() == list(map(float, cells))
    assert samples.lines.tolist() == np.cumsum([2] + [row.count("\n") for row in written[:-1]]).tolist()


def test_labels_and_lines_go_with_their_rows(saved):
    file = saved('mode,x\n up ,1\n\n"down, fast",2\n', "none")
    samples = file.read([file.column("x")], labels=file.column("mode"))
    assert (samples.times, samples.labels, samples.lines.tolist()) == (None, ["up", "down, fast"], [2, 4])


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_LINES", "MOST_VALUES", "LONGEST_LINE"])
def test_a_file_past_a_limit_is_refused(saved, monkeypatch, limit):
    monkeypatch.setattr(table if hasattr(table, limit) else csv_text, limit, 5)
    with pytest.raises(Invalid, match=r"(more|larger) than"):
        read(saved("time,x\n" + "0,1\n" * 9))


@pytest.mark.parametrize("seed", range(30))
def test_what_the_csv_module_writes_comes_back_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([1, 3, 1200]), rng.integers(1, 5)
    data = rng.normal(size=(rows, width + 1)) * 10.0 ** rng.integers(-9, 9, size=width + 1)
    data[:, 0].sort()
    path, mark = tmp_path / "data.csv", rng.choice([".", ","])
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig"])) as file:
        quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        writer = csv.writer(file, delimiter=rng.choice([",", ";", "\t"]), quoting=quoting)
        writer.writerows([["A title; of sorts, 2"]] * rng.integers(2))
        writer.writerow(["t (s)", *(f"x{i}" for i in range(width))])
        for row in data.tolist():
            writer.writerows([[repr(value).replace(".", mark) for value in row], *[[]] * rng.integers(2)])
    samples = read(CsvFile(path))
    np.testing.assert_array_equal(np.column_stack([samples.times, samples.values]), data)
