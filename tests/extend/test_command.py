"""An added stage as a command, and inline stages in `berth plan`."""

import json

import pytest
from click.testing import CliRunner

from berth.extend import Observer, Topic
from berth_cli import extend
from berth_cli.live import process
from berth_cli.main import berth
from berth_testbed.objects import node, pod
from tests.config.cases import HEADER, args


@pytest.fixture(autouse=True)
def _leave_this_process_alone(monkeypatch):
    monkeypatch.setattr(process, "set_up_logs", lambda level: None)


def observer(**declared):
    return type("Mine", (Observer,), {"observe": None, **declared})


@pytest.mark.parametrize(
    ("declared", "says"),
    [
        ({"topics": [Topic.STATUS]}, "Mine.name: should be up to 63"),
        ({"name": "binder", "topics": [Topic.STATUS]}, "binder is one of Berth's own stages"),
        ({"name": "mine"}, "Mine.topics: should be a list"),
        ({"name": "mine", "topics": Topic.STATUS}, "Mine.topics: should be a list"),
        ({"name": "mine", "topics": ["decision"]}, "'decision' is not a valid Topic"),
    ],
)
def test_a_wrong_declaration_is_named(tmp_path, declared, says):
    result = CliRunner().invoke(extend.command(observer(**declared)), ["--log", str(tmp_path / "log.db")])
    assert result.exit_code == 2
    assert says in result.output


def test_variables_reach_the_stages_own_options_and_berths(tmp_path):
    given, file = {}, tmp_path / "notes.txt"
    file.write_text("These are not a log. " * 20)
    stage = observer(name="mine", topics=[Topic.STATUS], __init__=lambda self, **own: given.update(own))
    command = extend.command(stage, extend.option("--web-hook"))
    result = CliRunner().invoke(command, env={"BERTH_WEB_HOOK": "here", "BERTH_LOG": str(file)})
    assert given == {"web_hook": "here"}
    assert (result.exit_code, result.stderr) == (1, f"Error: {file} is not a Berth log\n")


def test_a_plan_does_not_skip_an_inline_stage(tmp_path):
    config, manifests = tmp_path / "config.json", tmp_path / "cluster.json"
    config.write_text(json.dumps(HEADER | args("InlineStages", stages=[{"name": "cheaper-nodes"}])))
    items = [node("a"), *(pod(f"web-{n}") for n in range(600)), pod("other", schedulerName="other")]
    manifests.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    result = CliRunner().invoke(berth, ["plan", str(manifests), "--config", str(config), "-o", "json"])
    plan = json.loads(result.stdout)
    assert [each["name"] for each in plan["placements"]] == ["other"]
    assert len(plan["pending"]) == 600
    assert all("inline stage cheaper-nodes" in each["message"] for each in plan["pending"])
