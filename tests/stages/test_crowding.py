"""Pods that are stuck, unfit or huge must not hold up the rest."""

from berth.events import Epoch, Topic
from berth.facts.pods import AffinityTerm, PodQuery
from berth.facts.selectors import Requirement
from berth.log.interface import MAX_RECORD_BYTES
from berth_queue_sorter import stragglers, window
from tests.rules.builders import DYNAMIC, HOST, claim, node, pod, replicas
from tests.stages.harness import Stack


class Refusing(Stack):
    """Every write about a pod named `stuck…` is refused, as by a webhook."""

    def _is_current(self, reference):
        return "/stuck" not in reference.key and super()._is_current(reference)


def test_a_pod_whose_status_refuses_writes_delays_a_new_epoch_by_two_minutes_at_most():
    stack = Refusing(node("n"), pod("stuck", cpu=9000)).run()
    stack.watcher.begin(Epoch("second", "cluster", stack.now))
    stack.put(node("n"), stack.pod("stuck"), pod("ordinary"))
    stack.watcher.vouch(10**9)
    assert stack.run(110, tick=5).bound == {}
    assert stack.run(20, tick=1).bound == {"ordinary": "n"}


def test_a_window_full_of_binds_that_never_land_opens_again(monkeypatch):
    monkeypatch.setattr(window, "_SIZE", 128)
    stack = Refusing(node("n", pods=129), *replicas("stuck", 128)).run()
    stack.put(*replicas("ordinary", 2))
    assert stack.run(5).bound == {}
    # The stuck pods keep their room.
    assert stack.run(65, tick=1).bound == {"ordinary-0": "n"}


def test_only_so_many_pods_wait_on_a_provisioner_and_plain_pods_pass_them(monkeypatch):
    monkeypatch.setattr(stragglers, "_MAX_WEIGHT_FOR_CLAIMS", 4)
    stack = Stack(node("n"), DYNAMIC)
    for name in ("a", "b", "c"):
        stack.put(claim(name, "dynamic"), pod(name, claims=(name,)))
        stack.run()
    stack.put(pod("plain"))
    assert (stack.run(5).bound, sorted(stack.assigner.ledger.holds)) == ({"plain": "n"}, ["shop/a", "shop/b"])
    stack.delete(stack.pod("a"))
    assert sorted(stack.run(3).assigner.ledger.holds) == ["shop/b", "shop/c"]


def test_a_pod_is_retried_within_a_second_behind_thousands_that_never_fit():
    stack = Stack(
        node("n"), pod("blocker", on="n", cpu=4000), *[pod(f"big-{n}", cpu=1 + n) for n in range(2500)]
    )
    stack.run(1).put(pod("urgent", cpu=4000, priority=1000, may_preempt=False))
    stack.run(0.5).delete(stack.pod("blocker"))
    assert stack.run(0.75).bound == {"urgent": "n"}


def test_rejections_that_would_overflow_a_record_are_spread_over_several():
    values = tuple(f"{number:060}" for number in range(560))
    term = AffinityTerm(HOST, PodQuery((Requirement("app", "In", values),), ("shop",)))
    stack = Stack(node("n"), DYNAMIC)
    for number in range(256):
        stack.put(claim(f"c{number}", "dynamic"), pod(f"p{number}", claims=(f"c{number}",), affinity=(term,)))
    stack.run(2)
    assert all(pending.waiting for pending in stack.pods.values())
    assert max(len(record.model_dump_json()) for record in stack.log[Topic.DECISIONS]) < MAX_RECORD_BYTES / 4


def test_a_nominee_displaced_by_a_more_urgent_pod_preempts_elsewhere():
    lows = pod("low-n", on="n", cpu=4000, priority=-2), pod("low-m", on="m", cpu=4000, priority=-1)
    stack = Stack(node("n"), node("m"), *lows, pod("mid", cpu=4000, priority=5)).run()
    assert stack.pod("mid").nominated == "n"
    stack.put(pod("high", cpu=4000, priority=10))
    stack.run(2)
    assert (stack.pod("high").nominated, stack.pod("mid").nominated) == ("n", "m")
