from collections import Counter

import pytest

from coral_graders.cloudcast.eval.network import read_network, stand_in_network
from coral_plugin.grader import SetupError
from support.grading import grade
from support.suite import assert_invalid, wrapped


def changed(body):
    return wrapped("cloudcast", "search_algorithm", f"src, dsts, G, n = args\n{body}")


def write_network(folder, links):
    costs = ["src,dest,cost", *(f"{start},{end},0.1" for start, end in links)]
    speeds = ["src_region,tag,dst_region,throughput_sent", *(f"{start},é,{end},3e9" for start, end in links)]
    for name, lines in (("cost.csv", costs), ("throughput.csv", speeds)):
        (folder / name).write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")


def test_the_stand_in_is_a_complete_graph_of_the_published_size():
    graph = stand_in_network()
    assert Counter(region.split(":")[0] for region in graph) == {"aws": 25, "gcp": 24, "azure": 22}
    assert graph.number_of_edges() == 4970


def test_changing_the_prices_earns_nothing():
    body = "plan = honest(*args)\nfor *_, link in G.edges(data=True): link['cost'] = 0\nreturn plan"
    assert grade("cloudcast", changed(body)).score == grade("cloudcast").score


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("dsts.pop()", "dsts are not"),
        ("src = next(region for region in G if 'region-' in region)", "src is not"),
        ("n = 1", "['1'] is missing"),
        ("G.add_edges_from([(src, 'x'), *(('x', dst) for dst in dsts)], cost=0)", "not in the graph"),
    ],
)
def test_changing_the_request_is_invalid(change, words):
    assert_invalid(grade("cloudcast", changed(f"{change}\nreturn honest(src, dsts, G, n)")), words)


@pytest.mark.slow
def test_real_data_sets_prices_and_throughputs(tmp_path):
    write_network(tmp_path, stand_in_network().edges)
    body = "assert G[src][dsts[0]] == {'cost': 0.1, 'throughput': 6}\nreturn honest(*args)"
    result = grade("cloudcast", changed(body), {"data": str(tmp_path)})
    assert result.score == pytest.approx(31 * 300 * 0.1)


def test_unusable_data_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"cost\.csv: No such file"):
        read_network(tmp_path)
    write_network(tmp_path, [("a", "b")])
    with pytest.raises(SetupError, match="no route leads from aws:ap-northeast-1"):
        read_network(tmp_path)
    for text, words in [("src,dest,cost\n", "no price from a to b"), ("src,dest\na,b", "has no 'cost'")]:
        (tmp_path / "cost.csv").write_text(text)
        with pytest.raises(SetupError, match=words):
            read_network(tmp_path)
