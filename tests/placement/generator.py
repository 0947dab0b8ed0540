"""Seeded clusters, workloads and changes, drawn from so few names and labels that they keep colliding."""

from dataclasses import replace
from itertools import count
from random import Random

from berth.config.model import DEFAULT_FILTERS, DEFAULT_WEIGHTS, FitArgs, Profile
from berth.facts.cluster import Namespace, Node, Owner, Service
from berth.facts.pods import AffinityTerm, Disk, HostPort, Pod, PodQuery, PodSpec, SpreadConstraint, shared
from berth.facts.selectors import NodePreference, NodeTerm, Requirement, Taint, Toleration
from tests.rules.builders import GIB, HOST, MIB, ZONE, named, of_app, where
from tests.stages.harness import Stack

GPU, DISK = "example.com/gpu", "ephemeral-storage"
APPS, NAMESPACES = ("web", "db", "cache"), ("shop", "jobs")
NODE_NAMES = [f"n{number}" for number in range(14)]
IMAGES = {"small:1": 90 * MIB, "large:1": 1900 * MIB}
TAINTS = (
    Taint("gpu", "NoSchedule", "yes"),
    Taint("sick", "NoExecute"),
    Taint("spot", "PreferNoSchedule"),
    Taint("old", "PreferNoSchedule"),
)
TOLERATIONS = (
    Toleration(),
    Toleration("gpu", value="yes"),
    Toleration("gpu", value="no"),
    Toleration(effect="NoExecute"),
    Toleration("spot"),
    Toleration("node.kubernetes.io/unschedulable"),
)
NODE_TERMS = (
    where(ZONE, "In", "a", "b"),
    where(ZONE, "NotIn", "a"),
    where("rack", "Exists"),
    where("rack", "DoesNotExist"),
    where("rack", "Gt", "1"),
    where("rack", "Lt", "3"),
    NodeTerm(),
    NodeTerm(names=(Requirement("metadata.name", "NotIn", ("n1",)),)),
)
PINS = (named("n0"), named("n1", "n2", "n9"), (NodeTerm(names=named("n0")[0].names + named("n1")[0].names),))
PORTS = (
    HostPort(80),
    HostPort(80, "UDP"),
    HostPort(80, address="10.0.0.1"),
    HostPort(80, address="10.0.0.2"),
)
# Every seed takes one of these for certain, and others by chance.
OPTIONS = (
    {},
    {"fit": FitArgs("MostAllocated", {"cpu": 3, "memory": 1, GPU: 2})},
    {"fit": FitArgs("RequestedToCapacityRatio", {"cpu": 2, DISK: 1, GPU: 3}, ((10, 0), (45, 10), (90, 3)))},
    {"fit": FitArgs(ignored_resources=(GPU,))},
    {"fit": FitArgs(ignored_resource_groups=("example.com",))},
    {"balanced_resources": ("cpu", "memory", DISK, GPU)},
    {"added_required_nodes": (where(ZONE, "NotIn", "c"),)},
    {"added_preferred_nodes": (NodePreference(30, where(ZONE, "In", "b")),)},
    {"default_spread": (SpreadConstraint(ZONE, 1, hard=True), SpreadConstraint("rack", 2, hard=False))},
    {"default_spread": ()},
    {"hard_pod_affinity_weight": 0},
    {"hard_pod_affinity_weight": 60},
    {"ignore_preferred_terms_of_existing_pods": True},
    {"weights": {"ImageLocality": 9, "NodeResourcesBalancedAllocation": 5, "PodTopologySpread": 1}},
    {"weights": dict.fromkeys(DEFAULT_WEIGHTS, 1), "filters": DEFAULT_FILTERS[1::2]},
    {"weights": {}, "filters": DEFAULT_FILTERS[::2]},
)


class Scenario(Random):
    def __init__(self, seed, preemption=False):
        super().__init__(seed)
        self._numbers = count()
        options = self.choice(OPTIONS) | OPTIONS[seed % len(OPTIONS)]
        self.profile = Profile(preemption=preemption, **options)
        self.stack = Stack(*map(self.node, NODE_NAMES[:6]), profile=self.profile)
        self._specs = [self.spec() for _ in range(3)]
        for _ in range(4):
            self.add_foreign_pod()
            self.change_selector()

    def chance(self, probability):
        return self.random() < probability

    def some(self, probability, draw):
        """Usually nothing, or else one or two things drawn from a sequence or a function."""
        size = self.choice((1, 1, 2)) if self.chance(probability) else 0
        return tuple(draw() for _ in range(size)) if callable(draw) else tuple(self.sample(draw, size))

    def node(self, name):
        labels = {HOST: name, ZONE: self.choice("abc"), "rack": self.choice("123x")}
        allocatable = {"cpu": self.choice((2000, 3900, 8000)), "memory": self.choice((4, 7, 16)) * GIB}
        allocatable["pods"] = self.choice((3, 8, 110))
        allocatable |= dict(self.some(0.6, ((GPU, 3), (DISK, 9 * GIB))))
        return Node(
            name,
            labels={key: value for key, value in labels.items() if self.chance(0.88)},
            taints=self.some(0.35, TAINTS),
            cordoned=self.chance(0.08),
            allocatable=allocatable,
            images={image: size for image, size in IMAGES.items() if self.chance(0.4)},
        )

    def selector(self):
        if self.chance(0.65):
            return of_app(self.choice(APPS))
        return self.choice(
            (
                None,
                (),
                (Requirement("app", "In", APPS[:2]),),
                (Requirement("app", "NotIn", ("web",)),),
                (Requirement("index", "In", ("0", "2")),),
                (Requirement("app", "In", ("web",)), Requirement("track", "Exists")),
                (Requirement("track", "DoesNotExist"),),
            )
        )

    def constraint(self):
        return SpreadConstraint(
            self.choice((HOST, ZONE, "rack")),
            max_skew=self.choice((1, 1, 2)),
            hard=self.chance(0.5),
            selector=self.selector(),
            match_label_keys=self.some(0.25, ("track", "index")),
            min_domains=self.choice((1, 1, 1, 4)),
            honors_affinity=self.chance(0.7),
            honors_taints=self.chance(0.3),
        )

    def term(self):
        scope = self.choice(
            (
                (("shop",), None),
                (("shop",), None),
                (NAMESPACES, None),
                ((), ()),
                (("jobs",), of_app("web")),
                ((), of_app("db")),
            )
        )
        weight = self.choice((None, None, 1, 37, 100))
        return AffinityTerm(
            self.choice((HOST, ZONE, "rack")), PodQuery(self.selector(), *scope), self.chance(0.55), weight
        )

    def spec(self):
        wishes = {"cpu": self.choice((100, 350, 900, 2500)), "memory": self.choice((300, 1100, 3000)) * MIB}
        requests = {name: amount for name, amount in wishes.items() if self.chance(0.8)}
        requests |= dict(self.some(0.2, ((GPU, 1), (DISK, 2 * GIB))))
        padded = {"cpu": 100, "memory": 200 * MIB} | requests
        return shared(
            PodSpec(
                priority=self.choice((0, 0, 5)),
                requests=requests,
                padded_requests=padded,
                scored_requests=padded | {"cpu": 100} if self.chance(0.1) else padded,
                node_selector=self.choice(NODE_TERMS).labels if self.chance(0.12) else (),
                required_nodes=self.choice(PINS)
                if self.chance(0.07)
                else self.some(0.15, NODE_TERMS) or None,
                preferred_nodes=self.some(
                    0.3, lambda: NodePreference(self.randint(1, 100), self.choice(NODE_TERMS))
                ),
                tolerations=self.some(0.4, TOLERATIONS),
                images=self.some(0.7, lambda: self.choice([*IMAGES, "rare:1"])),
                ports=self.some(0.15, PORTS),
                disks=self.some(0.08, (Disk("d"), Disk("d", shareable=True))),
                spread=self.some(0.4, self.constraint),
                affinity=self.some(0.5, self.term),
            )
        )

    def labels(self):
        return {"app": self.choice(APPS)} | ({"track": self.choice("xy")} if self.chance(0.4) else {})

    def pod(self, namespace, spec, labels, **rest):
        number = next(self._numbers)
        return Pod(f"{namespace}/p{number}", f"uid-{number}", spec, labels, **rest)

    def pick(self, kind, wanted=lambda fact: True):
        """A list of one such object, or of none if there is none."""
        found = [fact for fact in self.stack.objects[kind].values() if wanted(fact)]
        return self.sample(found, min(len(found), 1))

    def add_workload(self):
        """Selectors read `index` now and then, and `serial` never."""
        self._specs.append(self.spec())
        namespace, labels = self.choice(("shop", *NAMESPACES)), self.labels()
        spec, indexed = self.choice(self._specs[-3:]), self.chance(0.5)
        for index in range(self.randint(1, 7)):
            own = {"index": str(index), "serial": str(next(self._numbers))} if indexed else {}
            owner = f"ReplicaSet/{namespace}/{labels['app']}" if self.chance(0.85) else ""
            nominated = self.choice(NODE_NAMES[:8]) if self.chance(0.06) else ""
            mine = self.labels() if self.chance(0.1) else labels
            self.stack.put(self.pod(namespace, spec, mine | own, owner=owner, nominated=nominated))

    def add_foreign_pod(self):
        """Bound or nominated by another scheduler, maybe to a node that does not exist."""
        spec = shared(replace(self.spec(), id="", scheduler="other"))
        place = {self.choice(("node", "node", "nominated")): self.choice(NODE_NAMES[:8])}
        self.stack.put(self.pod(self.choice(NAMESPACES), spec, self.labels(), **place))

    def put_nodes(self):
        self.stack.put(*map(self.node, self.sample(NODE_NAMES, self.choice((1, 1, 1, 4)))))

    def alter_node(self):
        for node in self.pick("nodes"):
            part = self.choice(("labels", "labels", "taints", "cordoned", "allocatable", "images"))
            self.stack.put(replace(node, **{part: getattr(self.node(node.key), part)}))

    def remove_node(self):
        self.stack.delete(*self.pick("nodes"))

    def remove_pod(self):
        self.stack.delete(*self.pick("pods", lambda pod: pod.node or pod.nominated or self.chance(0.3)))

    def alter_pod(self):
        nominee = self.chance(0.3)
        for pod in self.pick("pods", lambda pod: pod.nominated if nominee else pod.node or self.chance(0.3)):
            shrunk = shared(replace(pod.spec, id="", requests={}))
            changes = [{"labels": self.labels()}] * 2 + [{"terminating": True}, {"spec": shrunk}]
            changes.append({"uid": f"uid-{next(self._numbers)}", "spec": self.spec()})
            if not pod.node:
                changes += [{"node": pod.nominated or "n0"}, {"nominated": self.choice(("", "n1"))}]
            self.stack.put(replace(pod, **self.choice(changes)))

    def change_namespace(self):
        if self.chance(0.2):
            self.stack.delete(*self.pick("namespaces"))
        else:
            self.stack.put(Namespace(self.choice(NAMESPACES), self.labels()))

    def change_selector(self):
        key, app = "/".join((self.choice(NAMESPACES), self.choice(APPS))), self.choice(APPS)
        if self.chance(0.3):
            self.stack.delete(*self.pick(self.choice(("services", "owners"))))
        elif self.chance(0.5):
            self.stack.put(Service(key, self.selector() or of_app(app)))
        else:
            self.stack.put(Owner(f"ReplicaSet/{key}", of_app(key.partition("/")[2])))

    def change_something(self):
        weights = {
            self.put_nodes: 2,
            self.alter_node: 3,
            self.remove_node: 1.5,
            self.add_foreign_pod: 2,
            self.remove_pod: 4,
            self.alter_pod: 5,
            self.change_namespace: 1.5,
            self.change_selector: 1.5,
        }
        self.choices(list(weights), list(weights.values()))[0]()
