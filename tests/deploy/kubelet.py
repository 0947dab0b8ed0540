"""Stands in for kubectl and for a kubelet: applies the manifests, and runs their containers as processes."""

import os
import re
import subprocess
import sysconfig
from base64 import b64decode
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import aiohttp
import yaml

from berth_testbed import Process, eventually, free_port, program
from berth_testbed.install import java, kafka_classpath
from berth_testbed.process import LOOPBACK

ROOT = Path(__file__).resolve().parents[2]
NAMESPACE = "berth-system"
APPLY = {"Content-Type": "application/apply-patch+yaml"}


@cache
def build(kustomization):
    built = subprocess.run(
        [program("kustomize"), "build", ROOT / kustomization], capture_output=True, text=True, check=False
    )
    assert (built.returncode, built.stderr) == (0, "")
    return list(yaml.safe_load_all(built.stdout))


async def apply(api, kustomization):
    """In the order that kubectl would, refusing unknown fields."""
    for obj in build(kustomization):
        collection = await api._path(obj["kind"], obj["metadata"].get("namespace"), obj["apiVersion"])
        query = {"fieldManager": "test", "fieldValidation": "Strict"}
        await api.request("PATCH", f"{collection}/{obj['metadata']['name']}", obj, APPLY, query)


class Kubelet(ExitStack):
    """Only paths and addresses differ from the manifest: volumes are directories, and ports are on loopback."""

    def __init__(self, plane, api):
        super().__init__()
        self.plane, self.api = plane, api
        self.broker = f"{LOOPBACK}:{free_port()}"
        self.processes, self.environments = {}, {}

    def __exit__(self, kind, error, traceback):
        super().__exit__(kind, error, traceback)
        if error:
            error.add_note("\n".join(f"--- {name}\n{each.tail()}" for name, each in self.processes.items()))

    async def start(self, deployment):
        """Run a pod of this Deployment as the API server has it: its init containers, then its container."""
        spec = (await self.api.get("Deployment", deployment, namespace=NAMESPACE))["spec"]["template"]["spec"]
        directory = Path(mkdtemp(dir=self.plane.directory))
        for container in spec.get("initContainers", ()):
            assert (await self._run(deployment, spec, container, directory)).wait(90) == 0
        [container] = spec["containers"]
        return await self._run(deployment, spec, container, directory)

    async def start_broker(self):
        broker = await self.start("kafka")
        broker.wait_until(lambda: "Kafka Server started" in broker.output())

    async def get(self, deployment, path):
        environment = self.environments[deployment]
        url = f"http://{environment['BERTH_HTTP_HOST']}:{environment['BERTH_HTTP_PORT']}{path}"
        try:
            async with aiohttp.request("GET", url, raise_for_status=True) as response:
                return await response.text()
        except aiohttp.ClientError:
            return ""

    async def passes_its_probes(self, deployment):
        found = await self.api.get("Deployment", deployment, namespace=NAMESPACE)
        [container] = found["spec"]["template"]["spec"]["containers"]
        ports = {port["name"]: str(port["containerPort"]) for port in container["ports"]}
        for probe in (container["readinessProbe"]["httpGet"], container["livenessProbe"]["httpGet"]):
            assert {"name": "BERTH_HTTP_PORT", "value": ports[probe["port"]]} in container["env"]
            await eventually(lambda probe=probe: self.get(deployment, probe["path"]), 90)

    async def _run(self, name, spec, container, directory):
        mounts = {mount["name"]: mount["mountPath"] for mount in container.get("volumeMounts", ())}
        here = {
            "kafka.berth-system.svc:9092": self.broker,
            "://:9092": f"://{self.broker}",
            "127.0.0.1:9093": f"{LOOPBACK}:{free_port()}",
            "127.0.0.1:9094": f"{LOOPBACK}:{free_port()}",
            "/opt/kafka/libs/*": str(kafka_classpath()),
            **{path: str(directory / volume) for volume, path in mounts.items()},
        }

        def localise(text):
            return re.sub("|".join(map(re.escape, here)), lambda found: here[found[0]], text)

        has_token = spec["automountServiceAccountToken"]
        for volume in spec.get("volumes", ()):
            if volume["name"] in mounts:
                has_token |= "projected" in volume
                (directory / volume["name"]).mkdir(exist_ok=True)
                for file, text in (await self._files(volume)).items():
                    (directory / volume["name"] / file).write_text(localise(text))
        environment = {key: localise(value) for key, value in (await self._environment(container)).items()}
        if "BERTH_HTTP_PORT" in environment:
            environment["BERTH_HTTP_PORT"] = str(free_port())
        environment["KUBECONFIG"] = str(await self._kubeconfig(spec) if has_token else directory / "none")
        environment["PATH"] = os.pathsep.join(
            [sysconfig.get_path("scripts"), str(java().parent), os.environ["PATH"]]
        )
        command = [
            localise(word) for word in (*container.get("command", ["berth"]), *container.get("args", ()))
        ]
        process = self.enter_context(Process(command, directory / f"{name}.log", env=environment))
        self.processes[name], self.environments[name] = process, environment
        return process

    async def _kubeconfig(self, spec):
        token = await self.api.service_account_token(spec["serviceAccountName"], namespace=NAMESPACE)
        return self.plane.kubeconfig_for(token)

    async def _data(self, kind, name):
        data = (await self.api.get(kind, name, namespace=NAMESPACE))["data"]
        return {key: b64decode(value).decode() for key, value in data.items()} if kind == "Secret" else data

    async def _files(self, volume):
        match volume:
            case {"configMap": {"name": name}}:
                return await self._data("ConfigMap", name)
            case {"secret": {"secretName": name, "items": items}}:
                data = await self._data("Secret", name)
                return {item["path"]: data[item["key"]] for item in items}
        return {}

    async def _environment(self, container):
        environment = {}
        for source in container.get("envFrom", ()):
            environment |= await self._data("ConfigMap", source["configMapRef"]["name"])
        for variable in container.get("env", ()):
            match variable.get("valueFrom"):
                case {"secretKeyRef": {"name": name, "key": key}}:
                    environment[variable["name"]] = (await self._data("Secret", name))[key]
                case {"fieldRef": {"fieldPath": "status.podIP"}}:
                    environment[variable["name"]] = LOOPBACK
                case _:
                    environment[variable["name"]] = variable["value"]
        return environment
