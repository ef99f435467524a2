"""Naming by shape, with the true frequencies in place of an estimator's."""

import numpy as np
import pytest
import yaml

from blockrun.runtime import GraphError

LESSON = """
    rate: 20 Hz
    params: {f: [1, 1, 0.37], a: [0.3, 0.3, 0], phase: 0, offset: 0, shown: [0, 0], maps: unset, method: default}
    blocks:
      u:     {type: sine, frequency: $f, amplitude: $a, phase: $phase, offset: $offset, names: [pan, lift, idle]}
      f:     {type: constant, value: $f, names: [pan, lift, idle]}
      a:     {type: constant, value: $a}
      lock:  {type: gain, in: f, k: [1, 1, 0]}
      label: {type: constant, value: $shown, names: [circle, line]}
      maps:  {type: constant, value: [0, 0, 0, 1], names: [none, circle, line, other]}
      it:    {type: cycle_recogniser, in: {frequency: lock, amplitude: a, angles: u, named: maps, label: label},
              file: $maps, method: $method, capacity: 3}
    log: [it, it.distance]
"""
CIRCLE = {"phase": [0, np.pi / 2, 0]}


@pytest.fixture
def watch(graph):
    def watch(save=None, **params):
        """The label and the distance at the end. `other` is the maps' answer."""
        run = graph(LESSON, **params).run(4, save=save, compiled=False)
        return ["none", "circle", "line", "other"][run["it"][-1].argmax()], run["it.distance"][-1]

    return watch


@pytest.fixture
def circle(watch, tmp_path):
    watch(tmp_path / "circle.yaml", shown=[1, 0], **CIRCLE)
    return tmp_path / "circle.yaml"


@pytest.mark.parametrize("lead", [90, 60, 0, -90])
def test_the_distance_is_that_of_the_phases_at_any_tempo_size_and_posture(watch, circle, lead):
    phase = [1, 1 + np.radians(lead), 0]
    label, distance = watch(maps=circle, f=[0.7, 0.7, 1], a=[0.9, 0.9, 0], offset=2, phase=phase)
    assert distance == pytest.approx(np.sqrt(2 - 2 * np.cos(np.radians(90 - lead) / 2)), abs=0.02)
    assert label == ("circle" if lead > 45 else "other")


def test_a_second_lesson_adds_to_the_first_and_an_idle_joint_may_sway(watch, circle, tmp_path):
    watch(tmp_path / "both.yaml", maps=circle, shown=[0, 1])
    swaying = {"maps": tmp_path / "both.yaml", "a": [0.3, 0.3, 0.07]}
    assert (watch(**swaying)[0], watch(**swaying, **CIRCLE)[0]) == ("line", "circle")


@pytest.mark.parametrize(("lead", "lift", "name"), [(0, 0.7, "line"), (90, 0.7, ""), (180, 0.7, ""), (0, 0, "")])
def test_a_figure_8_is_not_an_arc_nor_its_reverse_nor_one_of_its_joints(watch, tmp_path, lead, lift, name):
    watch(tmp_path / "eight.yaml", shown=[0, 1], f=[1, 2, 1], a=[1, 0.7, 0])
    phase = [1, 2 + np.radians(lead), 0]
    assert watch(maps=tmp_path / "eight.yaml", f=[0.8, 1.6, 1], a=[1, lift, 0], phase=phase)[0] == (name or "other")


def test_a_full_store_keeps_the_rare_label(watch, circle, tmp_path):
    for number, a in enumerate([[1, 0, 0], [0, 1, 0], [1, 1, 0]]):
        watch(tmp_path / f"{number}.yaml", maps=circle, shown=[0, 1], a=a)
        circle = tmp_path / f"{number}.yaml"
    (entry,) = yaml.safe_load(circle.read_text())["learned"].values()
    assert {label: len(shapes) for label, shapes in entry.items()} == {"circle": 1, "line": 2, "other": 0}


def test_the_maps_answer_stands_for_the_paper_and_for_a_file_without_shapes(watch, circle, write):
    assert watch(maps=circle, method="paper", **CIRCLE)[0] == "other"
    assert watch(maps=write("maps.yaml", "{version: 1, learned: {}}"), **CIRCLE)[0] == "other"


@pytest.mark.parametrize(("old", "new", "words"), [("- [", "- [1, ", "rows of 18"), ("circle:", "oval:", "label oval")])
def test_a_damaged_file_is_refused(watch, circle, old, new, words):
    circle.write_text(circle.read_text().replace(old, new))
    with pytest.raises(GraphError, match=words):
        watch(maps=circle)


def test_groups_may_share_a_joint_but_a_list_may_not_repeat_one(graph):
    graph(LESSON.replace("capacity: 3", "joints: {a: [pan, lift], b: [lift, idle], c: [0]}"))
    with pytest.raises(GraphError, match="listed twice in pan, pan"):
        graph(LESSON.replace("capacity: 3", "joints: [pan, pan]"))
