"""Single calls to the API server, each with a precondition, and what their answers mean."""

from http import HTTPStatus
from urllib.parse import quote

from berth import clock
from berth.events import PodRef, Victim, VolumeChoice
from berth.kube.interface import Api, Json, Method, Reply

DECISION_ANNOTATION = "berth.dev/decision"
PASSING_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Failed(Exception):
    """The API server did not do as asked, although the precondition may still hold."""

    def __init__(self, status: int, problem: str) -> None:
        super().__init__(problem)
        self.status = status


class Moved(Exception):
    """The precondition no longer holds. `pod` is the same pod at a later version, or None if it is gone."""

    def __init__(self, pod: Json | None) -> None:
        self.pod = pod


def may_pass(status: int) -> bool:
    """Whether the same request could well succeed a little later."""
    return status in PASSING_STATUSES or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def path(resource: str, key: str, root: str = "/api/v1") -> str:
    namespace, _, name = key.rpartition("/")
    scope = f"/namespaces/{quote(namespace, '')}" if namespace else ""
    return f"{root}{scope}/{resource}/{quote(name, '')}"


async def check_unmoved(api: Api, pod: PodRef | Victim) -> None:
    """Raise Moved unless the pod is as the decision knew it. A victim may be at any version."""
    reply = await api.request("GET", path("pods", pod.key))
    if reply.status == HTTPStatus.NOT_FOUND:
        raise Moved(None)
    if not reply.ok:
        raise Failed(reply.status, reply.problem)
    current = reply.json()
    if current["metadata"]["uid"] != pod.uid:
        raise Moved(None)
    if isinstance(pod, PodRef) and current["metadata"]["resourceVersion"] != pod.version:
        raise Moved(current)


async def bind(api: Api, pod: PodRef, node: str, decision: str) -> None:
    metadata = {
        "name": pod.key.partition("/")[2],
        "uid": pod.uid,
        "resourceVersion": pod.version,
        "annotations": {DECISION_ANNOTATION: decision},
    }
    target = {"kind": "Node", "name": node}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": target}
    await _write(api, pod, "POST", "/binding", binding)


async def set_unscheduled(api: Api, pod: PodRef, reason: str, message: str, **status: str | None) -> bool:
    """Write `PodScheduled=False` and any other fields of the status. Returns whether the version moved."""
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": reason,
        "message": message,
        "observedGeneration": pod.generation,
    }
    if not pod.waiting:
        condition["lastTransitionTime"] = clock.timestamp(clock.now())
    patch = {
        "metadata": {"uid": pod.uid, "resourceVersion": pod.version},
        "status": {"conditions": [condition], **status},
    }
    reply = await _write(api, pod, "PATCH", "/status", patch)
    return bool(reply.json()["metadata"]["resourceVersion"] != pod.version)


async def mark_victim(api: Api, victim: Victim, scheduler: str) -> None:
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": f"{scheduler}: preempting to accommodate a higher priority pod",
        "lastTransitionTime": clock.timestamp(clock.now()),
    }
    patch = {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}
    await _write(api, victim, "PATCH", "/status", patch)


async def delete_victim(api: Api, victim: Victim) -> None:
    await _write(api, victim, "DELETE", "", {"preconditions": {"uid": victim.uid}})


async def prepare_volume(api: Api, choice: VolumeChoice, node: str) -> None:
    """A volume or claim that has changed or gone counts as done: the assigner sees that in the facts."""
    patch: Json
    if choice.volume:
        namespace, _, name = choice.claim.partition("/")
        claim = {"namespace": namespace, "name": name, "uid": choice.claim_uid}
        target = path("persistentvolumes", choice.volume)
        annotations = {"pv.kubernetes.io/bound-by-controller": "yes"}
        patch = {
            "metadata": {"resourceVersion": choice.volume_version, "annotations": annotations},
            "spec": {"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim}},
        }
    else:
        target = path("persistentvolumeclaims", choice.claim)
        annotations = {"volume.kubernetes.io/selected-node": node}
        patch = {"metadata": {"resourceVersion": choice.claim_version, "annotations": annotations}}
    reply = await api.request("PATCH", target, patch)
    moved = reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
    if not reply.ok and (not moved or reply.problem.startswith("admission webhook")):
        raise Failed(reply.status, reply.problem)


async def _write(api: Api, pod: PodRef | Victim, method: Method, subresource: str, body: Json) -> Reply:
    reply = await api.request(method, path("pods", pod.key) + subresource, body)
    if reply.ok:
        return reply
    # Only the pod can tell: a webhook may refuse with 404 or 409, or refuse a write that was stale anyway.
    if reply.status == HTTPStatus.INTERNAL_SERVER_ERROR or not may_pass(reply.status):
        await check_unmoved(api, pod)
    raise Failed(reply.status, reply.problem)
