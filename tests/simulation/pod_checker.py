"""Judges binds from the API objects alone. It imports nothing of Berth's, and knows only what `objects` builds."""

from collections import Counter

SELECTED_NODE = "volume.kubernetes.io/selected-node"


class PodChecker:
    def __init__(self, api):
        self._api = api
        self._removed_pods = []
        self._removed_nodes = set()
        # A bind may rightly land just after its node has gone.
        self._nodes_ever = dict(api["nodes"])

    def breaches(self, plural, old, new):
        if plural == "nodes" and new:
            self._nodes_ever[new["metadata"]["name"]] = new
        if plural == "nodes" and not new:
            self._removed_nodes.add(_name(old))
        if plural == "pods" and not new:
            self._removed_pods.append(old)
        if plural == "persistentvolumes" and old and new and _claimant(old) not in (None, _claimant(new)):
            yield f"volume {_name(old)} was taken from its claim"
        if plural == "pods" and old and new and _node(new):
            if not _node(old):
                node = self._nodes_ever[_node(new)]
                # A decision cannot count the zone of a pod whose node was gone at the time.
                known = [pod for pod in self._bound() if _node(pod) not in self._removed_nodes - {_node(new)}]
                conflicts = [
                    *self._conflicts(new, node, known),
                    *self._unready_volumes(new, node),
                    *self._inexcusable_skew(new, node),
                ]
                yield from (f"{_name(new)} was bound to {_node(new)}, but {found}" for found in conflicts)
            elif any(c["type"] == "PodScheduled" and c["status"] == "False" for c in _conditions(new)):
                yield f"{_name(new)} is bound, but was marked as not scheduled"

    def unfinished(self):
        """Pending pods that fit somewhere, or would once lesser pods were evicted."""
        bound = self._bound()
        leaving = [pod for pod in bound if _is_leaving(pod)]
        found = [f"{_name(pod)} is still terminating" for pod in leaving]
        for pod in self._api["pods"].values():
            for name, node in self._api["nodes"].items() if not _node(pod) else ():
                staying = [
                    other
                    for other in bound
                    if _node(other) != name or other["spec"]["priority"] >= pod["spec"]["priority"]
                ]
                if self._fits(pod, node, bound) or (staying != bound and self._fits(pod, node, staying)):
                    found.append(f"{_name(pod)} could go to {name}")
                    break
        return found

    def _bound(self):
        return [pod for pod in self._api["pods"].values() if _node(pod)]

    def _fits(self, pod, node, bound):
        return (
            not node["spec"].get("unschedulable")
            and not any(self._conflicts(pod, node, bound))
            and self._spreads(pod, node, bound)
            and all(self._can_serve(claim, node) for claim in self._claims(pod))
        )

    def _conflicts(self, pod, node, bound):
        here = [other for other in bound if _node(other) == _name(node)]
        room = node["status"]["allocatable"]
        if sum(map(_cpu, [pod, *here])) > int(room["cpu"]) or len(here) >= int(room["pods"]):
            yield f"it is full with {[_name(other) for other in here]}"
        for other in here:
            if _ports(pod) & _ports(other):
                yield f"{_name(other)} has the same host port"
        for other in bound:
            # A pod on a node that is gone is in no topology domain, except its node's once that is back.
            elsewhere = node if _node(other) == _name(node) else self._api["nodes"].get(_node(other))
            for key in (*_repelling_keys(pod, other), *_repelling_keys(other, pod)):
                if elsewhere and _labels(elsewhere)[key] == _labels(node)[key]:
                    yield f"anti-affinity keeps it from {_name(other)}"
        for claim in self._claims(pod):
            if claim["spec"]["accessModes"] == ["ReadWriteOncePod"]:
                yield from (
                    f"{_name(other)} has its claim" for other in bound if claim in self._claims(other)
                )

    def _inexcusable_skew(self, pod, node):
        """Spread holds when decided, and then any pod that is now pending or gone may have been elsewhere."""
        others = [other for other in self._api["pods"].values() if _name(other) != _name(pod)]
        settled = [other for other in others if _node(other) and not _is_leaving(other)]
        unknown = [other for other in others if not _node(other) or _is_leaving(other)] + self._removed_pods
        if not (self._removed_nodes or self._spreads(pod, node, settled, unknown)):
            yield "its zone has too many of its kind"

    def _spreads(self, pod, node, bound, anywhere=()):
        nodes = self._api["nodes"]
        for constraint in pod["spec"].get("topologySpreadConstraints", ()):
            key = constraint["topologyKey"]
            counts = Counter({_labels(each)[key]: 0 for each in nodes.values()})
            counts.update(
                _labels(nodes[_node(other)])[key]
                for other in bound
                if _node(other) in nodes and _selects(constraint, other)
            )
            allowed = constraint["maxSkew"] + sum(_selects(constraint, other) for other in anywhere)
            if counts[_labels(node)[key]] + 1 - min(counts.values()) > allowed:
                return False
        return True

    def _claims(self, pod):
        names = [volume["persistentVolumeClaim"]["claimName"] for volume in pod["spec"].get("volumes", ())]
        return [
            self._api["persistentvolumeclaims"][f"{pod['metadata']['namespace']}/{name}"] for name in names
        ]

    def _unready_volumes(self, pod, node):
        for claim in self._claims(pod):
            if not (claim["spec"].get("volumeName") and self._can_serve(claim, node)):
                yield f"claim {_name(claim)} has no volume there"

    def _can_serve(self, claim, node):
        volumes, class_name = self._api["persistentvolumes"], claim["spec"]["storageClassName"]
        if own := [volume for volume in volumes.values() if _claimant(volume) == claim["metadata"]["uid"]]:
            named = claim["spec"].get("volumeName")
            return any(_host(volume) == _name(node) and named in (None, _name(volume)) for volume in own)
        if selected := claim["metadata"].get("annotations", {}).get(SELECTED_NODE):
            return selected == _name(node)
        return self._api["storageclasses"][class_name][
            "provisioner"
        ] != "kubernetes.io/no-provisioner" or any(
            (volume["spec"]["storageClassName"], _host(volume), _claimant(volume))
            == (class_name, _name(node), None)
            for volume in volumes.values()
        )


def _name(obj):
    return obj["metadata"]["name"]


def _labels(obj):
    return obj["metadata"]["labels"]


def _node(pod):
    return pod["spec"].get("nodeName")


def _is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def _conditions(pod):
    return pod["status"].get("conditions", ())


def _cpu(pod):
    return sum(int(container["resources"]["requests"]["cpu"]) for container in pod["spec"]["containers"])


def _ports(pod):
    return {
        port["hostPort"] for container in pod["spec"]["containers"] for port in container.get("ports", ())
    }


def _selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= _labels(pod).items()


def _repelling_keys(pod, other):
    if "affinity" not in pod["spec"]:
        return ()
    terms = pod["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return [term["topologyKey"] for term in terms if _selects(term, other)]


def _claimant(volume):
    return volume["spec"].get("claimRef", {}).get("uid")


def _host(volume):
    return volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0][
        "values"
    ][0]
