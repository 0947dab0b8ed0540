"""What the manifests mean to a real API server."""

import ssl
from functools import partial

import aiohttp
import pytest

from berth_testbed import ApiError, ControlPlane, eventually
from berth_testbed.objects import namespace, pod
from berth_testbed.stack import STAGES
from berth_watcher.translate.resources import RESOURCES
from tests.deploy.kubelet import NAMESPACE, ROOT, apply, build

STACKS = ["k8s", "k8s/overlays/existing-kafka", "k8s/overlays/default-scheduler"]
OPT_IN = "k8s/overlays/namespace-opt-in"
ADMISSION_POLICIES = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_server_args=ADMISSION_POLICIES) as plane:
        yield plane


@pytest.fixture
async def api(plane):
    async with plane.client() as api:
        yield api


async def admitted(api, new):
    path = f"/api/v1/namespaces/{new['metadata']['namespace']}/pods"
    return await api.request("POST", path, new, query={"dryRun": "All"})


def test_every_overlay_is_tested():
    overlays = {str(path.relative_to(ROOT)) for path in (ROOT / "k8s/overlays").iterdir()}
    assert overlays == {*STACKS[1:], OPT_IN}


@pytest.mark.parametrize("stack", STACKS)
async def test_it_applies_and_its_pods_are_restricted(api, stack):
    await apply(api, stack)
    with pytest.raises(ApiError, match=r"violates PodSecurity.*restricted"):
        await admitted(api, pod("ordinary", namespace=NAMESPACE))
    deployments = {
        each["metadata"]["name"]: each["spec"] for each in build(stack) if each["kind"] == "Deployment"
    }
    budgets = [each["spec"]["selector"] for each in build(stack) if each["kind"] == "PodDisruptionBudget"]
    assert deployments.keys() >= set(STAGES)
    for name, deployment in deployments.items():
        spec = deployment["template"]["spec"]
        metadata = {"name": name, "namespace": NAMESPACE, **deployment["template"]["metadata"]}
        await eventually(partial(is_admitted, api, {"metadata": metadata, "spec": spec}))
        assert (spec["serviceAccountName"], spec["enableServiceLinks"]) == (name, False)
        assert spec["automountServiceAccountToken"] == (name in ("watcher", "binder", "bootstrap"))
        assert name == "kafka" or (deployment["replicas"] == 2 and deployment["selector"] in budgets)
        for container in (*spec.get("initContainers", ()), *spec["containers"]):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["resources"]["requests"].keys() >= {"cpu", "memory"}


async def is_admitted(api, new):
    """A refusal may pass: admission hears of the PriorityClass a moment after it is stored."""
    try:
        return await admitted(api, new)
    except ApiError as refusal:
        raise AssertionError(refusal) from None


async def rights(plane, api, account, where):
    """What the API server says the account may do, as (verb, group, resource, name)."""
    async with plane.client(await api.service_account_token(account, namespace=NAMESPACE)) as own:
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        review = await own.request("POST", path, {"spec": {"namespace": where}})
    return {
        (verb, group, resource, name)
        for rule in review["status"]["resourceRules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        if not resource.startswith("selfsubject")
    }


async def test_only_the_binder_can_write_workloads(plane, api):
    await apply(api, "k8s")
    watched = [(each.api_version.rpartition("/")[0], each.plural) for each in RESOURCES]
    expected = {
        "watcher": {(verb, *resource, "") for verb in ("list", "watch") for resource in watched}
        | {("get", "", "namespaces", "kube-system")},
        "binder": {
            ("get", "", "pods", ""),
            ("delete", "", "pods", ""),
            ("create", "", "pods/binding", ""),
            ("patch", "", "pods/status", ""),
            ("patch", "", "persistentvolumes", ""),
            ("patch", "", "persistentvolumeclaims", ""),
            ("create", "events.k8s.io", "events", ""),
            ("patch", "events.k8s.io", "events", ""),
        },
    }
    in_one_namespace = {
        ("watcher", "kube-system"): {
            (verb, "coordination.k8s.io", "leases", "berth-berth") for verb in ("get", "update")
        },
        ("kafka", NAMESPACE): {(verb, "", "secrets", "berth-kafka") for verb in ("get", "patch")},
    }

    async def has_only_these(account, where):
        wanted = expected.get(account, set()) | in_one_namespace.get((account, where), set())
        assert await rights(plane, api, account, where) == wanted, (account, where)
        return True

    for account in (*STAGES, "kafka"):
        for where in ("default", "kube-system", NAMESPACE):
            await eventually(partial(has_only_these, account, where))


@pytest.mark.parametrize(
    ("account", "method", "path", "schema"),
    [
        ("binder", "POST", "/api/v1/namespaces/default/pods/web/binding", "berth-scheduling"),
        ("watcher", "GET", "/api/v1/nodes", "berth-scheduling"),
        ("watcher", "PUT", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/x", "berth-leases"),
    ],
)
async def test_binds_and_leases_have_flows_of_their_own(plane, api, account, method, path, schema):
    await apply(api, "k8s")
    headers = {"Authorization": f"Bearer {await api.service_account_token(account, namespace=NAMESPACE)}"}
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file))
    uid = (await api.get("FlowSchema", schema))["metadata"]["uid"]
    async with aiohttp.ClientSession(plane.url, connector=connector, headers=headers) as session:

        async def is_matched():
            async with session.request(method, path, json={}) as response:
                return response.headers["X-Kubernetes-PF-FlowSchema-UID"] == uid

        await eventually(is_matched)


async def test_a_labelled_namespace_opts_in_and_a_broken_policy_lets_pods_through(api):
    label = {"berth.dev/schedule": "true"}
    await api.create_all([namespace("in", labels=label), namespace("out")])
    await api.patch("Namespace", "kube-system", {"metadata": {"labels": label}})
    await apply(api, OPT_IN)

    async def scheduler_of(where, **spec):
        return (await admitted(api, pod("web", namespace=where, **spec)))["spec"]["schedulerName"]

    async def goes_to(scheduler):
        return await scheduler_of("in") == scheduler

    await eventually(lambda: goes_to("berth"))
    assert await scheduler_of("in", schedulerName="another") == "another"
    assert await scheduler_of("in", nodeName="chosen") == "default-scheduler"
    assert await scheduler_of("out") == "default-scheduler"
    assert await scheduler_of("kube-system") == "default-scheduler"

    failing = "[JSONPatch{op: 'replace', path: '/spec/schedulerName', value: string(1 / 0)}]"
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": failing}}]
    await api.patch("MutatingAdmissionPolicy", "berth-namespace-opt-in", {"spec": {"mutations": mutations}})
    await eventually(lambda: goes_to("default-scheduler"))
