import random

import networkx as nx
import pytest

from blockrun.runtime.plan.digraph import digraph, postorder, strong_components, weak_components


@pytest.mark.parametrize("seed", range(20))
def test_the_walks_agree_with_networkx(seed):
    chance = random.Random(seed)
    edges = [(chance.randrange(30), chance.randrange(30)) for _ in range(3 * seed)]
    ours, theirs = digraph(edges, range(30)), nx.empty_graph(30, nx.DiGraph)
    theirs.add_edges_from(edges)
    assert postorder(ours, ours) == list(nx.dfs_postorder_nodes(theirs))
    assert set(map(frozenset, strong_components(ours))) == set(map(frozenset, nx.strongly_connected_components(theirs)))
    assert list(map(set, weak_components(ours))) == list(nx.weakly_connected_components(theirs))
