"""Find the pods that a selector matches without reading every pod for every selector."""

from collections import defaultdict
from collections.abc import Iterable

from berth.facts.pods import Pod
from berth.facts.selectors import Selector, matches


class PodIndex:
    def __init__(self, pods: Iterable[Pod]) -> None:
        self._by_namespace: defaultdict[str, list[Pod]] = defaultdict(list)
        # By namespace and label, then by the label's value. Filled for the labels that get asked about.
        self._by_label: dict[tuple[str, str], defaultdict[str | None, list[Pod]]] = {}
        for pod in pods:
            self._by_namespace[pod.namespace].append(pod)

    def select(self, namespace: str, selector: Selector | None) -> list[Pod]:
        narrowings = [
            [self._by_value(namespace, requirement.key)[value] for value in dict.fromkeys(requirement.values)]
            for requirement in selector or ()
            if requirement.operator == "In"
        ]
        groups = min(
            narrowings, key=lambda groups: sum(map(len, groups)), default=[self._by_namespace[namespace]]
        )
        return [pod for group in groups for pod in group if matches(selector, pod.labels)]

    def _by_value(self, namespace: str, label: str) -> defaultdict[str | None, list[Pod]]:
        if (namespace, label) not in self._by_label:
            by_value = self._by_label[namespace, label] = defaultdict(list)
            for pod in self._by_namespace[namespace]:
                by_value[pod.labels.get(label)].append(pod)
        return self._by_label[namespace, label]
