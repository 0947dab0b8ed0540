"""Configurations and what should come of them, checked against both Berth and kube-scheduler."""

from berth.config.model import DEFAULT_FILTERS, DEFAULT_WEIGHTS, FitArgs, Profile
from berth.facts.pods import SpreadConstraint
from berth.facts.selectors import NodePreference, NodeTerm, Requirement

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def choose(on=(), off=()):
    """A plugin set. An entry of `on` is a name, or a name and a weight."""
    enabled = [
        {"name": each} if isinstance(each, str) else {"name": each[0], "weight": each[1]} for each in on
    ]
    return {"enabled": enabled, "disabled": [{"name": name} for name in off]}


def plugins(**points):
    return {"profiles": [{"plugins": points}]}


def args(plugin, **fields):
    return {"profiles": [{"pluginConfig": [{"name": plugin, "args": fields}]}]}


def strategy(kind, **fields):
    return args("NodeResourcesFit", scoringStrategy={"type": kind, **fields})


def ratio(*points):
    shape = [{"utilization": utilization, "score": score} for utilization, score in points]
    return strategy("RequestedToCapacityRatio", requestedToCapacityRatio={"shape": shape})


def spread(*constraints):
    return args("PodTopologySpread", defaultingType="List", defaultConstraints=list(constraints))


def filters_but(name):
    return tuple(each for each in DEFAULT_FILTERS if each != name)


def weights_but(name):
    return {each: weight for each, weight in DEFAULT_WEIGHTS.items() if each != name}


ZONE = {"topologyKey": "zone", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
HAS_GPU = {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}
GPU_TERM = NodeTerm((Requirement("gpu", "Exists"),))

PROFILES = {
    "defaults": ({}, Profile()),
    "nulls": ({"profiles": [{"plugins": {"score": None}, "pluginConfig": None}]}, Profile()),
    "off everywhere": (
        plugins(multiPoint=choose(off=["TaintToleration"])),
        Profile(filters_but("TaintToleration"), weights_but("TaintToleration")),
    ),
    "off at one point": (
        plugins(score=choose(off=["NodeAffinity"])),
        Profile(weights=weights_but("NodeAffinity")),
    ),
    "off everywhere but one point, where it runs last": (
        plugins(
            multiPoint=choose(off=["NodePorts"]),
            preFilter=choose(["NodePorts"]),
            filter=choose(["NodePorts"]),
        ),
        Profile((*filters_but("NodePorts"), "NodePorts")),
    ),
    "enabling a default filter moves it first": (
        plugins(filter=choose(["NodePorts"])),
        Profile(("NodePorts", *filters_but("NodePorts"))),
    ),
    "disabling and enabling moves it last": (
        plugins(multiPoint=choose(["NodePorts"], off=["NodePorts"])),
        Profile((*filters_but("NodePorts"), "NodePorts")),
    ),
    "one score only": (
        plugins(score=choose([("ImageLocality", 5)], off=["*"])),
        Profile(weights={"ImageLocality": 5}),
    ),
    "a point's weight beats multiPoint's": (
        plugins(
            multiPoint=choose([("ImageLocality", 4), ("NodeAffinity", 6)]),
            score=choose([("ImageLocality", 9)]),
        ),
        Profile(weights=DEFAULT_WEIGHTS | {"ImageLocality": 9, "NodeAffinity": 6}),
    ),
    "enabling without a weight resets it to 1": (
        plugins(multiPoint=choose(["TaintToleration"]), score=choose([("NodeAffinity", 0)])),
        Profile(weights=DEFAULT_WEIGHTS | {"TaintToleration": 1, "NodeAffinity": 1}),
    ),
    "from nothing": (
        plugins(multiPoint=choose(["PrioritySort", "DefaultBinder", "NodeResourcesFit"], off=["*"])),
        Profile(("NodeResourcesFit",), {"NodeResourcesFit": 1}, preemption=False),
    ),
    "no preemption": (plugins(postFilter=choose(off=["*"])), Profile(preemption=False)),
    "bin packing": (
        strategy("MostAllocated", resources=[{"name": "cpu"}, {"name": "example.com/gpu", "weight": 5}]),
        Profile(fit=FitArgs("MostAllocated", {"cpu": 1, "example.com/gpu": 5})),
    ),
    "capacity ratio": (
        ratio((0, 0), (100, 10)),
        Profile(fit=FitArgs("RequestedToCapacityRatio", shape=((0, 0), (100, 10)))),
    ),
    "ignored resources": (
        args("NodeResourcesFit", ignoredResources=["a.io/b"], ignoredResourceGroups=["c.io"]),
        Profile(fit=FitArgs(ignored_resources=("a.io/b",), ignored_resource_groups=("c.io",))),
    ),
    "balanced resources": (
        args("NodeResourcesBalancedAllocation", resources=[{"name": "cpu"}, {"name": "a.io/b", "weight": 1}]),
        Profile(balanced_resources=("cpu", "a.io/b")),
    ),
    "added affinity": (
        args(
            "NodeAffinity",
            addedAffinity={
                REQUIRED: {"nodeSelectorTerms": [HAS_GPU]},
                PREFERRED: [{"weight": 3, "preference": HAS_GPU}],
            },
        ),
        Profile(added_required_nodes=(GPU_TERM,), added_preferred_nodes=(NodePreference(3, GPU_TERM),)),
    ),
    "default spread": (spread(ZONE), Profile(default_spread=(SpreadConstraint("zone", 2, True),))),
    "no default spread": (spread(), Profile(default_spread=())),
    "pod affinity": (
        args("InterPodAffinity", hardPodAffinityWeight=0, ignorePreferredTermsOfExistingPods=True),
        Profile(hard_pod_affinity_weight=0, ignore_preferred_terms_of_existing_pods=True),
    ),
    "preemption candidates": (
        args("DefaultPreemption", minCandidateNodesPercentage=0, minCandidateNodesAbsolute=7),
        Profile(min_candidate_nodes_percentage=0, min_candidate_nodes_absolute=7),
    ),
    "volume timeout, with a kind": (
        args(
            "VolumeBinding", bindTimeoutSeconds=30, kind="VolumeBindingArgs", apiVersion=HEADER["apiVersion"]
        ),
        Profile(volume_timeout_seconds=30),
    ),
}

ARGS = "profiles[0].pluginConfig[0].args"
# What kube-scheduler refuses too, with the start of Berth's message.
INVALID = {
    "old version": (
        {"apiVersion": "kubescheduler.config.k8s.io/v1beta3"},
        "apiVersion: should be 'kubescheduler",
    ),
    "unknown field": ({"profile": []}, "profile: is not a known field"),
    "unknown point": (plugins(scores=choose()), "profiles[0].plugins.scores: should be 'multiPoint'"),
    "unknown argument": (args("NodeResourcesFit", strategy="x"), f"{ARGS}.strategy: is not a known field"),
    "unknown field in a term": (
        args("NodeAffinity", addedAffinity={REQUIRED: {"terms": []}}),
        f"{ARGS}.addedAffinity.{REQUIRED}.terms: is not a known field",
    ),
    "wrong type": ({"parallelism": "16"}, "parallelism: should be a whole number"),
    "percentage": ({"percentageOfNodesToScore": 101}, "percentageOfNodesToScore: should be less"),
    "duration": (
        {"leaderElection": {"leaseDuration": "15"}},
        "leaderElection.leaseDuration: should be a duration",
    ),
    "no backoff": ({"podInitialBackoffSeconds": 0}, "podInitialBackoffSeconds: should be greater"),
    "backoff order": ({"podInitialBackoffSeconds": 11}, "podMaxBackoffSeconds: should not be less"),
    "nameless profile": (
        {"profiles": [{"schedulerName": "a"}, {}]},
        "profiles[1].schedulerName: is required",
    ),
    "repeated profile": ({"profiles": [{"schedulerName": "a"}] * 2}, "profiles[1].schedulerName: a already"),
    "unknown plugin": (
        plugins(multiPoint=choose(["Coscheduling"])),
        "profiles[0].plugins.multiPoint.enabled[0].name: Berth has no plugin Coscheduling",
    ),
    "wrong point": (
        plugins(score=choose(["NodePorts"])),
        "profiles[0].plugins.score.enabled[0].name: NodePorts does not extend score",
    ),
    "enabled twice": (
        plugins(filter=choose(["NodePorts"] * 2)),
        "profiles[0].plugins.filter.enabled[1].name: NodePorts is enabled twice",
    ),
    "no queue": (
        plugins(queueSort=choose(off=["*"])),
        "profiles[0].plugins: PrioritySort cannot be turned off",
    ),
    "no binder": (
        plugins(multiPoint=choose(off=["DefaultBinder"])),
        "profiles[0].plugins: DefaultBinder cannot be turned off",
    ),
    "configured twice": (
        {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": {}}] * 2}]},
        "profiles[0].pluginConfig[1].name: NodeAffinity is configured twice",
    ),
    "another plugin's kind": (
        args("NodeAffinity", kind="VolumeBindingArgs"),
        f"{ARGS}.kind: should be NodeAffinityArgs",
    ),
    "unknown strategy": (strategy("Tightest"), f"{ARGS}.scoringStrategy.type: should be 'LeastAllocated'"),
    "no strategy": (
        args("NodeResourcesFit", scoringStrategy={}),
        f"{ARGS}.scoringStrategy.type: is required",
    ),
    "heavy resource": (
        strategy("MostAllocated", resources=[{"name": "cpu", "weight": 101}]),
        f"{ARGS}.scoringStrategy.resources[0].weight: should be less",
    ),
    "no shape": (strategy("RequestedToCapacityRatio"), f"{ARGS}.scoringStrategy: the type"),
    "empty shape": (ratio(), f"{ARGS}.scoringStrategy.requestedToCapacityRatio.shape: needs at least one"),
    "falling shape": (
        ratio((9, 0), (9, 1)),
        f"{ARGS}.scoringStrategy.requestedToCapacityRatio.shape: should be in",
    ),
    "tall shape": (
        ratio((0, 11)),
        f"{ARGS}.scoringStrategy.requestedToCapacityRatio.shape[0].score: should be less",
    ),
    "group with a slash": (
        args("NodeResourcesFit", ignoredResourceGroups=["a.io/b"]),
        f"{ARGS}.ignoredResourceGroups[0]: should be the part",
    ),
    "weighted balance": (
        args("NodeResourcesBalancedAllocation", resources=[{"name": "cpu", "weight": 2}]),
        f"{ARGS}.resources[0].weight: should be less",
    ),
    "repeated balance": (
        args("NodeResourcesBalancedAllocation", resources=[{"name": "cpu"}] * 2),
        f"{ARGS}: resources lists a name twice",
    ),
    "unparsable affinity": (
        args(
            "NodeAffinity",
            addedAffinity={
                REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "In"}]}]}
            },
        ),
        f"{ARGS}.addedAffinity: {REQUIRED}.nodeSelectorTerms[0] has",
    ),
    "constraints without List": (
        args("PodTopologySpread", defaultConstraints=[ZONE]),
        f"{ARGS}: defaultConstraints needs",
    ),
    "constraint with a selector": (
        spread(ZONE | {"labelSelector": {}}),
        f"{ARGS}.defaultConstraints[0]: takes no",
    ),
    "repeated constraint": (spread(ZONE, ZONE), f"{ARGS}: two defaultConstraints"),
    "no candidates": (
        args("DefaultPreemption", minCandidateNodesPercentage=0, minCandidateNodesAbsolute=0),
        f"{ARGS}: minCandidateNodesPercentage and",
    ),
}
