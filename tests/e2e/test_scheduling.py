"""Berth's real processes schedule a real cluster, on either log."""

import pytest

from berth_testbed import eventually
from berth_testbed.stack import STAGES, Stack
from tests.e2e.helpers import measured
from tests.e2e.scenario import schedules_a_deployment_and_an_oversized_pod


@pytest.mark.parametrize("log", ["kafka", "embedded"])
async def test_a_deployment_is_spread_and_an_oversized_pod_waits_for_a_node(
    request, fresh_control_plane, log
):
    plane = fresh_control_plane
    plane.controller_manager()
    with Stack(plane, request.getfixturevalue("kafka") if log == "kafka" else None) as stack:
        async with plane.client() as api:
            await schedules_a_deployment_and_an_oversized_pod(api)

        await stack.ready()
        for stage in STAGES:
            (copy,) = stack.running(stage)
            for probe in ("/healthz", "/readyz"):
                reply = await copy.get(probe)
                assert reply.status == 200
                assert f"{stage}: active" in reply.text
        attempts = "scheduler_schedule_attempts_total"

        async def all_are_counted():
            return await measured(stack, attempts, result="scheduled") == 7

        await eventually(all_are_counted)
        assert await measured(stack, attempts, result="unschedulable") >= 1

        stack.stop()
        for copy in stack.copies:
            assert copy.process.returncode == 0
            assert "Traceback" not in copy.process.output()
            assert plane.token not in copy.process.output()
