"""The fields of a KubeSchedulerConfiguration v1, apart from each plugin's arguments."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from berth.manifest.schema import Count, Items, Name, Percent, Positive, Schema

_DURATION = re.compile(r"0|(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:ns|us|µs|ms|s|m|h))+")


def _check_duration(text: str) -> str:
    if not _DURATION.fullmatch(text):
        raise ValueError("should be a duration, such as 15s or 1m30s")
    return text


ApiVersion = Literal["kubescheduler.config.k8s.io/v1"]
Duration = Annotated[str, AfterValidator(_check_duration)]

ALL_NODES_ARE_SCORED = "Berth scores every node"


def ignored(field: str, reason: str) -> str:
    return f"{field} has no effect: {reason}"


class Section(Schema):
    def given(self, reasons: dict[str, str], under: str = "") -> Iterator[str]:
        """A notice for each of these meaningless fields that the file sets."""
        for name, field in type(self).model_fields.items():
            if name in self.model_fields_set and field.alias in reasons:
                yield ignored(under + field.alias, reasons[field.alias])


class Plugin(Schema):
    name: Name
    weight: Count = 0


class PluginSet(Schema):
    enabled: Items[Plugin] = ()
    disabled: Items[Plugin] = ()


ExtensionPoint = Literal[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
    "placementGenerate",
    "placementScore",
]


class PluginConfig(Schema):
    name: Name
    args: Mapping[str, Any] = {}


class ProfileSection(Section):
    scheduler_name: Name | None = None
    percentage_of_nodes_to_score: Percent = 0
    plugins: Mapping[ExtensionPoint, PluginSet | None] = {}
    plugin_config: Items[PluginConfig] = ()


class LeaderElection(Section):
    leader_elect: bool = True
    lease_duration: Duration | None = None
    renew_deadline: Duration | None = None
    retry_period: Duration | None = None
    resource_lock: Literal["leases", ""] = ""
    resource_name: str = ""
    resource_namespace: str = ""


class ClientConnection(Schema):
    kubeconfig: str = ""
    accept_content_types: str = ""
    content_type: str = ""
    qps: float = 0
    burst: Count = 0


class Configuration(Section):
    api_version: ApiVersion
    kind: Literal["KubeSchedulerConfiguration"]
    profiles: Items[ProfileSection] = ()
    pod_initial_backoff_seconds: Positive = 1
    pod_max_backoff_seconds: Positive = 10
    leader_election: LeaderElection = LeaderElection()
    extenders: Items[dict[str, Any]] = ()
    parallelism: Positive | None = None
    percentage_of_nodes_to_score: Percent = 0
    client_connection: ClientConnection | None = None
    enable_profiling: bool = True
    enable_contention_profiling: bool = True
    delay_cache_until_active: bool = False

    def notices(self) -> Iterator[str]:
        yield from self.given(
            {
                "parallelism": "Berth checks all nodes at once",
                "percentageOfNodesToScore": ALL_NODES_ARE_SCORED,
                "clientConnection": "Berth paces its own requests, and connects as --kubeconfig says",
                **dict.fromkeys(["enableProfiling", "enableContentionProfiling"], "Berth serves no profiler"),
                "delayCacheUntilActive": "Berth's standbys follow the log",
            }
        )
        yield from self.leader_election.given(
            {
                "leaderElect": "Berth always holds a Lease",
                **dict.fromkeys(
                    ["leaseDuration", "renewDeadline", "retryPeriod"], "Berth times its own Lease"
                ),
            },
            under="leaderElection.",
        )
