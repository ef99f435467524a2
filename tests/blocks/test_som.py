import numpy as np
import pytest
from experiments.imitation import bare_map, catch_up, show
from minisom import MiniSom
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.blocks.primitives.kohonen import nearest, project, pull
from blockrun.runtime import GraphError
from blockrun.runtime.learned import save_learned

SMALL = {"size": 2, "capacity": 4, "passes": 20, "pace": 30}


def started(width=2, **settings):
    """Uncompiled, at 10 Hz, so that a movement at 2 Hz is learned in 6 ticks."""
    return bare_map(width, rate=10, **SMALL | settings).build().start(compiled=False)


def teach(simulation, *movements):
    for frequency, amplitude in movements:
        show(simulation, frequency, amplitude, ticks=9)
        catch_up(simulation)


def kept(simulation):
    rows = simulation["som.movements"]
    return rows[rows[:, -1] >= 0, :-1]


def unit(*x):
    return np.array(x) / np.linalg.norm(x)


def test_winners_and_updates_are_minisoms():
    # Its bubble of sigma 2 is the 3x3 square, which a radius of 1.5 also covers.
    som = MiniSom(4, 6, 5, sigma=2, learning_rate=0.3, neighborhood_function="bubble", random_seed=1)
    units = som.get_weights().reshape(24, 5).copy()
    for v in np.random.default_rng(1).random((200, 5)):
        winner = nearest(units, v, np.ones(24))
        assert divmod(winner, 6) == som.winner(v)
        som.update(v, som.winner(v), 0, 1)
        pull(units, 6, winner, v, 0.3, 1.5)
    assert_allclose(units, som.get_weights().reshape(24, 5), rtol=1e-12)


def test_the_neighbourhood_is_a_disc():
    units = np.zeros((25, 1))
    pull(units, 5, 12, np.ones(1), 1, 2)
    assert units.reshape(5, 5).sum(axis=1).tolist() == [1, 3, 5, 3, 1]


@pytest.mark.parametrize(("rescale", "expected"), [(False, [0.3, 0.4]), (True, [1.2, 1.6])])
def test_the_projection_of_equation_6(rescale, expected):
    x = np.array([2.0, 1.0])
    project(x, np.array([0.3, 0.4]), rescale)
    assert_allclose(x, expected)


def test_the_papers_rate_closes_one_percent_of_the_gap_at_each_presentation():
    with started(method="paper", size=1) as simulation:
        show(simulation, 0, 0)
        first, v = simulation["som.units"][0], np.r_[unit(2, 1), unit(1, 1)]
        assert 0 < first.min() < first.max() < 0.1
        teach(simulation, ([4, 2], [0.3, 0.3]))
        assert_allclose(simulation["som.units"][0], v + 0.99**20 * (first - v))


def test_a_known_movement_is_fitted_at_any_tempo_and_size_with_any_number_of_joints():
    with started(4, size=[1, 3], passes=100) as simulation:
        teach(simulation, ([2, 4, 6, 0], [0.1, 0.2, 0.3, 0]))
        show(simulation, [1.02, 2, 2.98, 0], [0.21, 0.4, 0.6, 0])
        f, a = unit(1, 2, 3, 0), unit(1, 2, 3, 0)
        assert_allclose(simulation["som.fitted_frequency"], f @ [1.02, 2, 2.98, 0] * f, rtol=1e-4)
        assert_allclose(simulation["som.fitted_amplitude"], a @ [0.21, 0.4, 0.6, 0] * a, rtol=1e-4)
        assert simulation["som.verdict"].tolist() == [1] * 4


@pytest.mark.parametrize(
    ("frequency", "amplitude", "verdict"),
    [([3, 1], [0.3, 0.3], -1), ([1, 1], [0.3, 0.3], -1), ([2, 1], [0.7, 0.1], -1), ([2, 1], [0.4, 0.3], 1)],
)
def test_an_unlike_movement_passes_unchanged(frequency, amplitude, verdict):
    with started(passes=100) as simulation:
        teach(simulation, ([4, 2], [0.3, 0.3]), ([2, 4], [0.3, 0.3]))
        show(simulation, frequency, amplitude)
        assert simulation["som.verdict"].tolist() == [verdict] * 2
        assert_allclose(simulation["som.fitted_frequency"], frequency, rtol=1e-3 * (verdict > 0))
        assert_array_equal(simulation["som.fitted_amplitude"], amplitude)


def test_a_movement_is_kept_once_and_only_if_it_lasts():
    with started() as simulation:
        show(simulation, [1, 2], [0.3, 0.3], ticks=8)  # under a cycle of the slower joint
        show(simulation, [4, 2], [0.3, 0.4], ticks=60)
        show(simulation, 0, 0, ticks=30)
        assert_allclose(kept(simulation), [[*unit(2, 1), 0.6, 0.8]])


def test_a_joint_that_has_yet_to_lock_is_not_learned_as_still_until_it_has_had_time():
    with started(still=[1, 0]) as simulation:
        show(simulation, [2, 0], [0.3, 0], ticks=29)
        assert (len(kept(simulation)), simulation["som.verdict"].any()) == (0, False)
        simulation.advance(10)
        assert kept(simulation).tolist() == [[1, 0, 1, 0]]


@pytest.mark.parametrize("settings", [{"frozen": True}, {"learn": 0}])
def test_it_can_be_kept_from_learning(settings):
    with started(**settings) as simulation:
        teach(simulation, ([4, 2], [0.3, 0.3]))
        assert (len(kept(simulation)), simulation["som.verdict"][0]) == (0, -1)


def test_a_rehearsal_is_spread_over_ticks_and_the_old_map_serves_meanwhile():
    with started(pace=2) as simulation:
        teach(simulation, ([4, 2], [0.3, 0.3]))
        before = simulation["som.units"]
        show(simulation, [2, 4], [0.3, 0.3], ticks=1)
        busy = 0
        for _ in range(40):
            simulation.step()
            busy += simulation["som.rehearsing"]
            assert np.array_equal(simulation["som.units"], before) == (simulation["som.rehearsing"] or not busy)
        assert busy == (20 + 1) * 2 / 2 - 1  # its first share is done in the tick that keeps the movement


def test_a_full_store_keeps_the_rare_movement():
    with started(passes=50) as simulation:
        teach(simulation, ([6, 2], [0.3, 0.3]), *[([2, 4], [0.3, 0.3])] * 7)
        show(simulation, [3, 1], [0.5, 0.5])
        assert (len(kept(simulation)), simulation["som.verdict"][0]) == (4, 1)


def test_a_saved_map_comes_back_exactly_and_goes_on_learning(tmp_path):
    with started(size=[2, 3]) as simulation:
        teach(simulation, ([4, 2], [0.3, 0.3]), ([2, 2], [0.3, 0.1]))
        units, movements = simulation["som.units"], kept(simulation)
        save_learned(simulation, tmp_path / "maps.yaml")
    with bare_map(rate=10, file=tmp_path / "maps.yaml", capacity=4).build().start(compiled=False) as simulation:
        show(simulation, [2, 1], [0.5, 0.5])
        assert simulation["som.verdict"][0] == 1
        assert_array_equal(simulation["som.units"], units)
        assert_array_equal(kept(simulation), movements)
        teach(simulation, ([2, 6], [0.3, 0.3]))
        for frequency in ([2, 1], [1, 3]):
            show(simulation, frequency, [0.5, 0.5])
            assert simulation["som.verdict"][0] == 1


def test_a_rehearsal_cut_short_by_saving_is_done_after_loading(tmp_path):
    with started(pace=1) as simulation:
        show(simulation, [4, 2], [0.3, 0.3], ticks=9)
        assert simulation["som.verdict"][0] == -1
        save_learned(simulation, tmp_path / "maps.yaml")
    with started(file=tmp_path / "maps.yaml", frozen=True) as simulation:
        teach(simulation, ([4, 2], [0.3, 0.3]))
        assert simulation["som.verdict"][0] == 1


MAP = """\
version: 1
learned:
  0+1:
    rehearsed: true
    size: [1, 2]
    movements:
      wave: [[1, 0, 1, 0], [1, 0, 1, 0]]
    units:
    - [1, 0, 1, 0]
    - [0, 1, 0, 1]
"""


@pytest.mark.parametrize(
    ("old", "new", "settings", "line", "words"),
    [
        ("version: 1", "version: 2", {}, 1, "upgrade blockrun"),
        ("learned", "blocks", {}, 1, "Name a file that `save=`"),
        ("0+1", "1+0", {}, 2, "nothing was learned for 0+1"),
        ("    rehearsed: true\n", "", {}, 3, "found size, movements, units"),
        ("    - [0, 1, 0, 1]\n", "", {}, 5, "of its 1 unit"),
        ("[0, 1, 0, 1]", "[0, .nan, 0, 1]", {}, 9, "finite"),
        ("[0, 1, 0, 1]", "[0, -1, 0, 1]", {}, 9, "at least 0"),
        ("[[1, 0, 1, 0], [1, 0, 1, 0]]", "[[1, 0]]", {}, 7, "rows of 4 values"),
        ("true", "!!python/object/apply:os.getcwd []", {}, 4, "not supported"),
        ("", "", {"size": 5}, None, "the file's map is 1×2"),
        ("", "", {"capacity": 1}, None, "the file has 2 movements"),
        ("", "", {"joints": [0, 0]}, None, "listed twice"),
        ("", "", {"joints": ["elbow"]}, None, "no element elbow"),
        ("", "", {"label": [1, 0]}, None, "label has no names"),
    ],
)
def test_what_does_not_fit_is_refused(write, old, new, settings, line, words):
    builder = bare_map(file=write("maps.yaml", MAP.replace(old, new)), **settings)
    with pytest.raises(GraphError) as caught:
        builder.build()
    (problem,) = caught.value.problems
    assert words in problem.message
    assert line is None or (problem.where.file[-9:], problem.where.line) == ("maps.yaml", line)
