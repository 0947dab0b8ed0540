"""`berth plan`: manifests in, the real stages run in memory, placements out."""

from collections.abc import Iterable

from berth.config.model import Config
from berth_cli.plan.dry_run import Plan, dry_run
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.scenario import Scenario


def plan_objects(objects: Iterable[object], config: Config | None = None) -> Plan:
    """Plan API objects as the command plans a file of them. Raises BadInput, and changes no object."""
    inventory = Inventory()
    for number, body in enumerate(objects, 1):
        inventory.add(body, "objects", f"document {number}")
    return dry_run(Scenario.of(inventory).facts, config)
