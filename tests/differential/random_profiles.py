"""A random KubeSchedulerConfiguration, with a profile for each kind of setting."""

from tests.differential.dice import FPGA, GPU, HUGE_PAGES
from tests.differential.random_pods import PREFERRED, REQUIRED, node_term, preferred_nodes, spread_constraints

RESOURCES = ("cpu", "memory", "ephemeral-storage", GPU, HUGE_PAGES)
SCORES = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
)
OPTIONAL = (
    "NodeUnschedulable",
    "NodePorts",
    "NodeVolumeLimits",
    "VolumeRestrictions",
    "VolumeZone",
    "DefaultPreemption",
    *SCORES,
)


def _profile(name, plugins=(), **arguments):
    configured = [{"name": plugin, "args": args} for plugin, args in arguments.items()]
    return {"schedulerName": name, "plugins": dict(plugins), "pluginConfig": configured}


def _named(names):
    return [{"name": name} for name in names]


def random_profiles(dice, nodes):
    def resources(least, heaviest):
        names = dice.sample(RESOURCES, dice.randint(least, len(RESOURCES)))
        return [{"name": name, "weight": dice.randint(1, heaviest)} for name in names]

    def strategy(kind, **more):
        return {"scoringStrategy": {"type": kind, "resources": resources(1, 9), **more}}

    def weights():
        return [{"name": name, "weight": dice.randint(1, 20)} for name in dice.some(SCORES, 4)]

    utilizations = sorted(dice.some(range(101), 4))
    shape = [{"utilization": percent, "score": dice.randint(0, 10)} for percent in utilizations]
    ignored = dice.sometimes(0.5, ignoredResources=[GPU], ignoredResourceGroups=[FPGA.partition("/")[0]])
    added = {
        REQUIRED: {"nodeSelectorTerms": [node_term(dice, nodes) for _ in range(3)]},
        PREFERRED: preferred_nodes(dice, nodes),
    }
    without_binding = [
        "VolumeBinding",
        *dice.pick([], ["VolumeRestrictions"], ["VolumeRestrictions", "VolumeZone"]),
    ]
    return [
        _profile("default-scheduler"),
        _profile(
            "packing",
            NodeResourcesFit=strategy("MostAllocated") | ignored,
            NodeResourcesBalancedAllocation={"resources": resources(3, 1)},
        ),
        _profile(
            "shaped",
            NodeResourcesFit=strategy("RequestedToCapacityRatio", requestedToCapacityRatio={"shape": shape}),
            PodTopologySpread={"defaultingType": "List", "defaultConstraints": spread_constraints(dice)},
        ),
        _profile(
            "weighted",
            {"multiPoint": {"enabled": weights()}, "score": {"enabled": weights()}},
            NodeResourcesFit=strategy("LeastAllocated"),
            NodeResourcesBalancedAllocation={"resources": resources(1, 1)},
            NodeAffinity={"addedAffinity": added},
            InterPodAffinity={
                "hardPodAffinityWeight": dice.pick(0, 7, 100),
                "ignorePreferredTermsOfExistingPods": dice.chance(0.5),
            },
        ),
        _profile(
            "sparse",
            {
                "multiPoint": {"disabled": _named(dice.some(OPTIONAL, 4))},
                "score": {"disabled": _named(dice.some(SCORES))},
            },
        ),
        _profile("no-binding", {"multiPoint": {"disabled": _named(without_binding)}}),
    ]
