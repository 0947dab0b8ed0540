"""Finding and renewing credentials, judged by who the real API server says we are."""

import asyncio
import json
import os
import subprocess

import pytest
from kubernetes_asyncio.config import incluster_config
from yarl import URL

from berth import clock
from berth.kube.client import NoCredentials, open_api
from berth.kube.credentials import Credentials
from berth_testbed import ControlPlane


def openssl(directory, arguments):
    key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    subprocess.run(["openssl", *f"{key} {arguments}".split()], cwd=directory, check=True, capture_output=True)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    openssl(directory, "-subj /CN=authority -keyout ca.key -out ca.crt")
    for name in ("first", "second"):
        openssl(directory, f"-subj /CN={name} -CA ca.crt -CAkey ca.key -keyout {name}.key -out {name}.crt")
    openssl(directory, "-subj /CN=unknown -keyout unknown.key -out unknown.crt")
    return directory


@pytest.fixture(scope="module")
def plane(certificates):
    with ControlPlane(api_server_args=[f"--client-ca-file={certificates / 'ca.crt'}"]) as plane:
        yield plane


@pytest.fixture(scope="module")
def identities(plane, certificates):
    """What an exec plugin would say for each name, as a token and as a certificate."""

    async def token(name):
        async with plane.client() as admin:
            await admin.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
            return {"token": await admin.service_account_token(name)}

    def certificate(name):
        return {
            "clientCertificateData": (certificates / f"{name}.crt").read_text(),
            "clientKeyData": (certificates / f"{name}.key").read_text(),
        }

    return {
        "token": {name: asyncio.run(token(name)) for name in ("first", "second")}
        | {"unknown": {"token": "x"}},
        "certificate": {name: certificate(name) for name in ("first", "second", "unknown")},
    }


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip(seconds):
        monkeypatch.setattr(clock, "now", lambda before=clock.now: before() + seconds)

    return skip


def kubeconfig(file, user, *, name="c", **cluster):
    config = {
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(config))
    return file


def reaching(plane):
    return {"server": plane.url, "certificate-authority": str(plane.ca_file)}


class Plugin:
    """A real exec plugin, named relative to its kubeconfig, that says what it is told to."""

    VERSION = "client.authentication.k8s.io/v1"

    def __init__(self, directory, plane):
        self.directory = directory
        script = directory / "plugin"
        script.write_text('#!/bin/sh\ncd "$(dirname "$0")"\necho >> runs\ncat answer\n')
        script.chmod(0o700)
        user = {"exec": {"apiVersion": self.VERSION, "command": "./plugin"}}
        self.kubeconfig = kubeconfig(directory / "config", user, **reaching(plane))

    def says(self, status, lifetime=None):
        if lifetime:
            status = status | {"expirationTimestamp": clock.timestamp(clock.now() + lifetime)}
        answer = {"apiVersion": self.VERSION, "kind": "ExecCredential", "status": status}
        (self.directory / "answer").write_text(json.dumps(answer))

    @property
    def runs(self):
        return len((self.directory / "runs").read_text())


async def who(api):
    reply = await api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return reply.json()["status"]["userInfo"]["username"].split(":")[-1] if reply.ok else reply.status


@pytest.mark.parametrize("kind", ["token", "certificate"])
async def test_a_plugin_is_asked_again_before_its_answer_expires(
    plane, identities, tmp_path, skip_ahead, kind
):
    plugin = Plugin(tmp_path, plane)
    plugin.says(identities[kind]["first"], lifetime=900)
    async with open_api(plugin.kubeconfig, None) as api:
        plugin.says(identities[kind]["second"], lifetime=9000)
        skip_ahead(300)
        assert await who(api) == "first"
        skip_ahead(500)
        assert (await who(api), await who(api), plugin.runs) == ("second", "second", 2)


@pytest.mark.parametrize("kind", ["token", "certificate"])
async def test_a_plugin_is_asked_once_after_many_401s(plane, identities, tmp_path, kind):
    plugin = Plugin(tmp_path, plane)
    plugin.says(identities[kind]["unknown"])
    async with open_api(plugin.kubeconfig, None) as api:
        plugin.says(identities[kind]["first"])
        assert await asyncio.gather(*(who(api) for _ in range(10))) == ["first"] * 10
        assert plugin.runs == 2


async def test_a_plugin_that_stays_wrong_is_not_run_for_every_request(plane, identities, tmp_path):
    plugin = Plugin(tmp_path, plane)
    plugin.says(identities["token"]["unknown"])
    async with open_api(plugin.kubeconfig, None) as api:
        assert ([await who(api) for _ in range(3)], plugin.runs) == ([401] * 3, 2)


async def test_a_failing_plugin_leaves_working_credentials_in_use(plane, identities, tmp_path, skip_ahead):
    plugin = Plugin(tmp_path, plane)
    plugin.says(identities["token"]["first"], lifetime=900)
    async with open_api(plugin.kubeconfig, None) as api:
        plugin.says({})
        skip_ahead(800)
        assert (await who(api), plugin.runs) == ("first", 2)


@pytest.mark.parametrize("in_cluster", [False, True], ids=["tokenFile", "in-cluster"])
async def test_a_token_file_is_read_again(plane, identities, tmp_path, monkeypatch, skip_ahead, in_cluster):
    token = tmp_path / "token"
    if in_cluster:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", URL(plane.url).host)
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(URL(plane.url).port))
        monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
        monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(plane.ca_file))
    else:
        kubeconfig(tmp_path / ".kube/config", {"tokenFile": str(token)}, **reaching(plane))
    token.write_text(identities["token"]["first"]["token"] + "\n")
    async with open_api(None, None) as api:
        assert await who(api) == "first"
        token.write_text(identities["token"]["second"]["token"])
        skip_ahead(61)
        assert await who(api) == "second"


@pytest.mark.parametrize("edit", [{"name": "other"}, {"server": "https://127.0.0.1:1"}], ids=str)
async def test_another_clusters_credentials_are_never_taken_up(plane, identities, tmp_path, skip_ahead, edit):
    file = kubeconfig(tmp_path / "config", identities["token"]["first"], **reaching(plane))
    async with open_api(file, None) as api:
        kubeconfig(file, identities["token"]["second"], **reaching(plane) | edit)
        skip_ahead(61)
        assert await who(api) == "first"


async def test_the_first_file_in_kubeconfig_names_the_context(tmp_path, monkeypatch):
    files = [kubeconfig(tmp_path / name, {}, name=name, server=f"https://{name}.invalid") for name in "ab"]
    (tmp_path / "empty").touch()
    listed = [tmp_path / "absent", tmp_path / "empty", *files]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, listed)))
    assert (await Credentials.find(None, None)).access.server == "https://a.invalid"
    assert (await Credentials.find(None, "b")).access.server == "https://b.invalid"


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("a.invalid", True), ("b.invalid", False), ("192.0.2.1", False), ("127.0.0.1", False)],
)
async def test_proxy_variables_mean_what_they_do_for_kubectl(tmp_path, monkeypatch, host, proxied):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "b.invalid, 192.0.2.0/24")
    found = await Credentials.find(kubeconfig(tmp_path / "config", {}, server=f"https://{host}"), None)
    assert found.access.proxy == (URL("http://proxy.invalid:3128") if proxied else None)


async def test_no_configuration_says_where_it_looked():
    with pytest.raises(NoCredentials, match=r"no kubeconfig at ~/\.kube/config"):
        await Credentials.find(None, None)


EXEC = {"apiVersion": Plugin.VERSION, "command": "sh"}
SERVER = {"server": "https://a.invalid"}
UNUSABLE = {
    "no server": ({}, {"tls-server-name": "a"}, "server must be a URL"),
    "an empty cluster": ({}, {}, "an entry is empty"),
    "a missing authority": ({}, SERVER | {"certificate-authority": "gone.crt"}, "gone.crt"),
    "a missing plugin": ({"exec": EXEC | {"command": "no-such-plugin"}}, SERVER, "no-such-plugin"),
    "a failing plugin": ({"exec": EXEC | {"args": ["-c", "echo log in >&2; exit 1"]}}, SERVER, "log in"),
    "a broken entry": ({"token": "s3cret", "exec": EXEC | {"env": [{"name": "A"}]}}, SERVER, "key value"),
}


@pytest.mark.parametrize(("user", "cluster", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
async def test_an_unusable_kubeconfig_is_named_with_its_fault_and_no_secret(tmp_path, user, cluster, cause):
    file = kubeconfig(tmp_path / "config", user, **cluster)
    with pytest.raises(NoCredentials, match=f"{file}: .*{cause}") as error:
        await Credentials.find(file, None)
    assert "s3cret" not in str(error.value)
