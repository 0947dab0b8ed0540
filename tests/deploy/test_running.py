"""Each service with its own account's token and its manifest's arguments, environment and volumes."""

import json
import re
import subprocess

import pytest
import yaml

from berth.log.interface import LogError, LogRefused
from berth.log.kafka import open_kafka
from berth.log.settings import KafkaSettings
from berth_testbed import eventually
from berth_testbed.objects import node, pod
from berth_testbed.secure_kafka import SecureKafka
from berth_testbed.stack import BERTH, STAGES
from tests.deploy.kubelet import NAMESPACE, ROOT, Kubelet, apply
from tests.e2e.scenario import PATIENCE, bound, node_of, schedules_a_deployment_and_an_oversized_pod

DISK = {"ephemeral-storage": "100Gi"}


@pytest.fixture
async def api(fresh_control_plane):
    async with fresh_control_plane.client() as api:
        yield api


async def start_services(kubelet):
    for stage in STAGES:
        await kubelet.start(stage)
    for stage in STAGES:
        await kubelet.passes_its_probes(stage)


def status(environment, *args):
    command = [BERTH, "status", *args]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)


async def test_the_default_stack_schedules_on_its_own_closed_broker(fresh_control_plane, api):
    fresh_control_plane.controller_manager()
    await apply(api, "k8s")
    with Kubelet(fresh_control_plane, api) as kubelet:
        await kubelet.start_broker()
        await start_services(kubelet)
        await schedules_a_deployment_and_an_oversized_pod(api, "berth")
        assert not [stage for stage in STAGES if "forbidden" in kubelet.processes[stage].output()]

        guess = {"sasl_mechanism": "SCRAM-SHA-512", "username": "berth-binder", "password": "berth"}
        for settings, kind, message in (({}, LogError, "need SASL"), (guess, LogRefused, "the password")):
            with pytest.raises(kind, match=message):
                async with open_kafka(KafkaSettings(kubelet.broker, **settings)):
                    pass

        # As `kubectl exec` would run it, in a pod that has no token.
        inside = kubelet.environments["queue-sorter"]
        await eventually(lambda: status(inside).returncode == 0, PATIENCE)
        stages = json.loads(status(inside, "-o", "json").stdout)["stages"]
        assert [stage["stage"] for stage in stages if stage["active"]] == list(STAGES)
        # Twice, to show that the first look created nothing.
        for _ in range(2):
            mistyped = status(inside, "--stack", "berht")
            assert (mistyped.returncode, "has no topic berht.cluster" in mistyped.stderr) == (2, True)

        served = "".join([await kubelet.get(stage, "/metrics") for stage in STAGES])
        [group] = yaml.safe_load((ROOT / "k8s/monitoring/alerts.yaml").read_text())["groups"]
        selectors = set(re.findall(r"berth_\w+\{[^}]+\}", "".join(rule["expr"] for rule in group["rules"])))
        assert selectors
        assert [selector for selector in selectors if f"\n{selector} " not in served] == []

        # Neither applying again nor a new broker pod may change the passwords that the services hold.
        before = await api.get("Secret", "berth-kafka", namespace=NAMESPACE)
        assert len(set(before["data"].values())) == len(STAGES)
        kubelet.processes["kafka"].kill()
        await apply(api, "k8s")
        (await kubelet.start("kafka")).kill()
        assert (await api.get("Secret", "berth-kafka", namespace=NAMESPACE))["data"] == before["data"]


class KafkaWithoutAcls(SecureKafka):
    def _settings(self):
        return super()._settings() | {"allow.everyone.if.no.acl.found": "true"}


async def test_the_stack_schedules_on_an_existing_kafka_over_tls(fresh_control_plane, api):
    passwords = {stage: f"secret-of-{stage}" for stage in STAGES}
    users = {f"berth-{stage}": password for stage, password in passwords.items()}
    await apply(api, "k8s/overlays/existing-kafka")
    with KafkaWithoutAcls(users) as broker, Kubelet(fresh_control_plane, api) as kubelet:
        data = {"servers": broker.addresses["SASL"], "ca.crt": broker.ca_file.read_text(), **passwords}
        metadata = {"name": "berth-kafka", "namespace": NAMESPACE}
        await api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        await start_services(kubelet)
        await api.create_all([node("only"), pod("web", schedulerName="berth")])
        assert await bound(api, "web") == "only"


async def test_as_the_only_scheduler_the_stack_and_its_bootstrap_place_each_other(fresh_control_plane, api):
    fresh_control_plane.controller_manager()
    await api.create_all(node(name, labels={"kubernetes.io/os": "linux"}, resources=DISK) for name in "ab")
    await apply(api, "k8s/overlays/default-scheduler")

    async def placed(names, count):
        pods = await api.list("Pod", labelSelector=f"app.kubernetes.io/name in ({names})")
        return len(pods) == count and all(map(node_of, pods)) and pods

    with Kubelet(fresh_control_plane, api) as kubelet:
        await kubelet.start("bootstrap")
        await kubelet.passes_its_probes("bootstrap")
        pods = await eventually(lambda: placed("berth, kafka", 11), PATIENCE)
        # The two copies of each service are on different nodes.
        assert len({(each["spec"]["serviceAccountName"], node_of(each)) for each in pods}) == 11
        kubelet.processes["bootstrap"].stop()

        await kubelet.start_broker()
        await start_services(kubelet)
        await eventually(lambda: placed("berth-bootstrap", 2), PATIENCE)
        lease = await api.get("Lease", "kube-scheduler", namespace="kube-system")
        assert lease["spec"]["holderIdentity"].startswith("berth/berth/")
