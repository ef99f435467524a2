"""Recognition on the recordings of ../shared/mocap."""

import pytest
from experiments import real_clips as R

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
