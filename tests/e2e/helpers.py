"""Background work, metrics, and the parts of a cluster that the test bed lacks."""

import asyncio
from contextlib import asynccontextmanager, suppress

from prometheus_client.parser import text_string_to_metric_families

from berth_testbed import ApiError, eventually
from berth_testbed.objects import ZONE
from tests.e2e.scenario import PATIENCE, node_of


@asynccontextmanager
async def in_background(work):
    """Run `work` for the length of the block, and raise afterwards if it failed."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def changes(api, kind, since, **query):
    """Every change after a version. A busy server ends watches, so this resumes; a gap raises 410."""
    while True:
        async for change, found in api.watch(kind, resourceVersion=since, **query):
            since = found["metadata"]["resourceVersion"]
            yield change, found


async def present_version(api):
    return (await api.request("GET", "/api/v1/pods", query={"limit": "1"}))["metadata"]["resourceVersion"]


def samples(text, name):
    lines = "\n".join(line for line in text.splitlines() if line.startswith(name))
    families = text_string_to_metric_families(lines)
    return [sample for family in families for sample in family.samples if sample.name == name]


async def measured(stack, name, **labels):
    """A metric's sum over the running copies."""
    texts = [(await copy.get("/metrics")).text for copy in stack.running()]
    found = [sample for text in texts for sample in samples(text, name)]
    return sum(sample.value for sample in found if labels.items() <= sample.labels.items())


async def says(copy, words):
    async def in_its_probe():
        assert words in (await copy.get("/readyz")).text
        return True

    await eventually(in_its_probe, PATIENCE)


def bound_by_berth(pod):
    return "berth.dev/decision" in pod["metadata"].get("annotations", {})


async def act_as_kubelets(api, since):
    """Start bound pods, complete those of Jobs, and finish deletions, so that controllers move on."""
    async for change, pod in changes(api, "Pod", since):
        metadata = pod["metadata"]
        with suppress(ApiError):
            if change != "DELETED" and metadata.get("deletionGracePeriodSeconds"):
                await api.delete("Pod", metadata["name"])
            elif node_of(pod) and pod["status"]["phase"] == "Pending" and "ownerReferences" in metadata:
                running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                status = (
                    {"phase": "Succeeded"} if metadata["ownerReferences"][0]["kind"] == "Job" else running
                )
                await api.patch("Pod", metadata["name"], {"status": status}, subresource="status")


def storage_class(name, provisioner="kubernetes.io/no-provisioner"):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def volume(name, class_name, zone, **spec):
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": class_name,
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "disks.example.com", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
            **spec,
        },
    }


def claim(name, class_name):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": class_name,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        },
    }
