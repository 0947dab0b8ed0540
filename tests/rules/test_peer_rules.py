"""The rules about other pods: topology spread and pod affinity."""

from berth.facts.cluster import Namespace, Owner, Service
from berth.facts.pods import SpreadConstraint
from berth.facts.selectors import selector_of
from tests.rules.asking import refusals, scores
from tests.rules.builders import HOST, ZONE, away_from, cases, near, node, of_app, pod, spread, where

NODES = [node("a", "east"), node("b", "east"), node("c", "west")]
WEB = pod("web", "a", app="web")
SKEWED = "node(s) didn't match pod topology spread constraints"
IN_EAST = where(ZONE, "In", "east").labels


def web(*constraints, **rest):
    return pod(app="web", spread=constraints, **rest)


@cases(
    ("candidate", "others", "refused"),
    {
        "the fuller zone is refused": (web(spread(ZONE)), [WEB], "ab"),
        "or the fuller host": (web(spread(HOST)), [WEB], "a"),
        "a wider skew allows it": (web(spread(ZONE, max_skew=2)), [WEB], ""),
        "a pod outside its own selector adds nothing": (pod(spread=(spread(ZONE),)), [WEB], ""),
        "other namespaces do not count": (web(spread(ZONE), namespace="jobs"), [WEB], ""),
        "an empty selector counts nothing": (web(SpreadConstraint(ZONE, 1, True, ())), [WEB], ""),
        "label keys tell revisions apart": (
            web(spread(ZONE, match_label_keys=("rev",)), labels={"rev": "2"}),
            [WEB],
            "",
        ),
        "too few domains make the minimum zero": (
            web(spread(ZONE, min_domains=3)),
            [WEB, pod("w", "c", app="web")],
            "abc",
        ),
        "zones the pod cannot use do not count": (web(spread(ZONE), node_selector=IN_EAST), [WEB], ""),
        "unless the policy says so": (
            web(spread(ZONE, honors_affinity=False), node_selector=IN_EAST),
            [WEB],
            "ab",
        ),
    },
)
def test_hard_spread(candidate, others, refused):
    assert (
        "".join(name for name, why in refusals(candidate, NODES + others).items() if why == SKEWED) == refused
    )


def test_hard_spread_needs_the_label():
    assert refusals(web(spread(ZONE)), [*NODES, node("bare")]) == {
        "bare": f"{SKEWED} (missing required label)"
    }


@cases(
    ("candidate", "more", "expected"),
    {
        "the emptier zone wins": (web(spread(ZONE, hard=False)), [], [0, 0, 100]),
        "a node without the label scores nothing": (
            web(spread(ZONE, hard=False)),
            [node("bare")],
            [0, 0, 100, 0],
        ),
        "a lone pod is not spread": (web(), [], None),
        "a Service brings the defaults": (web(), [Service("shop/web", of_app("web"))], [66, 88, 100]),
        "so does an owner": (
            web(owner="ReplicaSet/shop/w"),
            [Owner("ReplicaSet/shop/w", of_app("web"))],
            [66, 88, 100],
        ),
        "a Service elsewhere does not": (web(), [Service("jobs/web", of_app("web"))], None),
    },
)
def test_soft_spread(candidate, more, expected):
    assert scores("PodTopologySpread", candidate, [*NODES, WEB, *more]) == expected


UNMET = "node(s) didn't match pod affinity rules"
SHUNS = "node(s) didn't match pod anti-affinity rules"
SHUNNED = "node(s) didn't satisfy existing pods anti-affinity rules"
REPELLING_NOMINEE = pod("db", nominated="c", affinity=(away_from("web"),))
TEAM = {"team": "blue"}


@cases(
    ("candidate", "others", "refused", "reason"),
    {
        "affinity by zone": (pod(affinity=(near("web", ZONE),)), [WEB], "c", UNMET),
        "no companion anywhere": (pod(affinity=(near("web"),)), [], "abc", UNMET),
        "the first of its kind may go anywhere": (pod(app="web", affinity=(near("web"),)), [], "", UNMET),
        "the second may not": (pod(app="web", affinity=(near("web"),)), [WEB], "bc", UNMET),
        "one companion must match every term": (
            pod(affinity=(near("web"), near("db"))),
            [WEB, pod("db", "a", app="db")],
            "abc",
            UNMET,
        ),
        "a nominee is no companion": (
            pod(affinity=(near("web"),)),
            [pod("w", app="web", nominated="a")],
            "abc",
            UNMET,
        ),
        "anti-affinity by zone": (pod(affinity=(away_from("web", ZONE),)), [WEB], "ab", SHUNS),
        "a key that nodes lack repels nothing": (pod(affinity=(away_from("web", "rack"),)), [WEB], "", SHUNS),
        "nor does another namespace": (
            pod(affinity=(away_from("web", namespaces=("jobs",)),)),
            [WEB],
            "",
            SHUNS,
        ),
        "namespaces by label": (
            pod(affinity=(away_from("web", namespaces=(), namespace_selector=selector_of(TEAM)),)),
            [WEB, Namespace("shop", TEAM)],
            "a",
            SHUNS,
        ),
        "another pod's anti-affinity": (
            pod(app="web"),
            [pod("db", "c", affinity=(away_from("web"),))],
            "c",
            SHUNNED,
        ),
        "a nominee's anti-affinity alone is overlooked, as upstream": (
            pod(app="web"),
            [REPELLING_NOMINEE],
            "",
            SHUNNED,
        ),
        "but not beside another pod's": (
            pod(app="web"),
            [REPELLING_NOMINEE, pod("old", "a", affinity=(away_from("web"),))],
            "ac",
            SHUNNED,
        ),
    },
)
def test_required_pod_affinity(candidate, others, refused, reason):
    assert refusals(candidate, NODES + others) == dict.fromkeys(refused, reason)


FOLLOWER = pod("db", "c", affinity=(near("web"),))


@cases(
    ("candidate", "others", "options", "expected"),
    {
        "a preference attracts": (pod(affinity=(near("web", ZONE, 5),)), [WEB], {}, [100, 100, 0]),
        "or repels": (pod(affinity=(away_from("web", HOST, 5),)), [WEB], {}, [0, 100, 100]),
        "the division is in floats": (
            pod(affinity=(near("web", ZONE, 29), near("web", HOST, 71))),
            [WEB],
            {},
            [100, 28, 0],
        ),
        "another pod's requirement attracts": (pod(app="web"), [FOLLOWER], {}, [0, 0, 100]),
        "unless it weighs nothing": (pod(app="web"), [FOLLOWER], {"hard_pod_affinity_weight": 0}, [0, 0, 0]),
        "or is ignored": (
            pod(app="web"),
            [FOLLOWER],
            {"ignore_preferred_terms_of_existing_pods": True},
            None,
        ),
    },
)
def test_preferred_pod_affinity(candidate, others, options, expected):
    assert scores("InterPodAffinity", candidate, NODES + others, **options) == expected
