"""What the author of an inline stage writes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from numpy.typing import ArrayLike

from berth.extend.nodes import Nodes
from berth.facts.pods import Pod


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Each list or array has one value per node, in the order of `Nodes`. A lone value stands for all."""

    # By reason: True where the pod must not go. A reason follows a count, as in "3 node(s) cost too much".
    vetoes: Mapping[str, ArrayLike] = field(default_factory=dict)
    # From 0 to 100, the higher the better. Those of vetoed nodes are not read.
    scores: ArrayLike | None = None


class InlineStage(ABC):
    """Vetoes or scores nodes for the pods of each profile that lists it. They wait while it is down."""

    name: ClassVar[str]
    # How often `reconsider` has been called.
    changes_of_mind = 0

    @abstractmethod
    def judge(self, pod: Pod, nodes: Nodes) -> Verdict:
        """Answer for `pod` and for all in its batch with the same spec, namespace, labels and owner.

        It must not wait for I/O. If it raises, every node is vetoed, and the pod's status shows the error.
        """

    async def background(self) -> None:  # noqa: B027
        """Runs beside `judge` while this copy works: the place for I/O. If it raises, it is started again."""

    def reconsider(self) -> None:
        """Have pending pods judged again, because something other than a pod or a node has changed."""
        self.changes_of_mind += 1
