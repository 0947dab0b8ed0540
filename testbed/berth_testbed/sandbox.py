"""The life cycle that the control plane and the broker share: a scratch directory and its processes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from berth_testbed.process import Process


class Sandbox(ABC):
    """Leaving the `with` block, or failing to enter it, kills every process and removes `directory`."""

    directory: Path

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            self.directory = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="berth-testbed-")))
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def spawn(self, name: str, command: Sequence[str | Path]) -> Process:
        """Start a process that logs to `name`.log in `directory` and ends with the sandbox."""
        return self._cleanup.enter_context(Process(command, self.directory / f"{name}.log"))

    @abstractmethod
    def _start(self) -> None:
        """Start the processes and return once they are ready."""
