"""Work grows no faster than the job, and effort counts it whatever is cached."""

from collections import Counter

import pytest

from berth.cluster.nodes import Domains
from berth.cluster.queries import QueryIndex, rarest_anchors
from berth.cluster.world import World
from berth.events import Screening
from berth.facts.pods import AffinityTerm, Attachable, Disk, HostPort, PodQuery
from berth.facts.selectors import Requirement, Taint, Toleration, selector_of
from berth.facts.storage import CsiNode
from berth.placement.attempt import Attempt
from berth.rules.base import TERM_EFFORT
from berth.rules.taint_toleration import admitted
from berth_replica_assigner.preemption import VictimSearch
from berth_replica_assigner.victims import choose_victims
from tests.rules.asking import attempt_for
from tests.rules.builders import HOST, ZONE, away_from, cases, near, node, pod, spread, where
from tests.stages.harness import Stack

NAMES = tuple(f"n{number}" for number in range(200))


@pytest.fixture
def calls(monkeypatch):
    """Starts counting the calls of some methods of a class."""

    def watch(owner, *methods):
        seen = []
        for name in methods:
            real = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *args, real=real: seen.append(1) or real(*args))
        return seen

    return watch


def test_a_residents_terms_cost_others_linearly(calls):
    terms = tuple(near("web", weight=1, namespaces=("shop", name)) for name in NAMES)
    resident = pod("old", "a", affinity=terms)
    seen = calls(AffinityTerm, "__eq__", "__hash__")
    assert attempt_for(pod(app="web"), [node("b"), node("a"), resident]).best() == 1
    assert len(seen) < 30 * len(terms)


def test_required_terms_cost_linearly(calls):
    candidate = pod(affinity=tuple(near(name) for name in NAMES))
    seen = calls(PodQuery, "__hash__")
    assert attempt_for(candidate, [node("a")]).best() is None
    assert len(seen) < 30 * len(NAMES)


@cases(
    ("candidate", "residents"),
    {
        "own terms": (pod(affinity=tuple(away_from(name) for name in NAMES[:20])), []),
        "others' terms": (
            pod(app="web"),
            [pod("old", "a", affinity=tuple(near("web", weight=1 + number) for number in range(20)))],
        ),
        "constraints": (pod(spread=tuple(spread(HOST, name) for name in NAMES[:20])), []),
        "node terms": (pod(required_nodes=tuple(where(HOST, "In", name) for name in NAMES[:20])), []),
        "ports": (pod(ports=tuple(HostPort(1 + number) for number in range(20))), []),
    },
)
def test_effort_counts_terms_whether_cached_or_not(candidate, residents):
    plain = attempt_for(pod(), [node("a")]).subject.ledger.effort
    subject = attempt_for(candidate, [node("a"), *residents]).subject
    cold = subject.ledger.effort
    Attempt(subject, Screening())
    assert subject.ledger.effort - cold == cold >= plain + 20 * TERM_EFFORT


def test_a_wide_query_is_filed_under_its_namespaces_alone():
    query = PodQuery((Requirement("app", "In", NAMES),), NAMES)
    assert len(rarest_anchors(query, NAMES, lambda _: 0)) == len(NAMES)
    index = QueryIndex(World())
    index.add("wide", query)
    assert list(index.matching(pod(app="n3", namespace="n9"))) == ["wide"]
    assert list(index.matching(pod(app="other", namespace="n9"))) == []


def test_a_long_list_of_hosts_is_not_searched_for_each_host(calls):
    seen = calls(Requirement, "accepts")
    attempt = attempt_for(pod(required_nodes=(where(HOST, "In", *NAMES[1:]),)), map(node, NAMES))
    assert (attempt.feasible().tolist(), seen) == (list(range(1, 200)), [])


def test_matching_stops_when_no_node_is_left(calls):
    nodes = attempt_for(pod(), [node("a")]).subject.ledger.nodes
    seen = calls(Domains, "meeting")
    assert not nodes.matching(selector_of(dict.fromkeys(NAMES, "x"))).any()
    assert len(seen) == 1


def test_new_tolerations_do_not_go_through_every_taint(calls):
    tainted = [node(name, taints=(Taint("own", "NoSchedule", name),)) for name in NAMES]
    nodes = attempt_for(pod(), tainted).subject.ledger.nodes
    compared, fetched = calls(Toleration, "tolerates"), calls(Taint, "__hash__")
    spec = pod(tolerations=(Toleration("own", "", "n7"), Toleration("own", "NoExecute"))).spec
    assert admitted(spec, nodes).nonzero()[0].tolist() == [7]
    assert compared == fetched == []


def test_resources_that_no_node_offers_get_no_column():
    odd = {f"example.com/{name}": 1 for name in NAMES}
    stack = Stack(node("a"), pod(extra=odd), pod("old", "a", extra=odd)).run()
    assert stack.order == []
    assert set(stack.assigner.ledger.occupancy.usage.requested) <= {"pods", "cpu", "memory"}


def test_a_resource_that_is_offered_later_is_counted_from_then_on():
    gpu = {"example.com/gpu": 1}
    stack = Stack(node("a"), node("b"), pod("x", "a", extra=gpu), pod("y", "b", extra=gpu)).run()
    stack.put(node("a", extra=gpu))
    stack.run().delete(stack.pod("y"))
    stack.put(pod(extra=gpu))
    assert stack.run().order == []


PORT = {"ports": (HostPort(80),)}
APART = {"affinity": (away_from("web"),)}
EBS = (Attachable("ebs", "one"),)
OBSTACLES = {
    "host port": (PORT, PORT),
    "disk": ({"disks": (Disk("d"),)},) * 2,
    "own anti-affinity": (APART, {"app": "web"}),
    "the peer's anti-affinity": ({"app": "web"}, APART),
    "behind spread and a volume": (
        {**APART, "spread": (spread(ZONE, "db"),), "inline_attachables": EBS},
        {"app": "web"},
    ),
}


def search_among(own, peer, priority_of_peer, *more):
    facts = [node(name, f"zone-{number % 3}") for number, name in enumerate(NAMES[:12])]
    for number, name in enumerate(NAMES[:12]):
        facts += [pod(f"peer-{name}", name, priority=priority_of_peer(number), **peer), pod(name, name)]
    attempt = attempt_for(pod(priority=5, **own), [*facts, *more])
    return attempt, VictimSearch(attempt, attempt.feasibility.diagnose()[1])


@cases(("own", "peer"), OBSTACLES)
def test_an_obstacle_that_is_no_victim_rules_nodes_out_at_once(own, peer, calls):
    attempt, search = search_among(own, peer, lambda _: 5)
    moved = calls(type(attempt.subject.ledger.occupancy), "remove")
    assert (search.best(), moved) == (None, [])
    one_by_one = type(search.failures)()
    assert not any(choose_victims(attempt, slot, Counter(), one_by_one) for slot in range(12))
    assert vars(search.failures) == vars(one_by_one)


@cases(("own", "peer"), OBSTACLES)
def test_an_obstacle_that_can_be_evicted_is(own, peer):
    _, search = search_among(own, peer, lambda number: 4 if number == 7 else 5)
    assert [victim.name for victim in search.best().victims] == ["peer-n7"]


def test_a_shared_volume_that_leaves_with_a_victim_gives_the_reason():
    sharer = pod("sharer", "n0", inline_attachables=EBS)
    own = {**APART, "inline_attachables": EBS}
    _, search = search_among(own, {"app": "web"}, lambda _: 5, sharer, CsiNode("n0", {"ebs": 0}))
    assert search.best() is None
    assert search.failures.reasons == {
        "node(s) exceed max volume count": 1,
        "node(s) didn't match pod anti-affinity rules": 11,
    }
