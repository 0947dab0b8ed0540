"""The bed's components are real and work together."""

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from berth_testbed import ApiError, eventually
from berth_testbed.objects import anti_affinity, deployment, node


async def test_a_deployment_is_scheduled_and_outlives_the_api_server(fresh_control_plane):
    plane = fresh_control_plane
    plane.controller_manager()
    plane.kube_scheduler()
    async with plane.client() as api:
        web = deployment("web", replicas=2, affinity=anti_affinity({"app": "web"}))
        await api.create_all([node("a"), node("b"), web])

        async def one_pod_on_each_node():
            return {pod["spec"].get("nodeName") for pod in await api.list("Pod")} == {"a", "b"}

        await eventually(one_pod_on_each_node, timeout=90)
        await api.patch("Node", "a", {"status": {"allocatable": {"cpu": "1"}}}, subresource="status")
        await api.delete("Node", "b")
        await api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}})
        token = await api.service_account_token("nobody")

    plane.restart_api_server()

    async with plane.client() as api, plane.client(token) as nobody:
        seen = [
            (kind, found["status"]["allocatable"]["cpu"])
            async for kind, found in api.watch("Node", timeoutSeconds="1")
        ]
        assert seen == [("ADDED", "1")]
        with pytest.raises(ApiError, match=r"403.*system:serviceaccount:default:nobody"):
            await nobody.get("Node", "a")


async def test_the_broker_keeps_a_topic(kafka):
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.address)
    await admin.start()
    try:
        await admin.create_topics([NewTopic("testbed-probe", 1, 1)])

        async def listed():
            return "testbed-probe" in await admin.list_topics()

        await eventually(listed)
    finally:
        await admin.close()
