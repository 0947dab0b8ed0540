"""Seeded chance, and the small vocabulary that makes random objects refer to each other."""

import random

HOST, ZONE, REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
TOPOLOGY_KEYS = (HOST, ZONE, "rack")
ZONES = ("eu-west1-a", "eu-west1-b", "eu-west1-c")
NAMESPACES = ("red", "green", "blue")
APPS = ("web", "db", "cache", "batch")
GPU, FPGA, HUGE_PAGES = "example.com/gpu", "vendor.io/fpga", "hugepages-2Mi"
NODE_LABELS = {"disk": ("ssd", "hdd"), "rack": ("r1", "r2", "r3", "r4", ""), "gen": ("1", "3", "05", "new")}
POD_LABELS = {"app": APPS, "tier": ("front", "back")}


class Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self._tastes = {}

    def chance(self, probability):
        return self.random() < probability

    def wants(self, feature, probability):
        """Each cluster is light on some features and heavy on others, so that rare meetings happen."""
        if feature not in self._tastes:
            self._tastes[feature] = self.choice((0.3, 1, 1, 2.5))
        return self.chance(probability * self._tastes[feature])

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def several(self, make, most=2):
        return [make() for _ in range(self.randint(1, most))]

    def sometimes(self, probability, **fields):
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def expression(self, vocabulary):
        key = self.choice(list(vocabulary))
        operator = self.pick("In", "In", "In", "NotIn", "Exists", "DoesNotExist")
        values = self.some(vocabulary[key]) if operator.endswith("In") else []
        return {"key": key, "operator": operator, "values": values}


def manifest(api_version, kind, name, namespace=None, metadata=(), **fields):
    """The recorder writes `status` by a second call, and then deletes an object that is `terminating`."""
    identity = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": identity | dict(metadata), **fields}
