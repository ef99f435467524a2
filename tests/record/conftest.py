import json

import pytest

from blockrun.tools.cli.dispatch import main

LOOP = """
    rate: 100 Hz
    duration: 3 s
    params: {k: -2, limit: 10, dropout: 0.2}
    blocks:
      kf: {type: kalman, in: [gyro, drive], A: 0.9, B: 0.1, process_noise: 0.01, sensor_noise: 0.01}
      law: {type: gain, k: $k, in: kf.x}
      drive: {type: saturation, in: law, min: -$limit, max: $limit}
    rigs:
      sim:
        blocks:
          plant: {type: state_space, in: drive, A: 0.9, B: 0.1, x0: 1, unit: rad}
          gyro: {type: sensor, in: plant, noise: 0.1, dropout: $dropout}
          spare: {type: noise}
    log: [kf.x]
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def loop(write):
    """loop(old, new, ...) saves a controller and its simulated rig, with some of the text replaced."""

    def loop(*edits):
        text = LOOP
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        return write("loop.yaml", text)

    return loop


@pytest.fixture
def command(capsys):
    """command(*arguments) gives the exit status, and all that was printed or, with --json, the object."""

    def command(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in arguments and out else out + err

    return command
