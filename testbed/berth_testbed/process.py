"""Child processes that keep a log, explain a failed start and never outlive their parent."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

LOOPBACK = "127.0.0.1"
# Below the range that outgoing connections draw from, so that a port is still free after a restart.
PORTS = range(15_000, 32_000)
_ports_handed_out: set[int] = set()


def free_port() -> int:
    """Return a loopback port that nothing listens on and that this process has not been given before."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        if port not in _ports_handed_out:
            _ports_handed_out.add(port)
            with socket.socket() as probe, suppress(OSError):
                probe.bind((LOOPBACK, port))
                return port


class StartupError(RuntimeError):
    """A process exited or stayed silent when it should have become ready."""


class Process:
    """A program, started on construction, with its output appended to `log`."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, *, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        self.name = log.stem
        with log.open("ab") as output:
            self._output_start = output.tell()
            # Its own session: Ctrl-C reaches only the parent, which stops its children in order.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        self.pid = self._child.pid
        # The pipe closes however the parent dies. PR_SET_PDEATHSIG would fire when a mere thread ends.
        self._guard = subprocess.Popen(
            ["sh", "-c", f"read _; kill -KILL {self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def returncode(self) -> int | None:
        """The exit status, or None while the process runs."""
        status = self._child.poll()
        if status is not None and self._guard.returncode is None:
            # The id is free for reuse now, so the guard must never fire.
            self._guard.kill()
            self._guard.communicate()
        return status

    @property
    def running(self) -> bool:
        return self.returncode is None

    def wait(self, timeout: float = 30) -> int:
        """Return the exit status, or raise `subprocess.TimeoutExpired`."""
        self._child.wait(timeout)
        status = self.returncode
        assert status is not None
        return status

    def wait_until(self, ready: Callable[[], object], timeout: float = 120) -> None:
        """Block until `ready()` holds; otherwise kill the process and raise with the end of its log."""
        deadline = time.monotonic() + timeout
        while not ready():
            if not self.running:
                raise StartupError(f"{self.name} exited with status {self.returncode}:\n{self.tail()}")
            if time.monotonic() > deadline:
                self.kill()
                raise StartupError(f"{self.name} was not ready within {timeout:g} s:\n{self.tail()}")
            time.sleep(0.05)

    def stop(self, timeout: float = 15) -> int:
        """Ask the process to end, kill it after `timeout` seconds, and return its exit status."""
        self._child.terminate()
        self.resume()
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        """End the process as a crash would."""
        self._child.kill()
        return self.wait()

    def pause(self) -> None:
        """Freeze the process with its connections open."""
        self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._child.send_signal(signal.SIGCONT)

    def output(self) -> str:
        """Return what this process has written, without what earlier ones left in the same log."""
        return self.log.read_bytes()[self._output_start :].decode(errors="replace")

    def tail(self, lines: int = 30) -> str:
        return "\n".join(self.output().splitlines()[-lines:])
