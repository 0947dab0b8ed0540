"""Berth's own processes on a test bed, started as an operator would start them and judged from outside."""

import itertools
import secrets
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import aiohttp

from berth_testbed.control_plane import ControlPlane
from berth_testbed.kafka import Kafka
from berth_testbed.process import LOOPBACK, free_port
from berth_testbed.waiting import eventually

BERTH = Path(sysconfig.get_path("scripts")) / "berth"
STAGES = ("watcher", "queue-sorter", "filter-scorer", "replica-assigner", "binder")
PROBE_TIMEOUT_SECONDS = 2

Arguments = Sequence[str | Path]


class Reply(NamedTuple):
    """Status 0 means that nothing answered."""

    status: int
    text: str


class Copy:
    """One `berth` process. Kill, stop, pause and resume it through `process`."""

    def __init__(self, plane: ControlPlane, name: str, stages: Sequence[str], command: Arguments) -> None:
        self.stages = stages
        self.port = free_port()
        self._plane, self._command = plane, [*command, "--http-port", str(self.port)]
        self.process = plane.spawn(name, self._command)

    def restart(self) -> None:
        """Stop the process, if it still runs, and start another with the same arguments and log file."""
        self.process.stop()
        self.process = self._plane.spawn(self.process.name, self._command)

    async def get(self, path: str) -> Reply:
        url, timeout = f"http://{LOOPBACK}:{self.port}{path}", aiohttp.ClientTimeout(PROBE_TIMEOUT_SECONDS)
        try:
            async with aiohttp.request("GET", url, timeout=timeout) as response:
                return Reply(response.status, await response.text())
        except (aiohttp.ClientError, TimeoutError):
            return Reply(0, "")

    async def is_ready(self) -> bool:
        assert self.process.running, f"{self.process.name} exited with status {self.process.returncode}"
        return (await self.get("/readyz")).status == 200

    async def is_active(self, stage: str) -> bool:
        return f'berth_stage_active{{stage="{stage}"}} 1.0' in (await self.get("/metrics")).text


class Stack:
    """Five `berth serve` on `kafka`, or without it one `berth run` on the embedded log in `log_file`.

    `args` go to every process. `copies`, `stage_args` and `kubeconfigs` are by stage, for `berth serve`.
    `name` is the scheduler name, or None to leave it to `--config`. `stack` is unique unless given.
    Leaving the `with` block kills every copy, and adds the ends of their logs to an exception.
    """

    def __init__(
        self,
        plane: ControlPlane,
        kafka: Kafka | None = None,
        *,
        name: str | None = "default-scheduler",
        stack: str | None = None,
        args: Arguments = (),
        copies: Mapping[str, int] | None = None,
        stage_args: Mapping[str, Arguments] | None = None,
        kubeconfigs: Mapping[str, Path] | None = None,
        berth: Path = BERTH,
    ) -> None:
        self.stack = stack or f"berth-{secrets.token_hex(3)}"
        self.log_file = plane.directory / f"{self.stack}.db"
        self.log_args: Arguments = [
            *(["--kafka", kafka.address] if kafka else ["--log", str(self.log_file)]),
            *["--stack", self.stack],
        ]
        self.args = args
        self.copies: list[Copy] = []
        self._plane, self._kafka, self._name, self._berth = plane, kafka, name, berth
        self._counts, self._stage_args, self._kubeconfigs = copies or {}, stage_args or {}, kubeconfigs or {}

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        for copy in self.copies:
            copy.process.kill()
        if error:
            error.add_note(self.logs())

    def start(self) -> Self:
        """Start the processes without waiting for them. They end with the control plane at the latest."""
        if self._kafka:
            for stage in STAGES:
                for _ in range(self._counts.get(stage, 1)):
                    self.add(stage)
        else:
            self._spawn("berth", STAGES, ["run"])
        return self

    def add(self, stage: str) -> Copy:
        """Start one more `berth serve`, with the present `args`."""
        return self._spawn(stage, [stage], ["serve", stage, *self._stage_args.get(stage, ())])

    def running(self, stage: str | None = None) -> list[Copy]:
        return [copy for copy in self.copies if copy.process.running and stage in (None, *copy.stages)]

    def stop(self) -> None:
        for copy in self.running():
            copy.process.stop()

    async def ready(self, timeout: float = 90) -> None:  # noqa: ASYNC109
        """Wait until every running copy passes /readyz and every stage has an active one."""
        for copy in self.running():
            await eventually(copy.is_ready, timeout)
        for stage in STAGES:
            await self.active(stage, timeout)

    async def active(self, stage: str, timeout: float = 60) -> Copy:  # noqa: ASYNC109
        """Wait for a copy that says it is doing this stage's work, and return it."""

        async def find() -> Copy:
            for copy in self.running(stage):
                if await copy.is_active(stage):
                    return copy
            raise AssertionError(f"no {stage} is active")

        found: Copy = await eventually(find, timeout)
        return found

    def logs(self, lines: int = 25) -> str:
        return "\n".join(f"--- {copy.process.name} ---\n{copy.process.tail(lines)}" for copy in self.copies)

    def _spawn(self, label: str, stages: Sequence[str], subcommand: Arguments) -> Copy:
        names = itertools.chain([label], (f"{label}-{number}" for number in itertools.count(2)))
        unused = next(name for name in names if not (self._plane.directory / f"{name}.log").exists())
        command: Arguments = [
            self._berth,
            *subcommand,
            "--kubeconfig",
            self._kubeconfigs.get(label, self._plane.kubeconfig),
            *(["--name", self._name] if self._name else []),
            *self.log_args,
            *self.args,
        ]
        self.copies.append(Copy(self._plane, unused, stages, command))
        return self.copies[-1]
