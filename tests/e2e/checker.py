"""Judge every bind as it happens, from the API server's objects alone and with none of Berth's code.

It knows CPU in millicores, host ports, node selectors and required anti-affinity, on nodes that stay.
"""

from tests.e2e.helpers import changes
from tests.e2e.scenario import node_of


def name_of(found):
    return found["metadata"]["name"]


def millicores(quantity):
    return int(quantity[:-1]) if quantity.endswith("m") else 1000 * int(quantity)


def cpu(pod):
    return sum(millicores(each["resources"]["requests"]["cpu"]) for each in pod["spec"]["containers"])


def host_ports(pod):
    return {port["hostPort"] for each in pod["spec"]["containers"] for port in each.get("ports", ())}


def repelling_keys(pod, other):
    """The topology keys within whose domains `pod` will not have `other`."""
    anti_affinity = pod["spec"].get("affinity", {}).get("podAntiAffinity", {})
    terms = anti_affinity.get("requiredDuringSchedulingIgnoredDuringExecution", ())
    labels = other["metadata"].get("labels", {}).items()
    return {term["topologyKey"] for term in terms if term["labelSelector"]["matchLabels"].items() <= labels}


class Checker:
    def __init__(self, nodes):
        self.nodes = {name_of(node): node for node in nodes}
        self.binds = 0
        self.breaches = []
        self._bound = {}

    async def follow(self, api, listing):
        """Follow on from a list of pods, so that no bind goes unseen."""
        self._bound = {pod["metadata"]["uid"]: pod for pod in listing["items"] if node_of(pod)}
        async for change, pod in changes(api, "Pod", listing["metadata"]["resourceVersion"]):
            self.see(change, pod)

    def see(self, change, pod):
        uid = pod["metadata"]["uid"]
        if change == "DELETED":
            self._bound.pop(uid, None)
        elif node_of(pod) and uid not in self._bound:
            self.binds += 1
            for obstacle in self.obstacles(pod, node_of(pod), self._bound.values()):
                self.breaches.append(f"{name_of(pod)} was bound to {node_of(pod)} despite {obstacle}")
            self._bound[uid] = pod

    def has_seen(self, pods):
        return self._bound.keys() == {pod["metadata"]["uid"] for pod in pods if node_of(pod)}

    def stranded(self, pods):
        """Pending pods, each with a node that it would fit."""
        placed = [pod for pod in pods if node_of(pod)]
        return {
            name_of(pod): node
            for pod in pods
            for node in self.nodes
            if not node_of(pod) and not any(self.obstacles(pod, node, placed))
        }

    def obstacles(self, pod, node, placed):
        labels = self.nodes[node]["metadata"]["labels"]
        neighbours = [other for other in placed if node_of(other) == node]
        if not pod["spec"].get("nodeSelector", {}).items() <= labels.items():
            yield "its node selector"
        if sum(map(cpu, [pod, *neighbours])) > millicores(self.nodes[node]["status"]["allocatable"]["cpu"]):
            yield "too little CPU"
        for other in neighbours:
            if host_ports(pod) & host_ports(other):
                yield f"the host port of {name_of(other)}"
        for other in placed:
            for key in repelling_keys(pod, other) | repelling_keys(other, pod):
                if labels[key] == self.nodes[node_of(other)]["metadata"]["labels"][key]:
                    yield f"anti-affinity with {name_of(other)}"
