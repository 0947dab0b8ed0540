"""Counts of the pods on each node, by selector or by something they carry.

A tally is worked out once, from an index, when a rule first asks for it. From then on every pod that comes or
goes adjusts it, so nothing is ever recounted over all pods.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from berth.cluster.multimap import Multimap
from berth.cluster.nodes import NodeTable
from berth.cluster.queries import QueryIndex, anchors_of_pod, rarest_anchors
from berth.cluster.world import World
from berth.facts.pods import AffinityTerm, Pod, PodQuery
from berth.placement.tally import Tally

_MAX_TALLIES = 512


class Matching(NamedTuple):
    """Pods that match all of the queries."""

    queries: tuple[PodQuery, ...]
    with_terminating: bool = True


class AnyAddress(NamedTuple):
    port: int
    protocol: str


class Mounts(NamedTuple):
    claim: str


def tags_of(pod: Pod) -> list[Hashable]:
    """What the pod carries that rules count. A repeated tag counts again."""
    spec = pod.spec
    return [
        *spec.affinity,
        *spec.ports,
        *(AnyAddress(port.port, port.protocol) for port in spec.ports),
        *spec.disks,
        *(Mounts(f"{pod.namespace}/{claim}") for claim in spec.claims),
    ]


class Cohort:
    """Placed pods that no tally can tell apart."""

    __slots__ = ("identity", "on_node", "sample", "tags", "tallies")

    def __init__(self, identity: Hashable, sample: Pod) -> None:
        self.identity = identity
        self.sample = sample
        self.tags: dict[Hashable, int] = {}
        for tag in tags_of(sample):
            self.tags[tag] = self.tags.get(tag, 0) + 1
        self.on_node: dict[str, int] = {}
        self.tallies: list[Tally] = []


class Census:
    def __init__(self, world: World, nodes: NodeTable) -> None:
        self._world = world
        self._nodes = nodes
        self._cohorts: dict[Hashable, Cohort] = {}
        # By anchor and by tag.
        self._filed: Multimap[Hashable, Cohort] = Multimap()
        self._namespaces: Counter[str] = Counter()
        # By Matching and by tag, least recently used first.
        self._tallies: OrderedDict[Hashable, Tally] = OrderedDict()
        self._matchings: QueryIndex[Matching] = QueryIndex(world)
        self._in_use: list[Tally] = []
        self._term_holders: Counter[AffinityTerm] = Counter()
        # The affinity terms of placed and nominated pods.
        self.terms: QueryIndex[AffinityTerm] = QueryIndex(world)

    def cohort_of(self, pod: Pod) -> Cohort:
        identity = (pod.spec, pod.namespace, pod.terminating, *pod.labels.items())
        return self._cohorts.get(identity) or self._open(Cohort(identity, pod))

    def join(self, cohort: Cohort, node: str) -> None:
        cohort.on_node[node] = cohort.on_node.get(node, 0) + 1

    def leave(self, cohort: Cohort, node: str) -> None:
        cohort.on_node[node] -= 1
        if not cohort.on_node[node]:
            del cohort.on_node[node]
            if not cohort.on_node:
                self._close(cohort)

    def count_terms(self, pod: Pod, sign: int) -> None:
        for term in pod.spec.affinity:
            if term not in self._term_holders:
                self.terms.add(term, term.pods)
            self._term_holders[term] += sign
            if not self._term_holders[term]:
                del self._term_holders[term]
                self.terms.discard(term)

    def tally(self, subject: Hashable) -> Tally:
        """The live count of pods that are `Matching`, or that carry this tag. It lasts until the next `trim`."""
        tally = self._tallies.get(subject)
        if tally is None:
            tally = self._tallies[subject] = Tally(self._nodes.zeros())
            if isinstance(subject, Matching):
                self._matchings.add(subject, subject.queries[0])
            for cohort in self._members(subject):
                cohort.tallies.append(tally)
                for node, count in cohort.on_node.items():
                    if (slot := self._nodes.slot_of.get(node)) is not None:
                        tally.per_node[slot] += count
        self._tallies.move_to_end(subject)
        self._in_use.append(tally)
        return tally

    @contextmanager
    def without_pods_below(self, priority: int, subjects: Iterable[Hashable]) -> Iterator[int]:
        """Make these tallies read as if every node had lost its pods of lower priority. Yields the work done."""
        slot_of = self._nodes.slot_of
        tallies = {subject: self.tally(subject) for subject in subjects}
        lifted = [
            (tally, slot_of[node], count)
            for subject, tally in tallies.items()
            for cohort in self._members(subject)
            if cohort.sample.spec.priority < priority
            for node, count in cohort.on_node.items()
            if node in slot_of
        ]
        for tally, slot, count in lifted:
            tally.add(slot, -count)
        try:
            yield len(lifted)
        finally:
            for tally, slot, count in lifted:
                tally.add(slot, count)

    def trim(self, keep: int = _MAX_TALLIES) -> None:
        """Bound the memory and upkeep of tallies. Call it only between attempts."""
        while self._in_use:
            self._in_use.pop().trim()
        dropped: set[Tally] = set()
        cohorts: set[Cohort] = set()
        while len(self._tallies) > keep:
            subject, tally = self._tallies.popitem(last=False)
            if isinstance(subject, Matching):
                self._matchings.discard(subject)
            dropped.add(tally)
            cohorts.update(self._candidates(subject))
        for cohort in cohorts:
            cohort.tallies = [tally for tally in cohort.tallies if tally not in dropped]

    def forget_domains(self) -> None:
        for tally in self._tallies.values():
            tally.views.clear()

    def _members(self, subject: Hashable) -> list[Cohort]:
        if isinstance(subject, Matching):
            return [cohort for cohort in self._candidates(subject) if self._counts_in(subject, cohort.sample)]
        return [cohort for cohort in self._candidates(subject) for _ in range(cohort.tags[subject])]

    def _counts_in(self, subject: Matching, pod: Pod) -> bool:
        return (subject.with_terminating or not pod.terminating) and all(
            self._world.selects(query, pod) for query in subject.queries
        )

    def _candidates(self, subject: Hashable) -> Iterable[Cohort]:
        """A superset of the subject's cohorts, and as small a one as the index gives."""
        if not isinstance(subject, Matching):
            return self._filed[subject]
        query = subject.queries[0]
        namespaces = query.namespaces if query.namespace_selector is None else self._namespaces
        best = rarest_anchors(query, namespaces, lambda anchor: len(self._filed[anchor]))
        return [cohort for anchor in best for cohort in self._filed[anchor]]

    def _open(self, cohort: Cohort) -> Cohort:
        pod, tags = cohort.sample, cohort.tags
        self._cohorts[cohort.identity] = cohort
        self._namespaces[pod.namespace] += 1
        for heading in (*anchors_of_pod(pod, pod.namespace), *tags):
            self._filed.add(heading, cohort)
        matchings = [subject for subject in self._matchings.matching(pod) if self._counts_in(subject, pod)]
        cohort.tallies = [self._tallies[subject] for subject in matchings]
        for tag, times in tags.items():
            if tally := self._tallies.get(tag):
                cohort.tallies += [tally] * times
        self.count_terms(pod, +1)
        return cohort

    def _close(self, cohort: Cohort) -> None:
        pod = cohort.sample
        del self._cohorts[cohort.identity]
        self._namespaces[pod.namespace] -= 1
        if not self._namespaces[pod.namespace]:
            del self._namespaces[pod.namespace]
        for heading in (*anchors_of_pod(pod, pod.namespace), *cohort.tags):
            self._filed.discard(heading, cohort)
        self.count_terms(pod, -1)
