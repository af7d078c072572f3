import networkx as nx
import pytest

import simengine as se


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("d", "c")])
    nx.set_node_attributes(graph, {"a": 1, "b": 2}, "<b>x</b>")
    study = {
        "scenario": "ties",
        "replicates": 2,
        "data": {"source": "table", "ties": graph},
        "model": "scripted",
    }
    study["sweep"] = {"params.attributes": [0, ["<b>x</b>"]]}
    return se.run(study, log=tmp_path_factory.mktemp("results") / "log.duckdb")


def test_the_table_holds_the_means_of_the_scores(results):
    chosen = "predictor == 'model' and metric == 'density' and subset == 'all'"
    means = results.scores().query(chosen).groupby("attributes", sort=False).value.mean()
    assert results.table().query(chosen)["mean"].tolist() == pytest.approx(means.tolist())
    assert len(results.calls()) == results.runs().turns.sum() == 16


def test_a_graph_is_one_runs_ties_by_the_datas_ids(results):
    graph = results.graph(attributes=["<b>x</b>"], replicate=1, world=1)
    ties = results.ties().query("run_id == @graph.graph['run_id']")
    assert set(graph.edges) == set(zip(ties.source, ties.target, strict=True)) != set()
    assert dict(graph.nodes(data="<b>x</b>")) == {"a": 1, "b": 2, "c": None, "d": None}
    assert set(results.graph(graph.graph["run_id"], real=True).edges) == {("a", "b"), ("b", "c"), ("d", "c")}


def test_an_unclear_choice_of_graph_says_how_to_choose(results):
    with pytest.raises(se.SimengineError, match=r"4 runs match.*attributes, replicate"):
        results.graph()
    with pytest.raises(se.SimengineError, match="Did you mean 'replicate'"):
        results.graph(replicates=1)


def test_the_notebook_table_escapes_the_users_text(results):
    assert "&lt;b&gt;x" in results._repr_html_()
    assert "<b>x" not in results._repr_html_()


def test_results_without_scores_give_empty_frames(results):
    bare = se.replay(results.log, score=False)
    assert bare.scores().empty
    assert bare.table().empty
    assert "2/2" in bare._repr_html_()
