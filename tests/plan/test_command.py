import os
import pty
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import orjson

from berth_testbed.objects import deployment, node, pod

SHOP = Path(__file__).resolve().parents[2] / "examples" / "shop"
COMMAND = [sys.executable, "-c", "from berth_cli.plan.command import plan; plan()"]


def test_the_example_keeps_its_promises(run, placed):
    nodes = placed(SHOP)

    def of(workload):
        return [name for key, name in nodes.items() if key.startswith(f"shop/{workload}-")]

    assert Counter(name[5] for name in of("web")) == {"a": 3, "b": 3, "c": 3}
    assert sorted(name[5] for name in of("db")) == ["a", "b", "c"]
    assert len(set(of("cache")) & set(of("web"))) == 4
    assert len(set(of("logs"))) == 6
    assert of("reports") == ["node-c2"] * 3
    text = run(SHOP).stdout
    assert "eu-1a 3, eu-1b 3, eu-1c 3" in text
    assert "Pod shop/recommender (1 pod)\n  0/6 nodes are available: " in text
    assert text.endswith("25 pods placed, 1 pending, 0 evicted, in a cluster of 6 nodes.\n")


def test_json_has_the_documented_shape(run, save):
    report = orjson.loads(run("-o", "json", save("a.yaml", node("n"), pod("p"), pod("big", cpu=9))).stdout)
    assert report["pending"][0].pop("message").startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert report == {
        "placements": [{"namespace": "default", "name": "p", "node": "n"}],
        "pending": [{"namespace": "default", "name": "big", "reason": "Unschedulable"}],
        "evictions": [],
        "bindings": [],
    }


def test_check_fails_only_when_a_pod_stays_pending(run, save):
    assert run(SHOP).exit_code == 0
    assert run("--check", SHOP).exit_code == run(SHOP, env={"BERTH_CHECK": "1"}).exit_code == 1
    assert run("--check", save("a.yaml", node("n"), pod("p"))).exit_code == 0


def test_a_configuration_applies_and_a_bad_one_is_refused(run, placed, save):
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    strategy = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    save(
        "pack.yaml",
        header | {"profiles": [{"schedulerName": "default-scheduler", "pluginConfig": [strategy]}]},
    )
    save("a.yaml", node("empty"), node("busy"), pod("old", cpu=2, memory="8Gi", nodeName="busy"), pod("p"))
    assert placed("a.yaml") == {"default/p": "empty"}
    assert placed("--config", "pack.yaml", "a.yaml") == {"default/p": "busy"}
    result = run("--config", save("bad.yaml", header | {"profiles": 3}), "a.yaml")
    assert result.exit_code == 2
    assert "bad.yaml" in result.stderr


def test_the_summary_of_a_large_cluster_is_short(run, save):
    nodes = [node(f"n{n}", zone=f"z{n % 30}") for n in range(300)]
    workloads = [deployment(f"w{n}", replicas=10) for n in range(50)]
    misfits = [pod(f"m{n}", resources={f"example.com/r{n}": 1}) for n in range(50)]
    text = run(save("a.json", orjson.dumps([*nodes, *workloads, *misfits]))).stdout
    assert len(text.splitlines()) < 150
    assert "... and 80 more" in text
    assert "500 pods placed, 50 pending" in text


def test_names_cannot_drive_the_terminal(run, save):
    hostile, shown = "[red]\x1b]0;x\x07\n", r"[red]\x1b]0;x\x07\n"
    objects = [
        node("[bold]n", zone=hostile),
        pod("p"),
        pod("q", nodeName=hostile),
        pod("r"),
    ]
    objects.append(pod("s", resources={f"a/{hostile}": 1}))
    text = run(save("a.yaml", *objects), color=True).stdout
    assert "[bold]n" in text
    assert f"nodes that the input lacks: {shown}" in text
    assert "\x07" not in text
    assert shown in run(save("b.yaml", pod("p", labels={hostile: 1}))).stderr


def test_output_is_the_same_in_every_process():
    outputs = {
        subprocess.check_output([*COMMAND, "-o", "json", SHOP], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_a_small_plan_loads_no_network_library_and_no_progress_bar():
    report = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], SHOP], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"aiohttp", "aiokafka", "kubernetes_asyncio", "rich.progress"}


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    file = tmp_path / "a.json"
    file.write_bytes(
        orjson.dumps([node("n", cpu=900, memory="9Ti", pods=9000), deployment("d", replicas=2000)])
    )
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, file], stdout=subprocess.PIPE, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert b"2,000 pods placed" in process.stdout.read()
    assert b"Placing pods" in shown


def test_a_failing_rule_leaves_its_pod_pending_and_the_json_whole(run, save, monkeypatch):
    monkeypatch.setattr("berth_replica_assigner.batches.plan_replicas", lambda *_: 1 / 0)
    result = run("-o", "json", save("a.yaml", node("n"), pod("p")))
    assert [pending["reason"] for pending in orjson.loads(result.stdout)["pending"]] == ["SchedulerError"]
