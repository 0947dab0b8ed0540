"""Pods whose room is held while their claims get volumes."""

from dataclasses import replace

from berth.config.model import Profile
from berth_queue_sorter import window
from berth_replica_assigner.stage import ReplicaAssigner
from tests.rules.builders import DYNAMIC, LOCAL, cases, claim, node, pod, replicas, volume
from tests.stages.harness import Stack


def users(count, storage_class):
    names = [f"db-{number}" for number in range(count)]
    return [fact for name in names for fact in (claim(name, storage_class), pod(name, claims=(name,)))]


def volumes_chosen(stack):
    return [choice.volume for placement in stack.decided("placements") for choice in placement.volumes]


def provisioning(**options):
    return Stack(node("n"), DYNAMIC, *users(1, "dynamic"), **options).run()


def test_two_pods_never_get_the_same_volume():
    stack = Stack(node("n"), LOCAL, volume("x"), volume("y"), *users(3, "local"), binding=False).run()
    stack.assigner = stack.started(ReplicaAssigner())
    stack.run(2).carry_out()
    stack.run(2)
    assert volumes_chosen(stack) == ["x", "y"]
    assert "available persistent volumes" in stack.pod("db-2").waiting.message


def test_a_volume_chosen_for_a_pod_that_goes_is_offered_again():
    stack = Stack(node("n"), LOCAL, volume(), *users(2, "local"), binding=False).run()
    stack.delete(stack.pod("db-0"))
    assert (stack.run().order, volumes_chosen(stack)) == (["db-0", "db-1"], ["pv", "pv"])


def test_pods_that_share_a_claim_follow_it_to_one_node():
    stack = Stack(
        node("a"), node("b"), DYNAMIC, claim(storage_class="dynamic"), *replicas("db", 2, claims=("data",))
    ).run()
    chosen = stack.objects["claims"]["shop/data"].selected_node
    stack.bind_claim("data", volume(on=chosen))
    assert stack.run().bound == {"db-0": chosen, "db-1": chosen}


def test_a_slow_provisioner_holds_up_only_its_own_pods(monkeypatch):
    monkeypatch.setattr(window, "_SIZE", 128)
    stack = Stack(node("n", pods=200), DYNAMIC, *users(130, "dynamic")).run()
    stack.put(pod("plain"))
    assert stack.settle().bound == {"plain": "n"}
    stack.bind_claim("db-7", volume(on="n"))
    assert stack.run(0.5).bound == {"plain": "n", "db-7": "n"}


@cases(
    ("fault", "message"),
    {
        "the provisioner gives up": (
            lambda stack: stack.put(claim("db-0", "dynamic")),
            "provisioning failed",
        ),
        "the claim goes": (lambda stack: stack.delete(claim("db-0")), "claim shop/db-0 is gone"),
        "the node goes": (lambda stack: stack.delete(node("n")), "node n is gone"),
        "the volume is out of reach": (
            lambda stack: stack.bind_claim("db-0", volume(on="far")),
            "cannot reach",
        ),
        "it takes too long": (lambda stack: stack.run(30, tick=5), "timed out"),
    },
)
def test_failed_provisioning_is_withdrawn(fault, message):
    stack = provisioning(profile=Profile(volume_timeout_seconds=20))
    fault(stack)
    [withdrawal] = stack.run().decided("withdrawals")
    assert message in withdrawal.message
    assert stack.bound == {}


def test_after_failed_provisioning_the_pod_is_placed_afresh():
    stack = provisioning()
    stack.put(replace(node("n"), cordoned=True), node("other"), claim("db-0", "dynamic"))
    assert stack.run(3).objects["claims"]["shop/db-0"].selected_node == "other"
    stack.bind_claim("db-0", volume(on="other"))
    assert stack.run().bound == {"db-0": "other"}
