"""Claims and volumes as they will be once the volume choices already decided are carried out."""

from collections.abc import Set
from dataclasses import replace

from berth.cluster.multimap import Multimap
from berth.cluster.world import Difference, World
from berth.events import Placement, VolumeChoice
from berth.facts.storage import Capacity, Claim, Volume


class Storage:
    """A choice holds its volume, or its claim's node, until that object's next version."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._available: Multimap[str, str] = Multimap()
        self._promised: Multimap[str, str] = Multimap()
        self._capacities: Multimap[str, str] = Multimap()
        # Several pods may share a claim, and so make the same choice.
        self._by_claim: Multimap[str, tuple[VolumeChoice, Placement]] = Multimap()
        self._by_volume: Multimap[str, tuple[VolumeChoice, Placement]] = Multimap()

    def apply(self, difference: Difference) -> None:
        for fact, present in ((difference.old, False), (difference.new, True)):
            if isinstance(fact, Capacity):
                self._capacities.mark(fact.storage_class, fact.key, present)
            elif isinstance(fact, Volume) and fact.claim:
                self._promised.mark(fact.claim, fact.key, present)
            elif isinstance(fact, Volume) and fact.available:
                self._available.mark(fact.storage_class, fact.key, present)

    def hold(self, placement: Placement, held: bool) -> None:
        for choice in placement.volumes:
            self._by_claim.mark(choice.claim, (choice, placement), held)
            if choice.volume:
                self._by_volume.mark(choice.volume, (choice, placement), held)

    def claim(self, key: str) -> Claim | None:
        claim = self._world.claims.get(key)
        for choice, placement in self._by_claim[key]:
            if claim and not choice.volume and choice.claim_version == claim.version:
                return replace(claim, selected_node=placement.node)
        return claim

    def promised_to(self, claim: Claim) -> list[Volume]:
        """Volumes that name this claim, or are about to."""
        volumes = [self._world.volumes[key] for key in self._promised[claim.key]]
        return [volume for volume in volumes if volume.claim_uid in ("", claim.uid)] + [
            volume
            for choice, _ in self._by_claim[claim.key]
            if (volume := self._world.volumes.get(choice.volume)) and volume.version == choice.volume_version
        ]

    def available(self, storage_class: str) -> list[Volume]:
        volumes = (self._world.volumes[key] for key in self._available[storage_class])
        return [volume for volume in volumes if not self._is_held(volume)]

    def capacities(self, storage_class: str) -> list[Capacity]:
        return [self._world.capacities[key] for key in self._capacities[storage_class]]

    def _is_held(self, volume: Volume) -> bool:
        choices: Set[tuple[VolumeChoice, Placement]] = self._by_volume[volume.key]
        return bool(choices) and any(choice.volume_version == volume.version for choice, _ in choices)
