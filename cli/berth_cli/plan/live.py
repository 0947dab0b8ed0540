"""Put the live cluster under a plan's manifests. It only ever lists."""

import asyncio
from pathlib import Path

from berth.kube.client import NoCredentials, open_api
from berth.kube.interface import Refused, Unreachable
from berth_cli.flags import BadInput
from berth_cli.plan.inventory import API_VERSIONS, Inventory
from berth_cli.plan.manifest import key_of
from berth_watcher.calls import pages
from berth_watcher.translate.resources import BY_API_KIND

SOURCE = "the live cluster"
# Applying a manifest of one of these again would not reset what the cluster has made of it.
_CLUSTER_WINS = ("Pod", "Job", "PersistentVolumeClaim", "PersistentVolume")


def add_live_cluster(inventory: Inventory, kubeconfig: Path | None, context: str | None) -> None:
    """A manifest takes the place of the live object of the same name, as applying it would."""
    try:
        asyncio.run(_add_all(inventory, kubeconfig, context))
    except NoCredentials as error:
        raise BadInput(str(error)) from None
    except (Refused, Unreachable) as error:
        raise BadInput(f"{SOURCE}: {error}") from None


async def _add_all(inventory: Inventory, kubeconfig: Path | None, context: str | None) -> None:
    async with open_api(kubeconfig, context) as api:
        for kind, version in API_VERSIONS.items():
            resource = BY_API_KIND.get(kind)
            plural = kind.lower() + ("es" if kind.endswith("s") else "s")
            path, query = (resource.path, resource.query) if resource else (_path(version, plural), {})
            async for page in pages(api, path, query):
                for item in page.get("items") or ():
                    metadata = item["metadata"]
                    # Often half of an object's size, and never read.
                    metadata.pop("managedFields", None)
                    if given := inventory.find(kind, key_of(metadata.get("namespace", ""), metadata["name"])):
                        if kind not in _CLUSTER_WINS:
                            continue
                        inventory.remove(given)
                    inventory.add(item | {"apiVersion": version, "kind": kind}, SOURCE, kind)


def _path(version: str, plural: str) -> str:
    return f"/{'apis' if '/' in version else 'api'}/{version}/{plural}"
