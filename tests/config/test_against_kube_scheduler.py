"""The real kube-scheduler accepts and refuses the same files, and ends up with the same plugins."""

import json
import subprocess

import pytest

from berth.config.file import load_config
from berth.config.model import DEFAULT_FILTERS, DEFAULT_WEIGHTS
from berth_testbed import program
from tests.config.cases import HEADER, INVALID, PROFILES
from tests.translate.builders import table


@pytest.fixture
def completed(tmp_path):
    return tmp_path / "completed.yaml"


@pytest.fixture
def kube_scheduler(control_plane, tmp_path, completed):
    """Has it build its plugins from a file, write the file back with every default filled in, and exit."""

    def run(fields):
        path = tmp_path / "given.json"
        connection = {"clientConnection": {"kubeconfig": str(control_plane.kubeconfig)}}
        path.write_text(json.dumps(HEADER | connection | fields))
        options = [f"--config={path}", f"--write-config-to={completed}", "--secure-port=0"]
        command = [program("kube-scheduler"), *options, "--v=2", "--logging-format=json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(("fields", "expected"), **table(PROFILES))
def test_same_profile(kube_scheduler, completed, fields, expected):
    result = kube_scheduler(fields)
    assert result.returncode == 0, result.stderr
    [running] = [json.loads(line)["Plugins"] for line in result.stderr.splitlines() if '"Plugins"' in line]
    filters, scores, last_resorts = (
        running[point]["Enabled"] or [] for point in ("Filter", "Score", "PostFilter")
    )
    assert tuple(each["Name"] for each in filters if each["Name"] in DEFAULT_FILTERS) == expected.filters
    assert {
        each["Name"]: each["Weight"] for each in scores if each["Name"] in DEFAULT_WEIGHTS
    } == expected.weights
    assert any(each["Name"] == "DefaultPreemption" for each in last_resorts) == expected.preemption
    assert load_config(completed, None)[0].profiles == {"default-scheduler": expected}


@pytest.mark.parametrize("name", INVALID)
def test_refused_there_too(kube_scheduler, name):
    assert kube_scheduler(INVALID[name][0]).returncode != 0
