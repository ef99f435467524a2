import json
import shutil

import numpy as np
import pytest
import yaml

from blockrun.runtime import load
from blockrun.tools.cli.dispatch import main

SHAKEN = """
rate: 100 Hz
duration: 60 s
params: {models: unused}
blocks:
  shake:   {type: smooth_noise, std: 1, cutoff: 1 Hz}
  hold:    {type: gain, in: sensors, k: [[-8, -3]]}
  command: {type: sum, signs: "++", in: [hold, shake], unit: rad}
  payload: {type: step, at: 30 s}
  both:    {type: mux, in: [command, payload]}
  plant:   {type: state_space, in: both, A: [[0, 1], [4.32, -0.44]], B: [[0, 0], [2.22, 1]], continuous: true}
  noise:   {type: noise, std: [0.003, 0.003]}
  sensors: {type: sum, signs: "++", in: [plant, noise], names: [theta, theta_rate]}
log: [sensors, command, payload]
"""
COLUMNS = "--state sensors --input command"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "shaken.yaml").write_text(SHAKEN)
    for name in ("log.csv", "log.npz"):
        assert main([str(folder / "shaken.yaml"), "--log", str(folder / name), "--json"]) == 0
    return folder


@pytest.fixture(autouse=True)
def here(logs, tmp_path, monkeypatch):
    shutil.copytree(logs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(arguments):
        capsys.readouterr()
        status = main(["identify", *arguments.split()])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def learn(run):
    def learn(arguments):
        status, out, err = run(f"{arguments} --json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return learn


@pytest.fixture
def table(logs):
    """t, theta, theta_rate, command, payload"""
    return np.loadtxt(logs / "log.csv", delimiter=",", skiprows=1)


def save(name, header, rows):
    np.savetxt(name, rows, delimiter=",", header=header, comments="", fmt="%s")


def test_writes_a_model_that_a_graph_loads(run, tmp_path):
    status, out, _ = run(f"log.npz {COLUMNS} --labels payload --names empty,loaded -o model.yaml")
    assert status == 0
    assert all(text in out for text in ("6,000 samples at 100 Hz", "held-out fit", "+1.87", "Wrote model.yaml"))
    model = yaml.safe_load((tmp_path / "model.yaml").read_text())
    assert (model["version"], model["dt"], model["units"]) == (1, 0.01, {"command": "rad"})
    assert (model["state"], model["input"]) == (["theta", "theta_rate"], ["command"])
    assert model["modules"]["loaded"]["c"] == pytest.approx([0, 0.01], abs=1e-4)

    blocks = """
  kf:  {type: kalman, in: [sensors, command], model: $models.loaded}
  lqr: {type: lqr, in: kf, model: $models.loaded, Q: 1, R: 1}
log: [kf.innovation]"""
    (tmp_path / "use.yaml").write_text(SHAKEN.split("\nlog:")[0].replace("unused", "model.yaml") + blocks)
    # A filter that followed every sample would give 1.41 times the sensor noise, and the best one about 1.05.
    assert load(tmp_path / "use.yaml").run()["kf.innovation"][-2000:].std() < 1.15 * 0.003


def test_a_known_input_goes_to_e(run, tmp_path):
    assert run("log.npz --state sensors --input payload,command --known payload -o model.yaml")[0] == 0
    model = yaml.safe_load((tmp_path / "model.yaml").read_text())
    assert (model["input"], model["known"]) == (["command"], ["payload"])
    assert model["modules"]["module_1"]["B"][1] == pytest.approx([0.0222], rel=0.03)
    assert model["modules"]["module_1"]["E"][1] == pytest.approx([0.01], rel=0.03)
    printed = json.loads(run("log.npz --state sensors --input payload,command --known payload --json")[1])
    assert (printed["input"], printed["known"]) == (["command"], ["payload"])
    assert "Did you mean command?" in run(f"log.npz {COLUMNS} --known comand")[2]
    assert "leaves none" in run(f"log.npz {COLUMNS} --known command")[2]


def test_csv_and_npz_agree(learn):
    csv, npz = (learn(f"{name} {COLUMNS} --labels payload") for name in ("log.csv", "log.npz"))
    assert (csv["modules"], csv["state"]) == (npz["modules"], npz["state"])


def test_suggests_a_count_and_plots_it(run, tmp_path):
    status, out, _ = run(f"log.npz {COLUMNS} --modules auto --plot fit.svg")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if "suggested" in line] == ["2"]
    assert "responsibility" in (tmp_path / "fit.svg").read_text()


def test_the_end_of_a_search_does_not_read_as_a_failure(run):
    status, out, _ = run(f"log.npz {COLUMNS} --modules auto")
    assert status == 0
    assert "The search ended at 2 modules. `--modules 3` says why." in out
    assert "Record for longer" not in out
    assert "Record for longer" in run(f"log.npz {COLUMNS} --modules 3")[2]


@pytest.mark.parametrize("name", ["log.csv", "log.npz"])
@pytest.mark.parametrize(
    ("state", "names"),
    [
        ("sensors.y", ["theta", "theta_rate"]),
        ("w=sensors.y.theta_rate,sensors.y.theta", ["w", "theta"]),
        ("arm=sensors", ["arm_theta", "arm_theta_rate"]),
    ],
)
def test_picks_and_renames_columns(learn, name, state, names):
    report = learn(f"{name} --state {state} --input u=command,payload")
    assert (report["state"], report["input"], len(report["modules"])) == (names, ["u", "payload"], 1)


def test_reads_a_users_csv_with_units_text_labels_gaps_and_repeated_rows(learn, table):
    rows = np.sort(np.r_[np.delete(np.arange(len(table)), np.s_[1000:1200]), 50, 4000])
    labels = np.where(table[:, 4:] > 0, "on", "off")
    save("mine.csv", "time (ms),q (deg),w,u,box", np.hstack([table[:, :4] * [1e3, 180 / np.pi, 1, 1], labels])[rows])
    report = learn("mine.csv --state q,w --input u --labels box -o model.yaml")
    assert (report["dt"], report["units"]) == (0.01, {"q": "rad"})
    assert [(name, module["samples"]) for name, module in report["modules"].items()] == [("off", 2800), ("on", 3000)]
    assert report["modules"]["off"]["A"][1][0] == pytest.approx(0.0432, rel=0.02)
    with open("model.yaml") as file:
        assert list(yaml.safe_load(file)["modules"]) == ["off", "on"]


@pytest.mark.parametrize("name", ["mine.csv", "mine.npz"])
def test_the_time_and_the_units_may_be_given(capsys, table, name):
    columns = dict(zip(["Zeit", "q_deg", "w", "u", "load"], (table * [1e3, 180 / np.pi, 1, 1, 1]).T, strict=True))
    save("mine.csv", ",".join(columns), np.transpose(list(columns.values())))
    np.savez("mine.npz", **columns)
    capsys.readouterr()
    assert (
        main(["identify", name, "--time", "Zeit (ms)", "--state", "q_deg (deg),w", "--input", "u,load", "--json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["dt"], report["state"], report["units"]) == (0.01, ["q_deg", "w"], {"q_deg": "rad"})
    assert report["modules"]["module_1"]["A"][1][0] == pytest.approx(0.0432, rel=0.02)


def test_numbers_the_elements_of_a_users_npz_and_joins_files(learn, table):
    for name, rows in (("a.npz", table[3000:]), ("b.npz", table[:3000])):
        np.savez(name, t=rows[:, 0], x=rows[:, 1:3], u=rows[:, 3], load=rows[:, 4], note="shaken")
    report = learn("a.npz b.npz --state x --input u --schedule load")
    assert report["state"] == ["x_0", "x_1"]
    assert [module["c"][1] for module in report["modules"].values()] == pytest.approx([0, 0.01], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"none.csv {COLUMNS}", "cannot read none.csv"),
        (f"none.npz {COLUMNS}", "cannot read none.npz"),
        (f"text.npz {COLUMNS}", "not a whole NPZ archive"),
        ("log.npz --state sensor --input command", "Did you mean sensors?"),
        ("log.csv --state sensors --input comand", "Did you mean command?"),
        ("log.csv --state sensors, --input command", "--state: expected names"),
        ("log.csv --state sensors --input sensors.y.theta", "sensors.y.theta is given twice"),
        (f"log.csv {COLUMNS} --labels sensors", "has 2 elements"),
        (f"log.csv {COLUMNS} --modules two", "auto or a whole number"),
        (f"log.csv {COLUMNS} --window 3kg", "expected a value in s"),
        (f"log.csv {COLUMNS} --names a.b", "blockrun: 'a.b' cannot be a name"),
        (f"log.csv {COLUMNS} --plot fit.jpg", "--plot: cannot tell a format"),
        (f"log.csv {COLUMNS},payload --labels payload", "the input payload is constant"),
        ("untimed.csv --state q,w --input u", "untimed.csv: there is no column of times"),
        ("zeit.csv --state q,w --input u", "add `--time Zeit`"),
        ("zeit.npz --state x --input u", "add `--time Zeit`"),
        ("zeit.npz --state x --input u --time Ziet", "Did you mean Zeit?"),
        ("zeit.npz --state x_deg --input u --time Zeit", "`x_deg (deg)`"),
        ("fast.csv slow.csv --state q,w --input u", "slow.csv: dt is 0.02 s, but 0.01 s"),
        ("feedback.csv --state q,w --input u", "the input u is only feedback"),
        ("ports.csv --state kf --input u", "Write kf.x or kf.P"),
        ("holes.npz --state x --input u", "holes.npz: u is nan in row 0"),
    ],
)
def test_refuses_and_writes_nothing(run, table, tmp_path, arguments, message):
    table = table[:1000, :4]
    (tmp_path / "text.npz").write_text("t,q\n")
    save("untimed.csv", "q,w,u", table[:, 1:])
    save("zeit.csv", "Zeit,q,w,u", table)
    np.savez("zeit.npz", Zeit=table[:, 0], x=table[:, 1:3], x_deg=table[:, 1:3], u=table[:, 3])
    save("fast.csv", "t,q,w,u", table)
    save("slow.csv", "t,q,w,u", table[::2])
    save("ports.csv", "t,kf.x.q,kf.P.0.0,u", table)
    save("feedback.csv", "t,q,w,u", np.column_stack([table[:, :3], table[:, 1:3] @ [-8, -3]]))
    np.savez("holes.npz", t=table[:, 0], x=table[:, 1:3], u=table[:, 3] * np.nan)
    status, out, err = run(f"{arguments} -o model.yaml")
    assert (status, out) == (2, "")
    assert message in err
    assert not (tmp_path / "model.yaml").exists()


def test_never_writes_over_its_data(run, tmp_path):
    data = (tmp_path / "log.csv").rename(tmp_path / "log.yaml")
    before = data.read_bytes()
    status, _, err = run(f"log.yaml {COLUMNS} -o log.yaml")
    assert (status, data.read_bytes()) == (2, before)
    assert "one of the inputs" in err


def test_a_model_replaces_a_model_but_never_a_graph(run, tmp_path):
    status, _, err = run(f"log.csv {COLUMNS} -o shaken.yaml")
    assert (status, (tmp_path / "shaken.yaml").read_text()) == (2, SHAKEN)
    assert "holds a graph" in err
    assert [run(f"log.csv {COLUMNS} --labels payload -o model.yaml")[0] for _ in range(2)] == [0, 0]
