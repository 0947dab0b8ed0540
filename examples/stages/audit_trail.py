"""Keep a line of JSON for every placement and eviction that Berth decides.

python audit_trail.py --kafka kafka:9092 --trail audit.jsonl
"""

import json
from typing import TextIO

import click

from berth.events import Decisions, Gap
from berth.extend import Observed, Observer, Topic
from berth_cli.extend import main, option


class AuditTrail(Observer):
    """Append Berth's placements and evictions to a file."""

    name = "audit-trail"
    topics = [Topic.DECISIONS]

    def __init__(self, trail: TextIO) -> None:
        self.trail = trail

    async def observe(self, seen: Observed) -> None:
        if isinstance(seen.event, Gap):
            self.write(seen, action="records-lost")
        elif isinstance(seen.event, Decisions):
            for placement in seen.event.placements:
                self.write(seen, action="place", pod=placement.pod.key, node=placement.node)
            for preemption in seen.event.preemptions:
                for victim in preemption.victims:
                    self.write(seen, action="evict", pod=victim.key, preemptor=preemption.pod.key)

    def write(self, seen: Observed, **entry: str) -> None:
        print(json.dumps({"time": seen.time, "offset": seen.offset, **entry}), file=self.trail, flush=True)


if __name__ == "__main__":
    main(
        AuditTrail, option("--trail", type=click.File("a", lazy=False), default="-", help="Where to append.")
    )
