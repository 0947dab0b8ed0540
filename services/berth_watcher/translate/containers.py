"""What a pod's containers, and their status once they run, say about the node it needs."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from berth.facts.pods import HostPort
from berth.manifest.quantity import Quantity
from berth.manifest.schema import Items, Schema
from berth_watcher.translate.requests import Amounts, largest


class Requirements(Schema):
    requests: Mapping[str, Quantity] = {}


class Port(Schema):
    host_port: Annotated[int, Field(ge=0, le=65535)] = 0
    host_ip: str = Field("", alias="hostIP")
    protocol: Literal["TCP", "UDP", "SCTP", ""] = ""


class RestartRule(Schema):
    action: str = ""


class Container(Schema):
    name: str = ""
    image: str = ""
    resources: Requirements = Requirements()
    ports: Items[Port] = ()
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    restart_policy_rules: Items[RestartRule] = ()

    @property
    def keeps_running(self) -> bool:
        """For an init container, whether it is a sidecar."""
        return self.restart_policy == "Always"

    @property
    def tagged_image(self) -> str:
        return self.image if ":" in self.image.rpartition("/")[2] else f"{self.image}:latest"

    def host_ports(self) -> list[HostPort]:
        return [
            HostPort(port.host_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
            for port in self.ports
            if port.host_port
        ]


class Granted(Schema):
    """What the kubelet has given a container or a whole pod, which a resize changes only later."""

    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Mapping[str, Quantity] = {}

    def held(self, wanted: Amounts, infeasible: bool) -> Amounts:
        if self.resources is None:
            return wanted
        return largest({} if infeasible else wanted, self.resources.requests, self.allocated_resources)
