"""Objects that only plans read, and short cuts to a scenario's facts."""

from berth_cli.plan.inventory import Inventory
from berth_cli.plan.scenario import Scenario
from berth_testbed.objects import deployment


def facts(kind, *objects):
    inventory = Inventory()
    inventory.add(list(objects), "test.yaml", "document 1")
    return {fact.key.removeprefix("default/"): fact for fact in Scenario.of(inventory).facts[kind]}


def pods(*objects):
    return facts("pods", *objects)


def api_object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def changed(obj, **sections):
    """The object with more fields in its metadata, spec or status."""
    return obj | {name: obj.get(name, {}) | fields for name, fields in sections.items()}


def live(obj, **metadata):
    return changed(obj, metadata={"uid": f"uid-{obj['metadata']['name']}", **metadata})


def owned(obj, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return live(obj, ownerReferences=[owner])


def stateful_set(name, *, claims=(), **options):
    templates = [{"metadata": {"name": volume}, "spec": claim(volume)["spec"]} for volume in claims]
    workload = deployment(name, **options) | {"kind": "StatefulSet"}
    return changed(workload, spec={"volumeClaimTemplates": templates})


def daemon_set(name, **options):
    workload = deployment(name, **options) | {"kind": "DaemonSet"}
    del workload["spec"]["replicas"]
    return workload


def job(name, status=None, **spec):
    template = deployment(name, restartPolicy="Never")["spec"]["template"]
    return api_object("batch/v1", "Job", name, spec={"template": template, **spec}, status=status)


def priority_class(name, value, **fields):
    return api_object("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def storage_class(name, mode="WaitForFirstConsumer", *, default=True, provisioner="csi.example.com"):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    body = api_object(
        "storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode
    )
    return changed(body, metadata={"annotations": annotations})


def claim(name, size="1Gi", **spec):
    terms = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return api_object("v1", "PersistentVolumeClaim", name, spec=terms | spec)


def volume(name, size="1Gi", *, node=None, **spec):
    terms = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "hostPath": {"path": "/data"}}
    if node:
        expression = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        terms["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}
    return api_object("v1", "PersistentVolume", name, spec=terms | spec)


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def budget(name, labels, **spec):
    return api_object(
        "policy/v1", "PodDisruptionBudget", name, spec={"selector": {"matchLabels": labels}, **spec}
    )
