"""A slow, obvious scheduler: one pod, one node and one rule at a time. It shares no code with the rules."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from zlib import crc32

from berth.facts.pods import SpreadConstraint
from berth.facts.selectors import Requirement, Taint

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
SKEWED = "node(s) didn't match pod topology spread constraints"


def holds(requirement, labels):
    value, operator = labels.get(requirement.key), requirement.operator
    if operator in ("In", "NotIn"):
        return (value in requirement.values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if value is None or not value.isdigit():
        return False
    bound = int(requirement.values[0])
    return int(value) > bound if operator == "Gt" else int(value) < bound


def selects(selector, labels):
    return selector is not None and all(holds(requirement, labels) for requirement in selector)


def meets(term, node):
    return (
        bool(term.labels or term.names)
        and selects(term.labels, node.labels)
        and selects(term.names, {"metadata.name": node.key})
    )


def meets_any(terms, node):
    return terms is None or any(meets(term, node) for term in terms)


def wants(pod, node):
    return selects(pod.spec.node_selector, node.labels) and meets_any(pod.spec.required_nodes, node)


def tolerates(pod, taint):
    return any(
        (not found.effect or found.effect == taint.effect)
        and (not found.key or found.key == taint.key)
        and (found.value is None or found.value == taint.value)
        for found in pod.spec.tolerations
    )


def bears(pod, node):
    return all(tolerates(pod, taint) for taint in node.taints if taint.effect != "PreferNoSchedule")


def together(key, one, other):
    return key in one.labels and one.labels[key] == other.labels.get(key)


def go_divide(dividend, divisor):
    return abs(dividend) // divisor * (1 if dividend >= 0 else -1)


def pinned(pod):
    """The names that the pod is pinned to, or None."""
    if not pod.spec.required_nodes:
        return None
    names = set()
    for term in pod.spec.required_nodes:
        listed = [found for found in term.names if found.operator == "In"]
        if not listed:
            return None
        names |= {name for name in listed[0].values if all(name in found.values for found in listed)}
    return names


@dataclass
class Verdict:
    node: str | None
    message: str = ""
    # The reasons given for any node, and the scores without which another node would have won.
    influences: tuple = ()


class Reference:
    def __init__(self, profile, objects, held):
        """`objects` has facts by kind and key; `held` has the node that each decided pod's key is going to."""
        self.profile, self.objects, self.held = profile, objects, held
        self.nodes = list(objects["nodes"].values())

    def decide(self, pod):
        if not self.nodes:
            return Verdict(None, "no nodes available to schedule pods")
        opening = f"0/{len(self.nodes)} nodes are available: "
        if "NodeAffinity" in self.profile.filters and pinned(pod) == set():
            return Verdict(None, opening + "pod affinity terms conflict.", ("pod affinity terms conflict",))
        nodes = self.objects["nodes"]
        placed = [
            (other, nodes[name])
            for other in self.objects["pods"].values()
            if (name := other.node or self.held.get(other.key)) in nodes
        ]
        self.noted = []
        # Upstream decides once, before it looks at any nominee, whether pod affinity matters to this pod.
        self.heeds_affinity = any(term.weight is None for term in pod.spec.affinity) or any(
            any(self.repellers(pod, node, placed)) for node in self.nodes
        )
        refusals = {node.key: self.refusals_with_nominees(pod, node, placed) for node in self.nodes}
        reasons = Counter(reason for found in refusals.values() for reason in found)
        feasible = [node for node in self.nodes if not refusals[node.key]]
        if not feasible:
            body = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))
            return Verdict(None, f"{opening}{body}.", (*reasons, *self.noted))
        if any(node.key == pod.nominated for node in feasible):
            return Verdict(pod.nominated, influences=("own nomination",))
        scores = {rule: getattr(self, rule)(pod, feasible, placed) for rule in self.profile.weights}

        def winner(without=None):
            def rank(node):
                total = sum(
                    weight * scores[rule].get(node.key, 0)
                    for rule, weight in self.profile.weights.items()
                    if rule != without
                )
                crowd = sum(host is node for _, host in placed)
                return total, -crowd, crc32(node.key.encode()) % 2**14, -node.slot

            return max(feasible, key=rank).key

        best = winner()
        decisive = [rule for rule in scores if winner(without=rule) != best]
        return Verdict(best, influences=(*reasons, *decisive, *self.noted))

    # Filters. Each returns its reasons for refusing the node.

    def refusals_with_nominees(self, pod, node, placed):
        nominees = [
            (other, node)
            for other in self.objects["pods"].values()
            if other.nominated == node.key
            and other.key != pod.key
            and other.key not in self.held
            and not other.terminating
            and other.spec.priority >= pod.spec.priority
        ]
        alone = self.refusals(pod, node, placed)
        crowded = self.refusals(pod, node, placed + nominees) if nominees else []
        if crowded and not alone:
            self.noted.append("room kept for a nominee")
        return crowded or alone

    def refusals(self, pod, node, placed):
        if "NodeAffinity" in self.profile.filters and (names := pinned(pod)) and node.key not in names:
            return ["node(s) didn't satisfy plugin(s) [NodeAffinity]"]
        for rule, check in (
            ("NodeUnschedulable", self.cordon),
            ("TaintToleration", self.taints),
            ("NodeAffinity", self.node_affinity),
            ("NodePorts", self.ports),
            ("NodeResourcesFit", self.room),
            ("VolumeRestrictions", self.disks),
            ("PodTopologySpread", self.skew),
            ("InterPodAffinity", self.pod_affinity),
        ):
            if rule in self.profile.filters and (reasons := list(check(pod, node, placed))):
                return reasons if rule == "NodeResourcesFit" else reasons[:1]
        return []

    def cordon(self, pod, node, placed):
        if node.cordoned and not tolerates(pod, Taint("node.kubernetes.io/unschedulable", "NoSchedule")):
            yield "node(s) were unschedulable"

    def taints(self, pod, node, placed):
        if not bears(pod, node):
            yield "node(s) had untolerated taint(s)"

    def node_affinity(self, pod, node, placed):
        if not meets_any(self.profile.added_required_nodes, node):
            yield "node(s) didn't match scheduler-enforced node affinity"
        if not wants(pod, node):
            yield "node(s) didn't match Pod's node affinity/selector"

    def ports(self, pod, node, placed):
        for wanted in pod.spec.ports:
            for taken in (port for other, host in placed if host is node for port in other.spec.ports):
                overlap = wanted.address == taken.address or "0.0.0.0" in (wanted.address, taken.address)
                if overlap and (wanted.port, wanted.protocol) == (taken.port, taken.protocol):
                    yield "node(s) didn't have free ports for the requested pod ports"

    def room(self, pod, node, placed):
        residents, fit = [other for other, host in placed if host is node], self.profile.fit
        if len(residents) + 1 > node.allocatable.get("pods", 0):
            yield "Too many pods"
        for resource, request in pod.spec.requests.items():
            used = sum(other.spec.requests.get(resource, 0) for other in residents)
            if request <= node.allocatable.get(resource, 0) - used:
                continue
            if "/" in resource and resource in fit.ignored_resources:
                self.noted.append("ignored resource")
            elif "/" in resource and resource.split("/")[0] in fit.ignored_resource_groups:
                self.noted.append("ignored resource group")
            else:
                yield f"Insufficient {resource}"

    def disks(self, pod, node, placed):
        for wanted in pod.spec.disks:
            for taken in (disk for other, host in placed if host is node for disk in other.spec.disks):
                if wanted.identity == taken.identity and not (wanted.shareable and taken.shareable):
                    yield "node(s) had no available disk"

    def skew(self, pod, node, placed):
        hard = [constraint for constraint in self.constraints(pod) if constraint.hard]
        for constraint in hard:
            if constraint.topology_key not in node.labels:
                yield f"{SKEWED} (missing required label)"
                return
            counts = self.domain_counts(pod, constraint, [found.topology_key for found in hard], placed)
            fewest = min(counts.values()) if len(counts) >= constraint.min_domains else 0
            itself = selects(constraint.selector, pod.labels)
            if counts.get(node.labels[constraint.topology_key], 0) + itself - fewest > constraint.max_skew:
                yield SKEWED

    def pod_affinity(self, pod, node, placed):
        required = [term for term in pod.spec.affinity if term.weight is None]
        attracting = [term for term in required if not term.repels]
        if attracting:
            keys = [term.topology_key for term in attracting]
            hosts = [host for other, host in placed if all(self.is_about(term, other) for term in attracting)]
            met = all(any(together(key, node, host) for host in hosts) for key in keys)
            first = not any(key in host.labels for host in hosts for key in keys) and all(
                self.is_about(term, pod) for term in attracting
            )
            if not (met or (first and all(key in node.labels for key in keys))):
                yield "node(s) didn't match pod affinity rules"
        for term in required:
            for other, host in placed if term.repels else ():
                if together(term.topology_key, node, host) and self.is_about(term, other):
                    yield "node(s) didn't match pod anti-affinity rules"
        if self.heeds_affinity:
            yield from self.repellers(pod, node, placed)

    def repellers(self, pod, node, placed):
        for other, host in placed:
            for term in other.spec.affinity:
                repels = term.repels and term.weight is None
                if repels and together(term.topology_key, node, host) and self.is_about(term, pod):
                    yield "node(s) didn't satisfy existing pods anti-affinity rules"

    def is_about(self, term, pod):
        namespace = self.objects["namespaces"].get(pod.namespace)
        return selects(term.pods.selector, pod.labels) and (
            pod.namespace in term.pods.namespaces
            or selects(term.pods.namespace_selector, namespace.labels if namespace else {})
        )

    def constraints(self, pod):
        if pod.spec.spread:
            own = []
            for constraint in pod.spec.spread:
                keys = [key for key in constraint.match_label_keys if key in pod.labels]
                more = tuple(Requirement(key, "In", (pod.labels[key],)) for key in keys)
                missing = constraint.selector is None
                own.append(
                    constraint if missing else replace(constraint, selector=constraint.selector + more)
                )
            return own
        selector = ()
        for service in self.objects["services"].values():
            if service.key.startswith(f"{pod.namespace}/") and selects(service.selector, pod.labels):
                selector += service.selector
        if pod.owner in self.objects["owners"]:
            selector += self.objects["owners"][pod.owner].selector
        defaults = self.profile.default_spread
        if defaults is None:
            defaults = (SpreadConstraint(HOST, 3, hard=False), SpreadConstraint(ZONE, 5, hard=False))
        return [replace(constraint, selector=selector) for constraint in defaults if selector]

    def siblings(self, pod, constraint, node, placed):
        return sum(
            bool(constraint.selector)
            and not other.terminating
            and other.namespace == pod.namespace
            and selects(constraint.selector, other.labels)
            for other, host in placed
            if host is node
        )

    def domain_counts(self, pod, constraint, needed_keys, placed):
        counts = {}
        for node in self.nodes:
            if (
                all(key in node.labels for key in (*needed_keys, constraint.topology_key))
                and (not constraint.honors_affinity or wants(pod, node))
                and (not constraint.honors_taints or bears(pod, node))
            ):
                domain = node.labels[constraint.topology_key]
                counts[domain] = counts.get(domain, 0) + self.siblings(pod, constraint, node, placed)
        return counts

    # Scores, under upstream's names. Each returns them by node; one left out has 0.

    def TaintToleration(self, pod, feasible, placed):
        raw = {
            node.key: sum(
                taint.effect == "PreferNoSchedule" and not tolerates(pod, taint) for taint in node.taints
            )
            for node in feasible
        }
        return {name: 100 - 100 * found // (max(raw.values()) or 1) for name, found in raw.items()}

    def NodeAffinity(self, pod, feasible, placed):
        preferences = pod.spec.preferred_nodes + self.profile.added_preferred_nodes
        raw = {
            node.key: sum(found.weight for found in preferences if meets(found.term, node))
            for node in feasible
        }
        return {name: 100 * found // (max(raw.values()) or 1) for name, found in raw.items()}

    def ImageLocality(self, pod, feasible, placed):
        low, high, scores = 23 * 2**20, 1000 * 2**20 * len(pod.spec.images), {}
        for node in feasible if pod.spec.images else ():
            total = sum(
                int(
                    node.images[image]
                    * (sum(image in other.images for other in self.nodes) / len(self.nodes))
                )
                for image in pod.spec.images
                if image in node.images
            )
            scores[node.key] = 100 * (min(max(total, low), high) - low) // (high - low)
        return scores

    def loads(self, pod, node, placed, resources, padded):
        """(resource, requested with the pod, allocatable) for each resource that counts on this node."""
        for resource in resources:
            pads = padded and resource in ("cpu", "memory")
            request = (pod.spec.scored_requests if pads else pod.spec.requests).get(resource, 0)
            if node.allocatable.get(resource) and (request or "/" not in resource):
                used = sum(
                    (other.spec.padded_requests if pads else other.spec.requests).get(resource, 0)
                    for other, host in placed
                    if host is node
                )
                yield resource, used + request, node.allocatable[resource]

    def NodeResourcesFit(self, pod, feasible, placed):
        fit, scores = self.profile.fit, {}
        for node in feasible:
            total = weights = 0
            for resource, used, whole in self.loads(pod, node, placed, fit.weights, padded=True):
                if fit.strategy == "LeastAllocated":
                    score = 0 if used > whole else (whole - used) * 100 // whole
                elif fit.strategy == "MostAllocated":
                    score = min(used, whole) * 100 // whole
                elif not (score := self.on_shape(100 if used > whole else used * 100 // whole)):
                    continue
                total, weights = total + score * fit.weights[resource], weights + fit.weights[resource]
            if weights:
                rounds = fit.strategy == "RequestedToCapacityRatio"
                scores[node.key] = math.floor(total / weights + 0.5) if rounds else total // weights
        return scores

    def on_shape(self, utilization):
        shape = [(percent, score * 10) for percent, score in self.profile.fit.shape]
        for position, (right, high) in enumerate(shape):
            if utilization <= right:
                if position == 0:
                    return high
                left, low = shape[position - 1]
                return low + go_divide((high - low) * (utilization - left), right - left)
        return shape[-1][1]

    def NodeResourcesBalancedAllocation(self, pod, feasible, placed):
        resources, scores = self.profile.balanced_resources, {}
        for node in feasible if any(pod.spec.requests.get(resource) for resource in resources) else ():
            shares = [
                min(1, used / whole) for _, used, whole in self.loads(pod, node, placed, resources, False)
            ]
            deviation = abs((shares[0] - shares[1]) / 2) if len(shares) == 2 else 0
            if len(shares) > 2:
                total = squares = 0.0
                for share in shares:
                    total += share
                for share in shares:
                    squares += (share - total / len(shares)) * (share - total / len(shares))
                deviation = math.sqrt(squares / len(shares))
            scores[node.key] = int((1 - deviation) * 100)
        return scores

    def InterPodAffinity(self, pod, feasible, placed):
        preferred = [term for term in pod.spec.affinity if term.weight is not None]
        if not preferred and self.profile.ignore_preferred_terms_of_existing_pods:
            return {}
        raw = {node.key: 0 for node in feasible}
        for other, host in placed:
            terms = [term for term in preferred if self.is_about(term, other)]
            terms += [term for term in other.spec.affinity if self.is_about(term, pod)]
            for term in terms:
                if term.weight is None:
                    pull = 0 if term.repels else self.profile.hard_pod_affinity_weight
                else:
                    pull = -term.weight if term.repels else term.weight
                for node in feasible:
                    raw[node.key] += pull * together(term.topology_key, node, host)
        low, high = min(raw.values()), max(raw.values())
        return {
            name: int(100.0 * ((found - low) / (high - low))) for name, found in raw.items() if high > low
        }

    def PodTopologySpread(self, pod, feasible, placed):
        soft = [constraint for constraint in self.constraints(pod) if not constraint.hard]
        system = not pod.spec.spread and self.profile.default_spread is None
        needed = [] if system else [constraint.topology_key for constraint in soft]
        scored = [node for node in feasible if all(key in node.labels for key in needed)]
        if not soft or not scored:
            return {}
        self.noted.append("own spread" if pod.spec.spread else "system spread" if system else "listed spread")
        sums = {node.key: 0.0 for node in scored}
        for constraint in soft:
            key = constraint.topology_key
            size = len(scored) if key == HOST else len({node.labels.get(key) for node in scored})
            counts = self.domain_counts(pod, constraint, needed, placed)
            for node in scored:
                if key in node.labels:
                    own = self.siblings(pod, constraint, node, placed)
                    count = own if key == HOST else counts.get(node.labels[key], 0)
                    sums[node.key] += count * math.log(size + 2) + (constraint.max_skew - 1)
        raw = {name: math.floor(found + 0.5) for name, found in sums.items()}
        low, high = min(raw.values()), max(raw.values())
        return {name: 100 * (high + low - found) // high if high else 100 for name, found in raw.items()}
