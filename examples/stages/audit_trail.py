"""Keep an audit trail: `python audit_trail.py --kafka kafka:9092 >> audit.jsonl`."""

import json

from berth.events import Decisions, Gap
from berth.extend import Observed, Observer, Topic
from berth_cli.extend import main


class AuditTrail(Observer):
    """Print a line of JSON for every placement and eviction that Berth decides."""

    name = "audit-trail"
    topics = [Topic.DECISIONS]

    async def observe(self, seen: Observed) -> None:
        def write(**entry: str) -> None:
            print(json.dumps({"time": seen.time, "offset": seen.offset, **entry}), flush=True)

        if isinstance(seen.event, Gap):
            write(action="records-lost")
        elif isinstance(seen.event, Decisions):
            for placement in seen.event.placements:
                write(action="place", pod=placement.pod.key, node=placement.node)
            for preemption in seen.event.preemptions:
                for victim in preemption.victims:
                    write(action="evict", pod=victim.key, preemptor=preemption.pod.key)


if __name__ == "__main__":
    main(AuditTrail)
