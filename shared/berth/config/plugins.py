"""Which rules a profile turns on, by kube-scheduler's way of merging `plugins` with its defaults."""

from collections.abc import Iterator, Mapping

from berth.config.document import ExtensionPoint, PluginSet, ignored
from berth.config.model import DEFAULT_FILTERS, DEFAULT_WEIGHTS
from berth.manifest.errors import BadField

_FILTERS: tuple[ExtensionPoint, ...] = ("preFilter", "filter")
_SCORES: tuple[ExtensionPoint, ...] = ("preScore", "score")

# Every plugin Berth knows, in the default order, with the points it extends. All are on by default.
PLUGINS: dict[str, tuple[ExtensionPoint, ...]] = {
    "SchedulingGates": ("preEnqueue",),
    "PrioritySort": ("queueSort",),
    "NodeUnschedulable": ("filter",),
    "NodeName": ("filter",),
    "TaintToleration": ("filter", *_SCORES),
    "NodeAffinity": (*_FILTERS, *_SCORES),
    "NodePorts": _FILTERS,
    "NodeResourcesFit": (*_FILTERS, *_SCORES),
    "VolumeRestrictions": _FILTERS,
    "NodeVolumeLimits": _FILTERS,
    "VolumeBinding": (*_FILTERS, *_SCORES, "reserve", "preBind"),
    "VolumeZone": _FILTERS,
    "PodTopologySpread": (*_FILTERS, *_SCORES),
    "InterPodAffinity": (*_FILTERS, *_SCORES),
    "DynamicResources": ("preEnqueue", *_FILTERS, "postFilter", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORES,
    "ImageLocality": ("score",),
    "DefaultBinder": ("bind",),
}
INLINE_STAGES = "InlineStages"
NO_CAPACITY_SCORING = "Berth does not score storage capacity"
NO_DEVICE_ALLOCATION = "pods with resource claims always stay pending"


def _not_a_plugin(name: str) -> str:
    return f"{name} is set in pluginConfig alone" if name == INLINE_STAGES else f"Berth has no plugin {name}"


def require_plugin(name: str, field: str) -> None:
    if name not in PLUGINS:
        raise BadField(field, _not_a_plugin(name))


class Plugins:
    """One profile's `plugins`, found at `field`. Raises BadField for a choice that Berth cannot honour."""

    def __init__(self, sets: Mapping[ExtensionPoint, PluginSet | None], field: str) -> None:
        self._sets = {point: chosen for point, chosen in sets.items() if chosen}
        self._field = field
        self._check_enabled()
        self._require("PrioritySort", "queueSort", "Berth always takes pods in order of priority")
        self._require("DefaultBinder", "bind", "Berth has no other way to bind a pod")
        if "VolumeBinding" in self.at("filter"):
            for point in ("reserve", "preBind"):
                self._require(
                    "VolumeBinding", point, "its filter is on, and Berth binds the volumes it picks"
                )

    def at(self, point: ExtensionPoint) -> dict[str, int]:
        """The plugins that run at a point, in order, with their weights."""
        enabled, disabled = self._choices(point)
        if "*" in disabled:
            return enabled
        inherited = {
            name: weight
            for name, weight in self._multi_point().items()
            if point in PLUGINS[name] and name not in disabled
        }
        # A plugin that is both inherited and named here moves to the front, and takes this point's weight.
        return {name: weight for name, weight in enabled.items() if name in inherited} | inherited | enabled

    def filters(self) -> tuple[str, ...]:
        return tuple(name for name in self.at("filter") if name in DEFAULT_FILTERS)

    def weights(self) -> dict[str, int]:
        return {name: weight for name, weight in self.at("score").items() if name in DEFAULT_WEIGHTS}

    def notices(self) -> Iterator[str]:
        for point, chosen in self._sets.items():
            for index, plugin in enumerate(chosen.disabled):
                if plugin.name != "*" and plugin.name not in PLUGINS:
                    field = f"{self._field}.{point}.disabled[{index}]"
                    yield ignored(field, _not_a_plugin(plugin.name))
        for before, point in (_FILTERS, _SCORES):
            for name in self.at(point):
                if before in PLUGINS[name] and name not in self.at(before):
                    yield self._stays_on(name, before, f"it is still on at {point}")
        if "SchedulingGates" not in self.at("preEnqueue"):
            yield self._stays_on(
                "SchedulingGates", "preEnqueue", "the API server refuses to bind a gated pod"
            )
        if "DynamicResources" not in self.at("filter"):
            yield self._stays_on("DynamicResources", "filter", NO_DEVICE_ALLOCATION)
        if "VolumeBinding" in self._choices("score")[0]:
            yield ignored(f"{self._field}.score: VolumeBinding", NO_CAPACITY_SCORING)

    def _stays_on(self, name: str, point: ExtensionPoint, reason: str) -> str:
        return ignored(f"{self._field}: turning {name} off at {point}", reason)

    def _choices(self, point: ExtensionPoint) -> tuple[dict[str, int], set[str]]:
        """What the file itself enables and disables. Enabling a plugin without a weight gives it 1."""
        chosen = self._sets.get(point) or PluginSet()
        return {each.name: each.weight or 1 for each in chosen.enabled}, {
            each.name for each in chosen.disabled
        }

    def _multi_point(self) -> dict[str, int]:
        enabled, disabled = self._choices("multiPoint")
        kept = [name for name in PLUGINS if disabled.isdisjoint({name, "*"})]
        return {name: DEFAULT_WEIGHTS.get(name, 1) for name in kept} | enabled

    def _check_enabled(self) -> None:
        for point, chosen in self._sets.items():
            seen = set()
            for index, plugin in enumerate(chosen.enabled):
                field = f"{self._field}.{point}.enabled[{index}].name"
                require_plugin(plugin.name, field)
                if point != "multiPoint" and point not in PLUGINS[plugin.name]:
                    raise BadField(field, f"{plugin.name} does not extend {point}")
                if plugin.name in seen:
                    raise BadField(field, f"{plugin.name} is enabled twice")
                seen.add(plugin.name)

    def _require(self, name: str, point: ExtensionPoint, reason: str) -> None:
        if name not in self.at(point):
            raise BadField(self._field, f"{name} cannot be turned off at {point}: {reason}")
