"""Installed outside the checkout, with only the dependencies it declares, Berth plans and schedules."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from berth_testbed.stack import Stack
from tests.e2e.scenario import schedules_a_deployment_and_an_oversized_pod

pytestmark = pytest.mark.long

CHECKOUT = Path(__file__).parents[2]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(params=["wheel", "git"])
def berth(request, tmp_path, monkeypatch):
    """The git URL gives the last commit, and the wheel the working tree."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    requirement = f"git+{CHECKOUT.as_uri()}"
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", CHECKOUT)
        (requirement,) = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", requirement)
    shutil.copytree(CHECKOUT / "examples" / "shop", "shop")
    return tmp_path / "venv" / "bin" / "berth"


async def test_an_installed_berth_plans_and_runs(berth, fresh_control_plane):
    assert json.loads(run(berth, "plan", "shop", "-o", "json"))["placements"]
    fresh_control_plane.controller_manager()
    with Stack(fresh_control_plane, berth=berth):
        async with fresh_control_plane.client() as api:
            await schedules_a_deployment_and_an_oversized_pod(api)
