import asyncio

import orjson
import pytest
from structlog.testing import capture_logs

from berth.events import Epoch, Facts
from berth.kube.client import open_api
from berth.kube.interface import Unreachable
from berth.log.interface import LogRefused
from berth.metrics import RELISTS, UNREADABLE_OBJECTS
from berth_testbed import eventually
from berth_testbed.objects import namespace, node, pod, replica_set
from berth_watcher import feed
from berth_watcher.observing import observe
from berth_watcher.translate.resources import RESOURCES
from tests.watcher.harness import Running, serving, unique, watching


class Relay:
    def __init__(self, api):
        self.request, self.watch = api.request, api.watch


class Severable(Relay):
    """While severed, watches deliver nothing and cannot reconnect."""

    def __init__(self, api):
        super().__init__(api)
        self.severed = False

        async def watch(path, query):
            async for events in api.watch(path, query):
                if self.severed:
                    raise Unreachable("severed")
                yield events

        self.watch = watch


class Garbling(Relay):
    """Spoils one quantity in lists, as the API server stores nothing that Berth cannot read."""

    def __init__(self, api):
        super().__init__(api)

        async def request(*arguments):
            reply = await api.request(*arguments)
            return reply._replace(body=reply.body.replace(b'"7777m"', orjson.dumps("plenty")))

        self.request = request


def count(counter, resource):
    return counter.labels(resource).collect()[0].samples[0].value


@pytest.fixture
async def space(admin):
    name = unique("watcher")
    await admin.create(namespace(name))
    return name


async def test_it_lists_in_pages_and_queue_order_then_follows_changes(
    control_plane, admin, space, monkeypatch
):
    monkeypatch.setattr("berth_watcher.calls.PAGE_SIZE", 2)
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": space}}
    await admin.create(urgent | {"value": 10})
    await admin.create(node(space))
    await admin.create(replica_set("web", namespace=space, replicas=0))
    await admin.create(pod("old", namespace=space, schedulerName=space))
    await asyncio.sleep(1)  # Creation times are whole seconds.
    await admin.create(pod("new", namespace=space, schedulerName=space))
    await admin.create(pod("urgent", namespace=space, schedulerName=space, priorityClassName=space))

    async with watching(control_plane.kubeconfig, serving(space)) as running:
        await running.vouching()
        world = running.world
        listed = [p.name for record in running.log for p in record.pods if p.namespace == space]
        assert listed == ["urgent", "old", "new"]
        assert space in world.nodes
        assert f"ReplicaSet/{space}/web" in world.owners
        assert world.epoch.first
        assert world.epoch.cluster == (await admin.get("Namespace", "kube-system"))["metadata"]["uid"]

        await admin.bind("old", space, namespace=space)
        await admin.delete("Pod", "new", namespace=space)
        finished = {"status": {"phase": "Succeeded"}}
        await admin.patch("Pod", "urgent", finished, namespace=space, subresource="status")
        await admin.delete("Node", space)
        await eventually(
            lambda: {p.name: p.node for p in world.pods.values() if p.namespace == space} == {"old": space}
        )
        await eventually(lambda: space not in world.nodes)
        first_vouch = world.valid_until
        await eventually(lambda: world.valid_until > first_vouch)


async def test_watches_that_time_out_resume_with_no_doubt_and_no_list(
    control_plane, admin, space, monkeypatch
):
    monkeypatch.setattr(feed, "WATCH_SECONDS", (2, 2))
    async with watching(control_plane.kubeconfig, serving(space)) as running:
        await running.vouching()
        seen, lists = len(running.log), count(RELISTS, "pods")
        await asyncio.sleep(2.5)
        await admin.create(pod("later", namespace=space, schedulerName=space))
        await eventually(lambda: f"{space}/later" in running.world.pods)
        assert not any(record.doubt for record in running.log[seen:])
        assert count(RELISTS, "pods") == lists


async def test_an_expired_watch_leads_to_a_relist_that_publishes_the_difference(fresh_control_plane):
    plane = fresh_control_plane
    async with plane.client() as admin:
        await admin.create_all([node("n"), pod("stays", nodeName="n"), pod("goes", nodeName="n")])
        await admin.create(replica_set("web", replicas=0))
        async with watching(plane.kubeconfig, serving("berth"), through=Severable) as running:
            await running.vouching()
            seen, lists = len(running.log), count(RELISTS, "pods")
            running.api.severed = True
            await admin.delete("Pod", "goes")
            await admin.create(pod("comes"))
            # A new API server has no history to resume a watch from.
            await asyncio.to_thread(plane.restart_api_server)
            await eventually(lambda: running.world.valid_until == 0)
            assert "default/goes" in running.world.pods

            running.api.severed = False
            await running.vouching()
            assert set(running.world.pods) == {"default/stays", "default/comes"}
            assert count(RELISTS, "pods") > lists
            since = running.log[seen:]
            assert [p.key for record in since for p in record.pods] == ["default/comes"]
            assert [record.removed for record in since if record.removed] == [{"pods": ("default/goes",)}]
            assert not any(record.nodes or record.owners or record.epoch for record in since)


async def test_unreadable_objects_are_counted_and_stop_nothing(control_plane, admin, space):
    await admin.create(node(space, cpu="7777m"))
    await admin.create(pod("odd", namespace=space, cpu="7777m", schedulerName=space))
    before = count(UNREADABLE_OBJECTS, "nodes")
    async with watching(control_plane.kubeconfig, serving(space), through=Garbling) as running:
        await running.vouching()
        assert space not in running.world.nodes
        assert running.world.pods[f"{space}/odd"].spec.unsupported
        assert count(UNREADABLE_OBJECTS, "nodes") == before + 1
    await admin.delete("Node", space)


async def test_a_stalled_stage_stops_the_reading_and_loses_nothing(control_plane, admin, space, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG", 0)
    monkeypatch.setattr(feed, "GRACE_SECONDS", 0.1)
    async with watching(control_plane.kubeconfig, serving(space)) as running:
        await running.vouching()
        running.stalled = True
        await admin.create(pod("first", namespace=space, schedulerName=space))
        await eventually(lambda: f"{space}/first" in running.watcher.known_keys("pods"))
        await admin.create(pod("second", namespace=space, schedulerName=space))
        await running.waiting_for("catching up")
        assert f"{space}/second" not in running.watcher.known_keys("pods")
        running.stalled = False
        running.step()
        await running.vouching()
        assert {f"{space}/first", f"{space}/second"} <= running.world.pods.keys()


async def test_a_missing_permission_is_named_until_it_is_granted(control_plane, admin, space):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": space}}
    plurals = [resource.plural for resource in RESOURCES]
    rules = [
        {"apiGroups": ["*"], "resources": plurals, "verbs": ["get", "list"]},
        {"apiGroups": ["*"], "resources": sorted({*plurals} - {"csinodes"}), "verbs": ["watch"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
    ]
    await admin.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": space}})
    await admin.create(rbac | {"kind": "ClusterRole", "rules": rules})
    await admin.create(
        rbac
        | {
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": space},
            "subjects": [{"kind": "ServiceAccount", "name": space, "namespace": "default"}],
        }
    )
    kubeconfig = control_plane.kubeconfig_for(await admin.service_account_token(space))
    missing = 'cannot watch resource "csinodes"'
    with capture_logs() as lines:
        async with watching(kubeconfig, serving(space)) as running:
            await running.waiting_for(missing)
            await asyncio.sleep(0.5)  # Several retries.
            assert missing in running.world.doubt
            assert not any(record.valid_until for record in running.log)
            rules[0]["verbs"].append("watch")
            await admin.patch("ClusterRole", space, {"rules": rules})
            await running.vouching()
    assert sum(missing in line.get("problem", "") for line in lines) == 1


async def test_the_log_of_another_cluster_is_refused_before_any_lease_is_taken(control_plane, admin):
    config = serving(name := unique("elsewhere"))
    running = Running(config, [Facts(epoch=Epoch("old", "some-other-uid", 0), config=config)])
    async with open_api(control_plane.kubeconfig, None) as api:
        with pytest.raises(LogRefused, match=r"belongs to another cluster.*some-other-uid"):
            await observe(running.watcher, running.step, api, "berth")
    assert await admin.list("Lease", fieldSelector=f"metadata.name=berth-{name}") == []
