"""A derived record names the `cluster` offset it was computed at. Its reader must get there first."""

from typing import Generic, TypeVar

from berth.cluster.world import World

Item = TypeVar("Item")


class Inbox(Generic[Item]):
    """Holds items back until the world has caught up with them."""

    def __init__(self) -> None:
        self._waiting: list[tuple[str, int, Item]] = []

    def put(self, item: Item, epoch: str, cluster_offset: int) -> None:
        self._waiting.append((epoch, cluster_offset, item))

    def take_ready(self, world: World) -> list[Item]:
        """In the order put. Items that turn out to be of another epoch are dropped."""
        if not self._waiting or world.epoch is None:
            return []
        reached = [entry for entry in self._waiting if entry[1] <= world.offset]
        self._waiting = [entry for entry in self._waiting if entry[1] > world.offset]
        return [item for epoch, _, item in reached if epoch == world.epoch.id]
