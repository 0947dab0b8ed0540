"""Fetch pinned builds of the real components once, into the user's cache, so nobody installs them by hand."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

KUBERNETES = ("kubernetes-server", "1.34.3")
CONDA_PACKAGES = {
    "etcd": ("etcd", "3.4.16"),
    "kube-apiserver": KUBERNETES,
    "kube-controller-manager": KUBERNETES,
    "kube-scheduler": KUBERNETES,
    "kustomize": ("kustomize", "5.8.1"),
    "docker-compose": ("docker-compose", "5.5.1"),
    "java": ("openjdk", "21.0.10"),
    "mvn": ("maven", "3.9.16"),
}
KAFKA_VERSION = "4.1.1"
OLDEST_JAVA = 17
INSTALL_TIMEOUT_SECONDS = 900

# The broker's artifact has no logging back end, and would otherwise run without a word.
KAFKA_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>berth</groupId><artifactId>testbed</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def program(name: str) -> Path:
    """Return the pinned conda-forge build of a program, installing it on first use."""
    if name not in CONDA_PACKAGES:
        raise ValueError(f"the test bed has no program {name!r}; it has {', '.join(CONDA_PACKAGES)}")
    package, version = CONDA_PACKAGES[name]

    def fill(prefix: Path) -> None:
        # A thread of its own, because the caller's may already be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _install_from_conda_forge(f"{package}=={version}", prefix)).result()

    return _cached(f"{package}-{version}", fill) / "bin" / name


@cache
def java() -> Path:
    """Return the machine's Java if Kafka can run on it, and the pinned one otherwise."""
    if found := shutil.which("java"):
        banner = subprocess.run([found, "-version"], capture_output=True, text=True, timeout=60).stderr
        if (major := re.search(r'version "(\d+)', banner)) and int(major[1]) >= OLDEST_JAVA:
            return Path(found)
    return program("java")


def kafka_classpath() -> str:
    """Return the class path of the broker, fetching it with Maven on first use."""
    return str(_cached(f"kafka-{KAFKA_VERSION}", _install_kafka) / "jars" / "*")


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return a directory that `fill` has run to completion on, exactly once among all processes.

    Conda packages have their path written into them and cannot be moved into place, so the atomic
    step is the marker file: whatever is there without one is thrown away.
    """
    root = user_cache_path("berth-testbed", ensure_exists=True)
    directory = root / name
    marker = directory / ".complete"
    with FileLock(root / f"{name}.lock"):
        if not marker.exists():
            print(f"Installing {name} in {root}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            marker.touch()
    return directory


async def _install_from_conda_forge(spec: str, prefix: Path) -> None:
    import rattler  # An optional extra, which the object builders and a warm cache do without.

    async with asyncio.timeout(INSTALL_TIMEOUT_SECONDS):
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)


def _install_kafka(directory: Path) -> None:
    (directory / "pom.xml").write_text(KAFKA_POM)
    maven = subprocess.run(
        [
            shutil.which("mvn") or program("mvn"),
            "--batch-mode",
            "--quiet",
            "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
            "-DoutputDirectory=jars",
        ],
        cwd=directory,
        env=os.environ | {"JAVA_HOME": str(java().resolve().parents[1])},
        capture_output=True,
        text=True,
        timeout=INSTALL_TIMEOUT_SECONDS,
    )
    if maven.returncode:
        raise RuntimeError(f"Maven could not fetch Kafka {KAFKA_VERSION}:\n{maven.stdout}{maven.stderr}")
