"""Judge where a backlog ended up, from the API server's objects alone and with none of Berth's code.

It knows the constraints that the workloads use, on a cluster that started empty and lost no pod.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from berth_testbed.objects import Object

SUFFIXES: dict[str, int | Fraction] = {
    "": 1,
    "m": Fraction(1, 1000),
    "k": 1000,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
    "Ti": 2**40,
}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Term(NamedTuple):
    namespace: str
    labels: tuple[tuple[str, str], ...]
    topology_key: str
    max_skew: int


def breaches(nodes: Sequence[Object], pods: Sequence[Object]) -> list[str]:
    """Describe every way in which the placements are wrong."""
    if found := unbound(nodes, pods):
        return found
    cluster = _Cluster(nodes, pods)
    return [*cluster.overfilled(), *cluster.crowded(), *cluster.scattered(), *cluster.skewed()]


def unbound(nodes: Sequence[Object], pods: Sequence[Object]) -> list[str]:
    names = set(map(_name, nodes))
    return [f"{_name(pod)} is on no known node" for pod in pods if pod["spec"].get("nodeName") not in names]


class _Cluster:
    def __init__(self, nodes: Sequence[Object], pods: Sequence[Object]) -> None:
        self.nodes = {_name(node): node for node in nodes}
        self.pods = pods
        self.pods_by_label: dict[tuple[str, str], list[Object]] = defaultdict(list)
        for pod in pods:
            for label in _labels(pod).items():
                self.pods_by_label[label].append(pod)

    def overfilled(self) -> Iterator[str]:
        used: dict[tuple[str, str], Fraction] = defaultdict(Fraction)
        for pod in self.pods:
            used[pod["spec"]["nodeName"], "pods"] += 1
            for container in pod["spec"]["containers"]:
                for resource, amount in container.get("resources", {}).get("requests", {}).items():
                    used[pod["spec"]["nodeName"], resource] += _quantity(amount)
        for (node, resource), amount in used.items():
            if amount > _quantity(self.nodes[node]["status"]["allocatable"].get(resource, "0")):
                yield f"{node} is overfilled in {resource}"

    def crowded(self) -> Iterator[str]:
        for term, holders in self._holders(lambda spec: _required(spec, "podAntiAffinity")).items():
            counts = self._counts(term)
            for pod in holders:
                domain = self._domain(pod, term)
                if counts[domain] > (1 if _selects(term, pod) else 0):
                    yield f"{_name(pod)} breaks its anti-affinity in {domain}"

    def scattered(self) -> Iterator[str]:
        """Only the first replica of an app that attracts itself may open a domain; the rest must join it."""
        for term, holders in self._holders(lambda spec: _required(spec, "podAffinity")).items():
            if not all(_selects(term, pod) for pod in holders):
                raise NotImplementedError("the checker knows affinity only to a pod's own app")
            if len(domains := self._counts(term)) > 1:
                yield f"{dict(term.labels)} breaks its affinity across {sorted(domains)}"

    def skewed(self) -> Iterator[str]:
        for term in self._holders(_hard_spreads):
            counts = self._counts(term)
            per_domain = [counts[_labels(node)[term.topology_key]] for node in self.nodes.values()]
            if (skew := max(per_domain) - min(per_domain)) > term.max_skew:
                yield f"{dict(term.labels)} has a skew of {skew} over {term.topology_key}"

    def _holders(self, terms_of: Callable[[Object], list[Object]]) -> dict[Term, list[Object]]:
        holders = defaultdict(list)
        for pod in self.pods:
            for term in terms_of(pod["spec"]):
                if set(term["labelSelector"]) != {"matchLabels"}:
                    raise NotImplementedError("the checker knows only matchLabels selectors")
                labels = tuple(term["labelSelector"]["matchLabels"].items())
                key = Term(pod["metadata"]["namespace"], labels, term["topologyKey"], term.get("maxSkew", 0))
                holders[key].append(pod)
        return holders

    def _counts(self, term: Term) -> Counter[str]:
        candidates = self.pods_by_label[term.labels[0]]
        return Counter(self._domain(pod, term) for pod in candidates if _selects(term, pod))

    def _domain(self, pod: Object, term: Term) -> str:
        return _labels(self.nodes[pod["spec"]["nodeName"]])[term.topology_key]


def _required(spec: Object, kind: str) -> list[Object]:
    return list(spec.get("affinity", {}).get(kind, {}).get(REQUIRED, []))


def _hard_spreads(spec: Object) -> list[Object]:
    constraints = spec.get("topologySpreadConstraints", [])
    return [constraint for constraint in constraints if constraint["whenUnsatisfiable"] == "DoNotSchedule"]


def _selects(term: Term, pod: Object) -> bool:
    return pod["metadata"]["namespace"] == term.namespace and set(term.labels) <= _labels(pod).items()


def _quantity(text: str) -> Fraction:
    number = text.rstrip("mkKMGTi")
    return Fraction(number) * SUFFIXES[text.removeprefix(number)]


def _name(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def _labels(obj: Object) -> dict[str, str]:
    labels: dict[str, str] = obj["metadata"].get("labels", {})
    return labels
