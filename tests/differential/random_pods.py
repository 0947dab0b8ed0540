"""Random pods that use every field placement reads, except volumes."""

from tests.differential.dice import (
    APPS,
    FPGA,
    GPU,
    HUGE_PAGES,
    NAMESPACES,
    NODE_LABELS,
    POD_LABELS,
    TOPOLOGY_KEYS,
    ZONE,
    ZONES,
    manifest,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
OWNERS = {"web": "ReplicaSet", "db": "StatefulSet", "cache": "ReplicationController", "batch": "Job"}
OWNER_VERSIONS = {"ReplicationController": "v1", "Job": "batch/v1"}
TAINT_KEYS = ("dedicated", "spot", "flaky")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
CPUS = ("0", "1m", "100m", "0.25", "333m", ".5", "7e-1", "1", "+1.5", "0.0001", "2000m", "1234567u", "3")
MEMORIES = (
    "0",
    "100m",
    "64Mi",
    "129e6",
    "0.5Gi",
    "500M",
    "1Gi",
    "1.5G",
    "1048576Ki",
    "2E9",
    "3333333k",
    "6Gi",
)
IMAGES = ("app", "app:latest", "app:2", "registry:5000/db", "big:1", "tiny:1", "absent:1")


def requests(dice):
    return dice.sometimes(0.75, cpu=dice.choice(CPUS), memory=dice.choice(MEMORIES))


def _resources(dice):
    asked, limits = requests(dice), {}
    if dice.wants("scratch space", 0.1):
        asked["ephemeral-storage"] = dice.pick("1Gi", "5G", "12Gi")
    if dice.wants("extended resources", 0.1):
        limits[dice.pick(GPU, GPU, FPGA)] = dice.pick("0", "1", "1", "2", "1000m")
    if asked.keys() & {"cpu", "memory"} and dice.wants("huge pages", 0.05):
        limits[HUGE_PAGES] = dice.pick("128Mi", "0.5Gi")
    # The API server copies limits into missing requests.
    return {"limits": asked | limits} if dice.chance(0.1) else {"requests": asked | limits, "limits": limits}


def _containers(dice):
    ports = dice.sample(range(8000, 8005), 5)

    def container(name):
        made = {"name": name, "image": dice.choice(IMAGES), "resources": _resources(dice)}
        if dice.wants("ports", 0.1):
            address = dice.sometimes(0.5, hostIP=dice.pick("0.0.0.0", "127.0.0.1", "127.0.0.2"))
            protocol = dice.pick("TCP", "TCP", "UDP")
            made["ports"] = [{"containerPort": 80, "hostPort": ports.pop(), "protocol": protocol, **address}]
        return made

    spec = {"containers": [container(f"c{index}") for index in range(dice.pick(1, 1, 1, 2))]}
    if dice.wants("init containers", 0.2):
        spec["initContainers"] = [
            container(f"i{index}") | dice.sometimes(0.5, restartPolicy="Always")
            for index in range(dice.randint(1, 3))
        ]
    if dice.wants("pod-level resources", 0.1):
        # The whole may not be less than the sum of its parts.
        for each in (*spec["containers"], *spec.get("initContainers", ())):
            each["resources"] = {"requests": dice.sometimes(0.3, cpu="50m", memory="16Mi")}
        whole = {"cpu": dice.pick("300m", "1", "2.5"), "memory": dice.pick("100Mi", "1G", "3Gi")}
        pages = {HUGE_PAGES: "256Mi"} if dice.chance(0.15) else {}
        spec["resources"] = {
            "requests": {name: whole[name] for name in dice.some(whole)} | pages,
            "limits": pages,
        }
    if dice.wants("overhead", 0.1):
        spec["overhead"] = dice.sometimes(0.7, cpu="0.11", memory="120Mi")
    return spec


def node_term(dice, nodes):
    def expression():
        if dice.chance(0.15):
            return {"key": "gen", "operator": dice.pick("Gt", "Lt"), "values": [dice.pick("2", "4")]}
        return dice.expression(NODE_LABELS | {ZONE: ZONES})

    if dice.chance(0.04):
        return {}
    named = {"matchFields": [_name_field(dice, nodes, dice.pick("In", "NotIn"))]} if dice.chance(0.15) else {}
    return {"matchExpressions": dice.several(expression), **named}


def _name_field(dice, nodes, operator):
    return {"key": "metadata.name", "operator": operator, "values": [dice.choice([*nodes, "no-such-node"])]}


def preferred_nodes(dice, nodes):
    return dice.several(lambda: {"weight": dice.randint(1, 100), "preference": node_term(dice, nodes)}, 3)


def _node_affinity(dice, nodes):
    def pinned():
        return {"matchFields": [_name_field(dice, nodes, "In") for _ in range(dice.pick(1, 1, 1, 2))]}

    affinity = {}
    if dice.wants("name pinning", 0.05):
        affinity[REQUIRED] = {"nodeSelectorTerms": dice.several(pinned, 3)}
    elif dice.wants("node affinity", 0.15):
        affinity[REQUIRED] = {"nodeSelectorTerms": dice.several(lambda: node_term(dice, nodes), 3)}
    if dice.wants("preferred nodes", 0.25):
        affinity[PREFERRED] = preferred_nodes(dice, nodes)
    return affinity


def pinned_nodes(spec):
    terms = spec["affinity"]["nodeAffinity"].get(REQUIRED, {}).get("nodeSelectorTerms", ())
    named = [
        {field["values"][0] for field in term.get("matchFields", ()) if field["operator"] == "In"}
        for term in terms
    ]
    return sorted(name for names in named if len(names) == 1 for name in names)


def _toleration(dice):
    if dice.chance(0.15):
        return {"operator": "Exists", **dice.sometimes(0.5, effect=dice.choice(EFFECTS))}
    key = dice.pick(*TAINT_KEYS, "node.kubernetes.io/unschedulable")
    value = dice.pick({"operator": "Exists"}, {"operator": "Equal", "value": "a"}, {"value": "b"}, {})
    return {"key": key, **value, **dice.sometimes(0.4, effect=dice.choice(EFFECTS))}


def pod_selector(dice, app):
    if dice.chance(0.05):
        return {}
    if dice.chance(0.3):
        return {"matchExpressions": dice.several(lambda: dice.expression(POD_LABELS))}
    return {"matchLabels": {"app": dice.pick(app, app, dice.choice(APPS))}}


def _selection(dice, app):
    if dice.chance(0.03):
        return {}
    return {"labelSelector": pod_selector(dice, app), **dice.sometimes(0.15, matchLabelKeys=["rev"])}


def spread_constraints(dice):
    """Without selectors, as a profile's defaults are."""
    kinds = [(key, when) for key in TOPOLOGY_KEYS for when in ("DoNotSchedule", "ScheduleAnyway")]
    return [
        {"topologyKey": key, "whenUnsatisfiable": when, "maxSkew": dice.pick(1, 1, 2, 4)}
        | dice.sometimes(0.2 * (when == "DoNotSchedule"), minDomains=dice.randint(1, 5))
        | dice.sometimes(
            0.4,
            nodeAffinityPolicy=dice.pick("Honor", "Ignore"),
            nodeTaintsPolicy=dice.pick("Honor", "Ignore"),
        )
        for key, when in dice.some(kinds, 3)
    ]


def _pod_affinity(dice, app, kind):
    def term():
        teams = dice.pick(
            {}, {"matchLabels": {"team": "a"}}, {"matchExpressions": [dice.expression({"team": "ab"})]}
        )
        scope = dice.sometimes(0.25, namespaces=dice.some(NAMESPACES), namespaceSelector=teams)
        return {"topologyKey": dice.choice(TOPOLOGY_KEYS), **_selection(dice, app), **scope}

    affinity = {}
    if dice.wants(f"required {kind}", 0.08):
        affinity[REQUIRED] = dice.several(term)
    if dice.wants(f"preferred {kind}", 0.15):
        affinity[PREFERRED] = dice.several(
            lambda: {"weight": dice.randint(1, 100), "podAffinityTerm": term()}
        )
    return affinity


def owner_reference(kind, name, uid):
    version = OWNER_VERSIONS.get(kind, "v1" if kind == "Pod" else "apps/v1")
    return {"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}


def random_pod(dice, name, nodes):
    app = dice.choice(APPS)
    labels = {"app": app} | dice.sometimes(0.7, tier=dice.choice(POD_LABELS["tier"]), rev=dice.pick("1", "2"))
    metadata = {"labels": labels if dice.chance(0.95) else {}}
    if dice.chance(0.5):
        owner = owner_reference(OWNERS[app], app, "owner") | {"controller": dice.chance(0.9)}
        metadata["ownerReferences"] = [owner]
    spec = _containers(dice)
    spec["affinity"] = {
        "nodeAffinity": _node_affinity(dice, nodes),
        "podAffinity": _pod_affinity(dice, app, "affinity"),
        "podAntiAffinity": _pod_affinity(dice, app, "anti-affinity"),
    }
    if dice.wants("node selectors", 0.1):
        spec["nodeSelector"] = {key: dice.choice(NODE_LABELS[key]) for key in dice.some(NODE_LABELS, 1)}
    if dice.chance(0.5):
        spec["tolerations"] = dice.several(lambda: _toleration(dice), 4)
    if dice.wants("spread", 0.3):
        spec["topologySpreadConstraints"] = [
            each | _selection(dice, app) for each in spread_constraints(dice)
        ]
    if dice.chance(0.1):
        spec["preemptionPolicy"] = "Never"
    return manifest("v1", "Pod", name, dice.pick("red", "red", *NAMESPACES), metadata, spec=spec)


def resize_status(dice, spec):
    """The status of a pod whose kubelet has granted something other than the spec."""

    def statuses(containers):
        return [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": True, "restartCount": 0}
            | dice.sometimes(0.8, resources={"requests": requests(dice)}, allocatedResources=requests(dice))
            for each in containers
        ]

    pending = {"type": "PodResizePending", "status": "True", "reason": dice.pick("Infeasible", "Deferred")}
    return {
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec.get("initContainers", ())),
        **dice.sometimes(0.6, conditions=[pending]),
    }
