import pytest

RIGS = """
    rate: 10
    duration: 0.1
    blocks:
      double: {type: gain, k: 2, in: robot}
    rigs:
      sim:
        blocks:
          robot: {type: constant, value: 1}
          truth: {type: constant, value: 7}
        log: [truth]
        metrics: {truth: {final: truth}, out: {final: robot}}
      bench:
        blocks:
          robot: {type: constant, value: 5}
      broken:
        blocks:
          robot: {type: not_installed}
    log: [double]
    metrics: {out: {final: double}}
"""


def test_sim_is_the_default_and_adds_to_the_log_and_metrics(graph):
    result = graph(RIGS).run(compiled=False)
    assert (list(result), result.metrics) == (["double", "truth"], {"out": 1, "truth": 7})


def test_a_named_rig_takes_its_place(graph):
    result = graph(RIGS, rig="bench").run(compiled=False)
    assert (list(result), result.metrics) == (["double"], {"out": 10})


@pytest.mark.parametrize(
    ("text", "rig", "says"),
    [
        (RIGS, "bnech", "Did you mean bench?"),
        (RIGS, "broken", "no block type"),
        (RIGS.replace("sim:", "real:"), None, "Name one with `rig=`"),
        (RIGS.replace("value: 5}", "value: 5}\n          double: {}"), "bench", "already taken"),
        ("rate: 1\nblocks: {c: {type: constant, value: 1}}", "real", "Leave out `rig=`"),
    ],
)
def test_a_mistake_in_a_rig_is_one_problem(refused, text, rig, says):
    (problem,) = refused(text, rig=rig)
    assert says in problem.message
