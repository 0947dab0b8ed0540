"""The claims that do not come from a cluster: hand-written ones, and those that templates call for."""

from collections.abc import Mapping
from dataclasses import replace

from berth.facts.pods import Pod
from berth.facts.storage import Claim
from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.manifest import Manifest, blaming, made_up_uid, translate, within

DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


class ClaimMaker:
    """Adds to `claims`, but never over a claim that is there."""

    def __init__(self, inventory: Inventory, claims: dict[str, Claim]) -> None:
        self._claims = claims
        defaults = []
        for manifest in sorted(inventory.of_kind("StorageClass"), key=lambda manifest: manifest.name):
            with blaming(str(manifest)):
                if "true" in map(manifest.metadata.child("annotations").text, DEFAULT_CLASS_ANNOTATIONS):
                    defaults.append(manifest)
        self._default_class = max(defaults, key=_age_rank).name if defaults else ""

    def admit(self, claim: Object) -> Object:
        return claim | {
            "spec": Fields(claim).child("spec").with_defaults({"storageClassName": self._default_class})
        }

    def stateful_templates(self, workload: Manifest) -> dict[str, Claim]:
        return {
            template.child("metadata").text("name"): self._model(workload, template)
            for template in workload.spec.children("volumeClaimTemplates")
        }

    def ephemeral_templates(self, manifest: Manifest, pod_spec: Fields) -> dict[str, Claim]:
        return {
            volume.text("name"): self._model(manifest, volume.child("ephemeral").child("volumeClaimTemplate"))
            for volume in pod_spec.children("volumes")
            if volume.has("ephemeral")
        }

    def add_stateful(self, models: Mapping[str, Claim], pod_name: str) -> tuple[str, ...]:
        """Returns the claims' names."""
        names = tuple(f"{volume}-{pod_name}" for volume in models)
        for name, model in zip(names, models.values(), strict=True):
            self._add(model, f"{model.key.partition('/')[0]}/{name}")
        return names

    def add_ephemeral(self, models: Mapping[str, Claim], pod: Pod) -> None:
        for volume, model in models.items():
            self._add(model, f"{pod.key}-{volume}", pod.uid)

    def _add(self, model: Claim, key: str, controller_uid: str = "") -> None:
        uid = made_up_uid("PersistentVolumeClaim", key)
        self._claims.setdefault(key, replace(model, key=key, uid=uid, controller_uid=controller_uid))

    def _model(self, manifest: Manifest, template: Fields) -> Claim:
        annotations = template.child("metadata").child("annotations").values
        metadata = manifest.metadata.values | {"annotations": annotations, "ownerReferences": []}
        body = {"metadata": metadata, "spec": template.child("spec").values}
        with within(template.path):
            claim: Claim = translate("PersistentVolumeClaim", self.admit(body))
        return claim


def _age_rank(storage_class: Manifest) -> tuple[bool, str]:
    """Of several default classes the newest counts, and one yet to be created is newer than any."""
    return not storage_class.live, str(storage_class.metadata.values.get("creationTimestamp") or "")
