"""A real Kubernetes control plane without kubelets: Node objects are all the nodes there are."""

import base64
import json
import secrets
import shutil
import ssl
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from berth_testbed.client import Client
from berth_testbed.install import program
from berth_testbed.process import LOOPBACK, Process, free_port
from berth_testbed.sandbox import Sandbox

LIFTED_CLIENT_LIMIT = 100_000


class ControlPlane(Sandbox):
    """etcd and kube-apiserver with RBAC on. `etcd_data` starts it from a copy made by `save_etcd_data`."""

    etcd: Process
    api_server: Process
    kubeconfig: Path

    def __init__(self, *, api_server_args: Sequence[str] = (), etcd_data: Path | None = None) -> None:
        self._api_server_args = api_server_args
        self._etcd_data = etcd_data
        self._port = free_port()
        self._etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self.url = f"https://{LOOPBACK}:{self._port}"
        self.token = secrets.token_hex(16)

    @property
    def ca_file(self) -> Path:
        """The certificate that the API server makes for itself, with its authority."""
        return self.directory / "apiserver.crt"

    def client(self, token: str | None = None) -> Client:
        """Return a client for `async with`: the administrator's, or that of whoever holds `token`."""
        return Client(self.url, token or self.token, self.ca_file)

    def kubeconfig_for(self, token: str) -> Path:
        """Write a kubeconfig that presents `token`."""
        cluster = {
            "server": self.url,
            "certificate-authority-data": base64.b64encode(self.ca_file.read_bytes()).decode(),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
            "current-context": "testbed",
        }
        return self._write_json("kubeconfig", kubeconfig)

    def restart_api_server(self) -> None:
        """Kill the API server, if it still runs, and return once a new one is ready at the same address."""
        self.api_server.kill()
        self.api_server = self._start_api_server("kube-apiserver", self._port)

    def second_api_server(self) -> Callable[[], Client]:
        """Start another on the same etcd, to see and change the cluster while the first is away.

        Returns its equivalent of `client`.
        """
        port = free_port()
        self._start_api_server("second-kube-apiserver", port)
        return partial(Client, f"https://{LOOPBACK}:{port}", self.token, self.ca_file)

    def controller_manager(self, args: Sequence[str] = ()) -> Process:
        """Start kube-controller-manager, without the controllers that would act on silent nodes."""
        return self.spawn(
            "kube-controller-manager",
            [
                program("kube-controller-manager"),
                f"--kubeconfig={self.kubeconfig}",
                "--controllers=*,-node-lifecycle-controller,-taint-eviction-controller,-ttl-controller",
                f"--kube-api-qps={LIFTED_CLIENT_LIMIT}",
                f"--kube-api-burst={LIFTED_CLIENT_LIMIT}",
                f"--flex-volume-plugin-dir={self.directory / 'flex-volumes'}",
                "--leader-elect=false",
                "--secure-port=0",
                *args,
            ],
        )

    def kube_scheduler(self, config: Mapping[str, Any] | None = None, args: Sequence[str] = ()) -> Process:
        """Start kube-scheduler with no client limit and no election; `config` overrides either or adds."""
        config = config or {}
        connection = {
            "kubeconfig": str(self.kubeconfig),
            "qps": LIFTED_CLIENT_LIMIT,
            "burst": LIFTED_CLIENT_LIMIT,
        }
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            **config,
            "clientConnection": {**connection, **config.get("clientConnection", {})},
        }
        file = self._write_json("kube-scheduler", configuration)
        return self.spawn(
            "kube-scheduler",
            [
                program("kube-scheduler"),
                f"--config={file}",
                f"--bind-address={LOOPBACK}",
                "--secure-port=0",
                *args,
            ],
        )

    def save_etcd_data(self, destination: Path) -> None:
        """Stop this control plane and keep its objects, for others to start from."""
        self.api_server.kill()
        self.etcd.stop()
        shutil.copytree(self.directory / "etcd", destination)

    def _start(self) -> None:
        if self._etcd_data:
            shutil.copytree(self._etcd_data, self.directory / "etcd")
        peer_url = f"http://{LOOPBACK}:{free_port()}"
        self.etcd = self.spawn(
            "etcd",
            [
                program("etcd"),
                f"--data-dir={self.directory / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls={peer_url}",
                f"--initial-advertise-peer-urls={peer_url}",
                f"--initial-cluster=default={peer_url}",
                "--heartbeat-interval=20",
                "--election-timeout=200",
                "--unsafe-no-fsync",
            ],
        )
        self.etcd.wait_until(lambda: "ready to serve client requests" in self.etcd.output())
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.api_server = self._start_api_server("kube-apiserver", self._port)
        self.kubeconfig = self.kubeconfig_for(self.token)

    def _start_api_server(self, name: str, port: int) -> Process:
        # The server writes its TLS key before it reads the signing key, so one key can be both.
        key = self.directory / "apiserver.key"
        server = self.spawn(
            name,
            [
                program("kube-apiserver"),
                f"--etcd-servers={self._etcd_url}",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={port}",
                f"--cert-dir={self.directory}",
                f"--token-auth-file={self.directory / 'tokens.csv'}",
                "--authorization-mode=RBAC",
                f"--service-account-issuer={self.url}",
                f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--allow-privileged",
                "--endpoint-reconciler-type=none",
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                *self._api_server_args,
            ],
        )
        server.wait_until(lambda: self._serves(port, "/readyz"))
        server.wait_until(lambda: self._serves(port, "/api/v1/namespaces/default"))
        return server

    def _serves(self, port: int, path: str) -> bool:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            with closing(HTTPSConnection(LOOPBACK, port, timeout=5, context=context)) as connection:
                connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def _write_json(self, stem: str, content: Mapping[str, Any]) -> Path:
        file = self.directory / f"{stem}-{secrets.token_hex(4)}.json"
        file.write_text(json.dumps(content))
        return file
