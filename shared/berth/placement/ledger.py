"""The cluster as the assigner must see it: the facts, plus the holds of decisions not yet seen to land."""

from berth.cluster.multimap import Multimap
from berth.cluster.queries import QueryIndex
from berth.cluster.world import Difference, World, node_changes
from berth.events import Facts, OpenHold, Placement
from berth.facts.pods import Pod, PodQuery
from berth.placement.occupancy import Occupancy
from berth.placement.storage import Storage


class Ledger:
    """A hold ends only when the facts show its pod at another version, never on a timeout or an error.

    A Placement holds room on its node, and any volumes it chose. A Preemption holds a nomination and marks
    its victims as leaving; after it, the pod's own `nominatedNodeName` carries the nomination.
    """

    def __init__(self) -> None:
        self.world = World()
        self.occupancy = Occupancy(self.world)
        self.nodes = self.occupancy.nodes
        self.storage = Storage(self.world)
        self.services: QueryIndex[str] = QueryIndex(self.world)
        self.budgets: QueryIndex[str] = QueryIndex(self.world)
        self.holds: dict[str, OpenHold] = {}
        # Keys of nominated pods, by node name.
        self.nominees: Multimap[str, str] = Multimap()
        # Keys of the preemptors that are evicting a pod, by its uid.
        self.evictors: Multimap[str, str] = Multimap()
        # A hold has ended without its pod taking the room. Whoever reports that resets it.
        self.released = False
        # Roughly the microseconds spent deciding, counted rather than timed so that decisions repeat exactly.
        self.effort = 0

    def apply(self, facts: Facts, offset: int) -> None:
        differences = self.world.apply(facts, offset)
        if facts.nodes or "nodes" in facts.removed:
            self.occupancy.update_nodes(*node_changes(differences))
        if facts.namespaces or "namespaces" in facts.removed:
            self.occupancy.census.trim(keep=0)
        with self.occupancy.usage.in_bulk():
            for difference in differences:
                if difference.kind == "pods":
                    self._update_pod(difference.old, difference.new)
                else:
                    self._update_other(difference)
        self.occupancy.attachments.recount()
        if facts.removed:
            self.occupancy.usage.drop_unused()

    def set_hold(self, pod: Pod, hold: OpenHold | None) -> None:
        """Replace the hold on a pending pod."""
        self._count(pod, -1)
        if hold:
            self.holds[pod.key] = hold
        else:
            self.holds.pop(pod.key, None)
        self._count(pod, +1)

    def adopt(self, hold: OpenHold) -> None:
        """Take over a hold from the log, unless it has ended already."""
        reference = hold.decision.pod
        pod = self.world.pods.get(reference.key)
        if pod and (pod.uid, pod.version) == (reference.uid, reference.version):
            self.set_hold(pod, hold)

    def is_leaving(self, pod: Pod) -> bool:
        """Whether the pod has been preempted already."""
        return pod.preempted or bool(self.evictors[pod.uid])

    def _update_other(self, difference: Difference) -> None:
        kind, old, new = difference
        if kind in ("services", "budgets"):
            index = self.services if kind == "services" else self.budgets
            index.discard((old or new).key)
            if new and new.selector:
                index.add(new.key, PodQuery(new.selector, (new.key.partition("/")[0],)))
        else:
            self.storage.apply(difference)
            self.occupancy.attachments.apply(difference)

    def _update_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new and new.node:
            self.occupancy.add(new, new.node)
            return
        hold = self.holds.get(old.key) if old else None
        lasts = bool(old and new and (old.uid, old.version) == (new.uid, new.version))
        if old and new and new.node and self._is_routine(old, new, hold):
            self.holds.pop(new.key, None)
            return
        if old:
            self._count(old, -1)
        if hold and not lasts:
            del self.holds[hold.decision.pod.key]
            nominated = (
                not isinstance(hold.decision, Placement) and new and new.nominated == hold.decision.node
            )
            self.released |= not nominated
        if new:
            self._count(new, +1)

    def _is_routine(self, old: Pod, new: Pod, hold: OpenHold | None) -> bool:
        """Absorb the commonest change, which alters no count: a pod is bound as decided, or starts running."""
        decision = hold.decision if hold else None
        node = decision.node if isinstance(decision, Placement) and not decision.volumes else old.node
        return node == new.node and self.occupancy.refresh(new, node)

    def _count(self, pod: Pod, sign: int) -> None:
        hold = self.holds.get(pod.key)
        decision = hold.decision if hold else None
        node = decision.node if decision else pod.node
        if pod.node or isinstance(decision, Placement):
            (self.occupancy.add if sign > 0 else self.occupancy.remove)(pod, node)
            if isinstance(decision, Placement):
                self.storage.hold(decision, sign > 0)
        elif decision or (pod.nominated and not pod.terminating):
            self.nominees.mark(node or pod.nominated, pod.key, sign > 0)
            self.occupancy.census.count_terms(pod, sign)
            for victim in decision.victims if decision else ():
                self.evictors.mark(victim.uid, pod.key, sign > 0)
