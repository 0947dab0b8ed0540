"""Pods that do not fit cost nothing, until something changes that could help them."""

from dataclasses import replace

from berth.config.model import Config, Profile
from berth.facts.cluster import Namespace, Service
from berth.facts.pods import Attachable, SpreadConstraint
from berth.facts.selectors import Taint, Toleration
from berth.facts.storage import CsiNode
from berth_queue_sorter.stage import QueueSorter
from tests.rules.builders import (
    HOST,
    LOCAL,
    ZONE,
    away_from,
    cases,
    claim,
    near,
    node,
    of_app,
    pod,
    replicas,
    spread,
    volume,
    where,
)
from tests.stages.harness import Stack

TAINTED = node("n", taints=(Taint("gpu", "NoSchedule"),))
BIG = pod("old", "n", cpu=4000)
NOMINEE = pod("old", nominated="n", scheduler="other", app="web", cpu=4000)
SHY = pod(affinity=(away_from("web"),))
USER = pod(claims=("data",))
SKEWING = [node("n"), node("shut", cordoned=True), pod("old", "n", app="web")]
SPREAD = pod(app="web", spread=(spread(HOST),))


@cases(
    ("facts", "added", "removed"),
    {
        "the first node": ([pod()], [node("n")], []),
        "a taint goes": ([TAINTED, pod()], [node("n")], []),
        "a cordon goes": ([node("n", cordoned=True), pod()], [node("n")], []),
        "a node is relabelled": (
            [node("n"), pod(required_nodes=(where(ZONE, "Exists"),))],
            [node("n", "east")],
            [],
        ),
        "a node grows": ([node("n"), pod(cpu=5000)], [node("n", cpu=5000)], []),
        "a pod goes": ([node("n"), BIG, pod(cpu=1)], [], [BIG]),
        "a pod shrinks": ([node("n"), BIG, pod(cpu=1)], [pod("old", "n", cpu=1)], []),
        "a companion comes": ([node("n"), pod(affinity=(near("web"),))], [pod("old", "n", app="web")], []),
        "a rival is relabelled": ([node("n"), pod("old", "n", app="web"), SHY], [pod("old", "n")], []),
        "a namespace is relabelled": (
            [
                node("n"),
                pod("old", "n", app="web"),
                pod(affinity=(near("web", namespaces=(), namespace_selector=of_app("x")),)),
            ],
            [Namespace("shop", {"app": "x"})],
            [],
        ),
        "a sibling begins to terminate": (
            [*SKEWING, SPREAD],
            [pod("old", "n", app="web", terminating=True)],
            [],
        ),
        "an empty domain goes": ([*SKEWING, SPREAD], [], [node("shut")]),
        "a nominee goes": ([node("n"), NOMINEE, pod(cpu=1)], [], [NOMINEE]),
        "a nominee is relabelled": ([node("n"), NOMINEE, SHY], [replace(NOMINEE, labels={})], []),
        "a nominee shrinks": (
            [node("n"), NOMINEE, pod(cpu=1)],
            [pod("old", nominated="n", scheduler="other")],
            [],
        ),
        "a nominee is bound smaller": ([node("n"), NOMINEE, pod(cpu=1)], [pod("old", "n")], []),
        "a repelling nominee is replaced by a pod that is not": (
            [
                node("n"),
                pod("old", nominated="n", scheduler="other", affinity=(away_from("web"),)),
                pod(app="web", affinity=(away_from("db"),)),
            ],
            [pod("old", "n", uid="another")],
            [],
        ),
        "a repelling pod is replaced by one that is not": (
            [node("n"), pod("old", "n", affinity=(away_from("web"),)), pod(app="web")],
            [pod("old", "n", uid="another")],
            [],
        ),
        "a claim comes": ([node("n"), volume(), USER], [claim(volume="pv")], []),
        "a volume comes": ([node("n"), LOCAL, claim(), USER], [volume()], []),
        "an attach limit rises": (
            [
                node("n"),
                CsiNode("n", {"csi": 0}),
                claim(volume="pv"),
                volume(attachable=Attachable("csi", "x")),
                USER,
            ],
            [CsiNode("n", {"csi": 1})],
            [],
        ),
    },
)
def test_a_helpful_change_is_acted_on_within_a_second(facts, added, removed):
    stack = Stack(*facts).run(2)
    assert stack.order == []
    stack.put(*added)
    stack.delete(*removed)
    assert stack.run(1).order == ["new"]


def test_a_pod_held_by_default_constraints_wakes_when_its_service_goes():
    service, profile = (
        Service("shop/web", of_app("web")),
        Profile(default_spread=(SpreadConstraint(HOST, 1, True),)),
    )
    stack = Stack(*SKEWING, service, pod(app="web"), profile=profile).run()
    assert stack.order == []
    stack.delete(service)
    assert stack.run().order == ["new"]


def test_a_new_configuration_wakes_every_pod():
    stack = Stack(TAINTED, pod()).run()
    stack.watcher.config = Config({"default-scheduler": Profile(filters=())})
    assert stack.run().bound == {"new": "n"}


def test_a_rejection_older_than_a_helpful_change_is_retried():
    stack = Stack(TAINTED, pod())
    stack.drain(stack.sorter)
    stack.drain(stack.scorer)
    [rejecting] = stack.withhold(stack.assigner)
    stack.put(node("n"))
    stack.drain(stack.watcher)
    stack.publish(stack.assigner, rejecting)
    assert rejecting.rejections
    assert stack.run().bound == {"new": "n"}


def test_a_pod_that_a_new_sorter_found_parked_still_wakes():
    stack = Stack(TAINTED, pod()).run()
    stack.sorter = stack.started(QueueSorter(), term=2)
    stack.run().put(node("n"))
    assert stack.run().bound == {"new": "n"}


def test_a_parked_pod_is_retried_after_five_minutes_but_not_announced_again():
    stack = Stack(TAINTED, pod()).run(295, tick=5)
    assert len(stack.batches) == 1
    stack.run(10)
    assert [len(rejection.announce) for rejection in stack.decided("rejections")] == [1, 0]


def test_ten_thousand_pods_that_cannot_fit_cost_nothing_while_nothing_relevant_changes():
    stack = Stack(node("n"), *replicas("huge", 10_000, cpu=9000)).run(2)
    batches = len(stack.batches)
    for number in range(20):
        stack.put(pod("passer", "n", uid=str(number), app="web"), Service("shop/web", of_app(str(number))))
        stack.put(node("n", labels={"beat": str(number)}), volume(), claim(), Namespace("shop"))
        stack.change(f"huge-{number}")
        stack.run(10, tick=2)
    assert len(stack.batches) == batches
    assert sum(len(rejection.announce) for rejection in stack.decided("rejections")) == 10_000


def test_a_pod_blocked_only_by_another_pods_anti_affinity_is_bound_within_a_second_of_that_pod_going():
    blocker = pod("blocker", "n", affinity=(away_from("web"),))
    stack = Stack(node("n"), blocker, pod(app="web")).run(30)
    assert "existing pods anti-affinity" in stack.pod("new").waiting.message
    stack.delete(blocker)
    assert stack.run(1).bound == {"new": "n"}


def test_a_pending_pod_that_gains_a_toleration_is_retried_at_once():
    stack = Stack(TAINTED, pod()).settle()
    assert "untolerated taint" in stack.pod("new").waiting.message
    stack.change("new", spec=pod(tolerations=(Toleration("gpu"),)).spec)
    assert stack.settle().bound == {"new": "n"}
