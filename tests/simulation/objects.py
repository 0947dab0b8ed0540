"""API objects for simulated clusters. CPU is in whole cores, so that the checker needs no parser of Berth's."""

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NAMESPACE = "default"


def node(name, cpu=4, zone="a", pods=10):
    return {
        "metadata": {"name": name, "labels": {HOSTNAME: name, ZONE: zone}},
        "spec": {},
        "status": {"allocatable": {"cpu": str(cpu), "memory": "64Gi", "pods": str(pods)}},
    }


def pod(name, cpu=1, app="plain", priority=0, port=None, repels=None, spread=False, claim=None, **spec):
    """`repels` is (app, topology key)."""
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": str(cpu)}}}
    if port:
        container["ports"] = [{"containerPort": port, "hostPort": port, "protocol": "TCP"}]
    spec = {"schedulerName": "berth", "priority": priority, "containers": [container]} | spec
    if repels:
        term = {"labelSelector": {"matchLabels": {"app": repels[0]}}, "topologyKey": repels[1]}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    if spread:
        constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [constraint | {"labelSelector": {"matchLabels": {"app": app}}}]
    if claim:
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {"app": app}}
    return {"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}


def storage_class(name, provisioner):
    return {
        "metadata": {"name": name},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def claim(name, class_name, mode="ReadWriteOnce"):
    spec = {
        "storageClassName": class_name,
        "accessModes": [mode],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return {"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec, "status": {"phase": "Pending"}}


def volume(name, class_name, node_name, mode="ReadWriteOnce"):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node_name]}]}
    spec = {
        "storageClassName": class_name,
        "accessModes": [mode],
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    return {"metadata": {"name": name}, "spec": spec, "status": {"phase": "Available"}}
