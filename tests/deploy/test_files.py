"""The alert rules, the compose file and the image, as far as they can be checked without running them."""

import json
import os
import re
import subprocess
import tomllib

import yaml
from prometheus_client.metrics import MetricWrapperBase

from berth import __version__, metrics
from berth_testbed import program
from berth_testbed.install import KAFKA_VERSION
from berth_testbed.stack import STAGES
from tests.deploy.kubelet import ROOT, build

[ALERTS] = yaml.safe_load((ROOT / "k8s/monitoring/alerts.yaml").read_text())["groups"]
MANUAL = (ROOT / "docs/operations.md").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
METRICS = {
    family.name + ("_total" if family.type == "counter" else "")
    for metric in vars(metrics).values()
    if isinstance(metric, MetricWrapperBase)
    for family in metric.describe()
}


def compose(**environment):
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_every_alert_names_metrics_that_exist_and_is_in_the_manual():
    for rule in ALERTS["rules"]:
        named = set(re.findall(r"\b(?:berth|scheduler)_\w+", rule["expr"]))
        assert named
        assert named <= METRICS
        assert f"### {rule['alert']}\n" in MANUAL


def test_the_manual_lists_every_metric():
    assert set(re.findall(r"`((?:berth|scheduler|rest_client)_\w+)`", MANUAL)) == METRICS


def test_compose_publishes_nothing_and_gives_the_kubeconfig_to_two_services(tmp_path):
    kubeconfig = str(tmp_path / "kubeconfig")
    services = compose(BERTH_KUBECONFIG=kubeconfig)
    assert services.keys() == {"kafka", *STAGES}
    assert not any("ports" in service or "network_mode" in service for service in services.values())
    for stage in STAGES:
        assert services[stage]["command"] == ["serve", stage]
        mounted = [volume["source"] for volume in services[stage].get("volumes", ())]
        assert mounted == ([kubeconfig] if stage in ("watcher", "binder") else [])


def test_every_image_is_this_release_or_the_tested_kafka():
    built = yaml.safe_dump(build("k8s/overlays/default-scheduler"))
    images = {*re.findall(r"image: (\S+)", built), *(service["image"] for service in compose().values())}
    assert images == {f"berth:{__version__}", f"apache/kafka:{KAFKA_VERSION}"}


def test_the_build_context_has_all_that_the_wheel_needs():
    kept = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {package.partition("/")[0] for package in packages} | {PROJECT["project"]["readme"]}
    assert needed <= kept
    assert [name for name in kept if not (ROOT / name).exists()] == []
