"""Stamp out a workload's pods. The template is admitted and translated once, however many replicas it has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from berth.facts.pods import Pod, shared
from berth.facts.selectors import Labels, NodeTerm, Requirement
from berth.facts.storage import Claim
from berth_cli.plan.admission import Admission, affinity_label_keys
from berth_cli.plan.claims import ClaimMaker
from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.manifest import Manifest, translate, within


class Replica(NamedTuple):
    name: str
    # Those that it does not share with the others.
    labels: Labels
    # For a DaemonSet's, the only node that it may go to.
    node: str = ""


class Model(NamedTuple):
    pod: Pod
    # Labels whose values admission copied into the spec: a replica that differs in one needs its own model.
    label_keys: set[str]
    # By volume name.
    stateful_claims: dict[str, Claim]
    ephemeral_claims: dict[str, Claim]


@dataclass(frozen=True)
class Template:
    workload: Manifest
    # What the controller adds to every pod.
    labels: Labels = field(default_factory=dict)
    tolerations: Sequence[Object] = ()
    # For a Deployment, the ReplicaSet that owns its pods.
    replica_set: str = ""

    @property
    def owner_name(self) -> str:
        return self.replica_set or self.workload.name

    def before_admission(self) -> Pod:
        with within("spec.template."):
            pod: Pod = translate("Pod", self._body({}))
        return pod

    def stamp(
        self, replicas: Iterable[Replica], admission: Admission, claims: ClaimMaker, clock: Iterator[int]
    ) -> Iterator[Pod]:
        """Make the pods, created at the next moments of `clock`, and any claims of their own."""
        namespace, uid = self.workload.namespace, self.workload.uid
        model = None
        for replica in replicas:
            if model is None or not model.label_keys.isdisjoint(replica.labels):
                model = self._model(replica, admission, claims)
            spec = model.pod.spec
            if model.stateful_claims:
                own = claims.add_stateful(model.stateful_claims, replica.name)
                spec = shared(replace(spec, id="", claims=own + spec.claims))
            if replica.node:
                pin = NodeTerm(names=(Requirement("metadata.name", "In", (replica.node,)),))
                spec = shared(replace(spec, id="", required_nodes=(pin,)))
            labels = model.pod.labels | replica.labels if replica.labels else model.pod.labels
            pod = Pod(
                f"{namespace}/{replica.name}",
                f"{uid}-{replica.name}",
                spec,
                labels,
                model.pod.node,
                version="1",
                created=next(clock),
                controller=model.pod.controller,
                owner=model.pod.owner,
            )
            claims.add_ephemeral(model.ephemeral_claims, pod)
            yield pod

    def _model(self, replica: Replica, admission: Admission, claims: ClaimMaker) -> Model:
        stateful = claims.stateful_templates(self.workload)
        with within("spec.template."):
            body = self._body(replica.labels)
            spec = Fields(body).child("spec")
            # A claim template takes the place of a volume with its name.
            volumes = [
                volume.values for volume in spec.children("volumes") if volume.text("name") not in stateful
            ]
            pod = translate("Pod", admission.admit(body | {"spec": spec.values | {"volumes": volumes}}))
            return Model(
                pod, affinity_label_keys(spec), stateful, claims.ephemeral_templates(self.workload, spec)
            )

    def _body(self, own_labels: Labels) -> Object:
        workload = self.workload
        template = Fields(workload.spec.child("template").values)
        spec = template.child("spec")
        owner = {
            "apiVersion": workload.body["apiVersion"],
            "kind": "ReplicaSet" if self.replica_set else workload.kind,
            "name": self.owner_name,
            "uid": workload.uid,
            "controller": True,
        }
        metadata = {
            "namespace": workload.namespace,
            "name": self.owner_name,
            "uid": workload.uid,
            "resourceVersion": "1",
            "labels": template.child("metadata").labels("labels") | self.labels | own_labels,
            "annotations": template.child("metadata").child("annotations").values,
            "ownerReferences": [owner],
        }
        tolerations = [*(toleration.values for toleration in spec.children("tolerations")), *self.tolerations]
        return {"metadata": metadata, "spec": spec.values | {"tolerations": tolerations}}
