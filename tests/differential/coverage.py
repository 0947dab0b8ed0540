"""What a decision exercised, judged by upstream's verdict, so that agreeing about nothing cannot pass."""

from berth_replica_assigner.victims import budgets_of
from tests.differential.random_profiles import SCORES
from tests.differential.recording import key_of

COMMON_REASONS = (
    "were unschedulable",
    "untolerated taint(s)",
    "Pod's node affinity/selector",
    "scheduler-enforced node affinity",
    "satisfy plugin(s) [NodeAffinity]",
    "free ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient example.com/gpu",
    "Insufficient hugepages-2Mi",
    "max volume count",
    "PersistentVolume's node affinity",
    "available persistent volumes",
    "no available volume zone",
    "spread constraints (missing required label)",
    "spread constraints,",
    "pod affinity rules",
    "match pod anti-affinity rules",
    "existing pods anti-affinity rules",
    "unbound immediate",
    "Preemption is not helpful",
    "No preemption victims found",
    "preemptionPolicy=Never",
)
RARE_REASONS = (
    "ReadWriteOncePod",
    "no available disk",
    "enough free storage",
    "terms conflict",
    'available: persistentvolumeclaim "claim',
    "waiting for ephemeral volume controller",
    "bound to non-existent persistentvolume",
    "is being deleted",
    "pod is not owner",
    'persistentvolume "vanished" not found',
    "PersistentVolume had no name",
    "had no pv name and storageClass name",
    "storageclass.storage.k8s.io",
    "looking up PVC",
)
PROFILES = ("default-scheduler", "packing", "shaped", "weighted", "sparse", "no-binding")
SPEC_FIELDS = ("initContainers", "overhead", "resources", "topologySpreadConstraints")
COMMON = (
    *COMMON_REASONS,
    *(f"{plugin} tells nodes apart" for plugin in SCORES),
    *(f"scored by {profile}" for profile in PROFILES),
    *(f"scored with {field}" for field in SPEC_FIELDS),
    "scored with default spread",
    "scored as a further replica",
    "scored beside a terminating pod",
    "scored beside a nominee",
    "took its nominated node",
    "static volume",
    "provisioned volume",
    "preempted",
    "preempted with a choice of nodes",
    "preempted several",
    "preempted under a budget",
)
EVERYTHING = (*COMMON, *RARE_REASONS)


def covered_by(decision, ledger):
    verdict, spec, pods = decision.verdict, decision.pod["spec"], ledger.world.pods
    yield from (reason for reason in (*COMMON_REASONS, *RARE_REASONS) if reason in verdict.message)
    telling = [plugin for plugin, scores in verdict.scores.items() if len(set(scores.values())) > 1]
    yield from (f"{plugin} tells nodes apart" for plugin in telling)
    if verdict.totals:
        yield f"scored by {spec['schedulerName']}"
        yield from (f"scored with {field}" for field in SPEC_FIELDS if field in spec)
    victims = [pods[key] for keys in verdict.victims.values() for key in keys]
    situations = {
        "scored with default spread": "PodTopologySpread" in telling
        and "topologySpreadConstraints" not in spec,
        "scored as a further replica": verdict.totals and decision.follows,
        "scored beside a terminating pod": any(
            pod.terminating and pod.node in verdict.totals for pod in pods.values()
        ),
        "scored beside a nominee": any(ledger.nominees[node] for node in verdict.totals),
        "took its nominated node": verdict.node and verdict.node == pods[key_of(decision.pod)].nominated,
        "static volume": any(verdict.volumes.values()),
        "provisioned volume": not all(verdict.volumes.values()),
        "preempted": verdict.nominated,
        "preempted with a choice of nodes": len(verdict.victims) > 1,
        "preempted several": len(verdict.victims.get(verdict.nominated, ())) > 1,
        "preempted under a budget": any(budgets_of(victim, ledger) for victim in victims),
    }
    yield from (situation for situation, happened in situations.items() if happened)
