import orjson
import pytest
import yaml

from berth_cli.plan import sources
from berth_testbed.objects import deployment, node, pod
from tests.plan.builders import api_object, changed, job, priority_class, stateful_set

OBJECTS = [node("n1"), pod("p")]
YAML = yaml.safe_dump_all(OBJECTS)
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}


def typed_list(obj):
    item = {field: value for field, value in obj.items() if field not in ("apiVersion", "kind")}
    return {"apiVersion": "v1", "kind": f"{obj['kind']}List", "items": [item]}


FORMS = {
    "documents": YAML.encode(),
    "a List": yaml.safe_dump(LIST).encode(),
    "typed lists": yaml.safe_dump_all(map(typed_list, OBJECTS)).encode(),
    "JSON": orjson.dumps(LIST),
    "a JSON array": orjson.dumps(OBJECTS),
    "JSON objects one after another": b"\n".join(
        orjson.dumps(o, option=orjson.OPT_INDENT_2) for o in OBJECTS
    ),
    "JSON with a byte order mark": b"\xef\xbb\xbf" + orjson.dumps(LIST),
    "helm output": f"---\n# Source: empty.yaml\n---\n# Source: a.yaml\n{YAML}---\n".encode(),
    "PowerShell's redirection": YAML.replace("\n", "\r\n").encode("utf-16"),
    "null fields": yaml.safe_dump_all(
        [
            node("n1"),
            changed(pod("p"), metadata={"labels": None}, spec={"affinity": None, "tolerations": None}),
        ]
    ).encode(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=list(FORMS))
def test_every_form_gives_the_same_plan(placed, save, data):
    assert placed(save("input", data)) == placed("-", input=data) == {"default/p": "n1"}


def test_a_folder_is_read_in_depth_without_hidden_or_foreign_files(run, placed, save):
    save("app/nodes.json", orjson.dumps(node("n1")))
    save("app/deep/er/pod.YML", pod("p"))
    save("app/.git/pod.yaml", pod("hidden"))
    save("app/._pod.yaml", b"\0\5")
    save("app/README.md", b"a: b: c")
    save("app/Chart.yaml", {"apiVersion": "v2", "name": "app"})
    save("app/values.yaml", {"kind": "Deployment", "replicaCount": 2})
    save("app/patch.yaml", [{"op": "remove", "path": "/spec"}])
    save("app/kustomization.yaml", {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"})
    assert placed("app") == {"default/p": "n1"}
    assert "3 not Kubernetes, 1 Kustomization" in run("app").stdout


def test_kinds_of_other_groups_are_skipped_and_counted(run, placed, save):
    volcano = job("j") | {"apiVersion": "batch.volcano.sh/v1alpha1"}
    knative = api_object("serving.knative.dev/v1", "Service", "s", spec={"selector": 3})
    save("a.yaml", node("n1"), volcano, knative, api_object("batch/v1", "CronJob", "c"))
    assert placed("a.yaml") == {}
    assert "1 Job, 1 Service, 1 CronJob" in run("a.yaml").stdout


def test_an_identical_repeat_counts_once(placed, save):
    assert len(placed(save("a.yaml", node("n1"), deployment("web", replicas=2)), "a.yaml")) == 2


def test_a_conflicting_repeat_names_both_files_and_the_field(run, save):
    result = run(save("a.yaml", deployment("web", replicas=2)), save("b.yaml", deployment("web", replicas=3)))
    assert result.exit_code == 2
    assert (
        "b.yaml: Deployment default/web: spec.replicas: differs from the same object in a.yaml"
        in result.stderr
    )


def test_the_namespace_option_applies_only_to_objects_without_one(placed, save):
    save("a.yaml", node("n1"), changed(pod("p"), metadata={"namespace": None}), pod("q", namespace="other"))
    assert set(placed("-n", "shop", "a.yaml")) == {"shop/p", "other/q"}
    assert set(placed("a.yaml", env={"BERTH_NAMESPACE": "shop"})) == {"shop/p", "other/q"}


@pytest.mark.parametrize("name", ["", "a/b"])
def test_an_impossible_namespace_is_refused(run, save, name):
    assert run("-n", name, save("a.yaml", *OBJECTS)).exit_code == 2


def test_generated_names_are_distinct(placed, save):
    hook = pod("p") | {"metadata": {"generateName": "hook-"}}
    assert set(placed(save("a.yaml", node("n1"), hook, hook))) == {"default/hook-gen1", "default/hook-gen2"}


BAD_LIMIT = [{"name": "c", "resources": {"limits": {"cpu": "lots"}}}]
BAD_CLAIMS = {"volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": {"accessModes": "x"}}]}
BAD_INPUT = {
    "line 2": b"a: b\n c: d",
    "no Kubernetes objects found": b"# nothing\n",
    "document 1: not a Kubernetes object": {"replicaCount": 2},
    "document 1: kind: is required": {"apiVersion": "v1", "metadata": {"name": "p"}},
    "document 1: kind: should be spelt Pod": pod("p") | {"kind": "pod"},
    "document 1: apiVersion: should be apps/v1": deployment("d") | {"apiVersion": "extensions/v1beta1"},
    "document 1, item 2: metadata.name: is required": LIST | {"items": [pod("p"), pod("")]},
    "document 1: metadata.name: should be ASCII with no space": node("n1\u00a0"),
    "document 1: kind: should be one word": node("n") | {"kind": "Node "},
    "document 1: kind: apps/v1 has no Deploymnet": deployment("d") | {"kind": "Deploymnet"},
    "Node n: status.allocatable.memory: should be a quantity": node("n", memory="4GB"),
    "Pod default/p: spec.containers: should be a list": pod("p", containers="c"),
    "Pod default/p: spec.containers[0].resources.limits.cpu: should be a": pod("p", containers=BAD_LIMIT),
    "Pod default/p: metadata.labels.version: should be a string": pod("p", labels={"version": 1}),
    'Pod default/p: spec.priorityClassName: the input has no PriorityClass "x"': pod(
        "p", priorityClassName="x"
    ),
    'Pod default/p: spec.runtimeClassName: the input has no RuntimeClass "x"': pod("p", runtimeClassName="x"),
    "PriorityClass c: value: should be a whole number": priority_class("c", "high"),
    "Deployment default/d: spec.replicas: should not be negative": deployment("d", replicas=-1),
    "Deployment default/d: spec.template.spec.containers[0].resources.requests.cpu": deployment("d", cpu="x"),
    "Deployment default/d: spec.selector: does not match": changed(
        deployment("d"), spec={"selector": {"matchLabels": {"app": "other"}}}
    ),
    "StatefulSet default/s: spec.volumeClaimTemplates[0].spec.accessModes": changed(
        stateful_set("s"), spec=BAD_CLAIMS
    ),
    "StatefulSet default/s: spec.replicas: brings the plan to 2,000,001 pods, over the limit": stateful_set(
        "s", replicas=2_000_001
    ),
    "Job default/j: spec.parallelism: brings the plan to": job("j", parallelism=2**31 - 1),
}


@pytest.mark.parametrize(("message", "document"), BAD_INPUT.items(), ids=list(BAD_INPUT))
def test_bad_input_gets_one_message_naming_its_place(run, save, message, document):
    result = run(save("a.yaml", document))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: a.yaml: {message}")
    assert result.stderr.count("\n") == 1


def test_an_empty_input_is_refused_unless_found_in_a_folder(run, save):
    nodes, empty = save("all/nodes.yaml", node("a")), save("all/empty.yaml", b"\n")
    assert run(nodes, "-", "--check", input="").stderr == "Error: standard input: is empty\n"
    assert run(nodes, empty, "--check").exit_code == 2
    assert run("all").exit_code == 0


def test_a_missing_file_is_named(run):
    result = run("absent.yaml")
    assert (result.exit_code, result.stderr) == (2, "Error: absent.yaml: No such file or directory\n")


@pytest.mark.parametrize("argument", ["a.yaml", "-"])
def test_an_oversized_file_is_refused(run, save, monkeypatch, argument):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 100)
    save("a.yaml", *OBJECTS)
    result = run(argument, input=YAML)
    assert result.exit_code == 2
    assert "larger than the limit of 100 bytes" in result.stderr
