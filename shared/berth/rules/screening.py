"""Run the static rules, and pack their answers for the log."""

from collections.abc import Hashable

import numpy as np

from berth.cluster.nodes import Mask, NodeTable, Numbers, resized
from berth.config.model import Profile
from berth.events import RuleMask, RuleScores, Screening
from berth.facts.pods import Pod
from berth.rules.registry import STATIC_FILTERS, STATIC_RULES

_WIRE_SCORE = np.dtype("<i4")


def static_part(pod: Pod, nodes: NodeTable) -> Hashable:
    """Pods that agree on this get the same screening."""
    spec = pod.spec
    images = tuple(image if image in nodes.images else "" for image in spec.images)
    placement = (spec.node_selector, spec.required_nodes, spec.preferred_nodes, spec.tolerations)
    return (spec.scheduler, placement, images if any(images) else ())


def screen(pod: Pod, profile: Profile, nodes: NodeTable) -> Screening:
    """Masks that refuse no node, and scores that are all zero, are left out."""
    masks = [
        RuleMask(rule=rule.name, reason=reason, refused=np.packbits(refused & nodes.live).tobytes())
        for rule in STATIC_FILTERS
        if rule.name in profile.filters
        for reason, refused in rule.refusals(pod, profile, nodes)
        if np.any(refused & nodes.live)
    ]
    scores = [
        RuleScores(rule=rule.name, raw=raw.astype(_WIRE_SCORE).tobytes())
        for rule in STATIC_RULES
        if rule.name in profile.weights
        if (raw := rule.raw_scores(pod, profile, nodes)) is not None and raw.any()
    ]
    return Screening(masks=tuple(masks), scores=tuple(scores))


def unpack_mask(mask: RuleMask, size: int) -> Mask:
    return np.unpackbits(np.frombuffer(mask.refused, np.uint8), count=size).view(np.bool_)


def unpack_scores(scores: RuleScores, size: int) -> Numbers:
    return resized(np.frombuffer(scores.raw, _WIRE_SCORE).astype(np.int64), size)
