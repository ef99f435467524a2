"""Recognition and retargeting on the recordings of ../shared/mocap."""

import pytest
from experiments import real_clips as R
from experiments import retargeting

pytestmark = [pytest.mark.verify, pytest.mark.skipif(not R.MOCAP.is_dir(), reason="the recordings are absent")]


def test_the_later_cycles_of_each_movement_are_named_after_its_first():
    for stretch, (right, wrong) in R.scores().items():
        assert (right >= 0.9, wrong < 0.01) == (True, True), (stretch.name, right, wrong)


@pytest.mark.parametrize("stretches", [R.SKELETONS, R.CIRCLES])
def test_a_movement_that_was_not_taught_gets_no_name(stretches, tmp_path):
    labels = R.labels_of(stretches)
    for label in labels:
        maps = R.teach([each for each in stretches if each.label != label], labels, tmp_path)
        for each in stretches:
            assert each.label != label or R.examine(each, labels, maps) == (0, 0), each.name


@pytest.mark.parametrize("clip", R.SKELETONS, ids=lambda clip: clip.label)
@pytest.mark.parametrize("robot", retargeting.ROBOTS)
def test_limbs_are_within_10_degrees_where_the_robot_can_reach_and_touch_nothing(robot, clip):
    if (robot, clip.label) == ("Talos", "jacks"):  # twice as fast as its shoulders can turn
        clip = clip._replace(fps=clip.fps / 2)
    score = retargeting.score(retargeting.ROBOTS[robot], clip)
    assert (score.error_in_reach < 10, score.reachable > 0.1, score.contacts) == (True, True, 0), score


@pytest.mark.parametrize("clip", R.SKELETONS, ids=lambda clip: clip.label)
def test_the_g1_imitates_within_10_degrees_and_pitches_half_as_far_as_with_pd_alone(clip):
    pitch, error, contacts = retargeting.imitate(clip)
    assert (pitch < 1, error < 10) == (True, True), (pitch, error)
    assert retargeting.imitate(clip, reach=0)[0] > 2 * pitch
    assert contacts == 0
