"""Fold what inline stages said of a pod into its screening, where they act as static rules of their own."""

from typing import NamedTuple

import numpy as np

from berth.cluster.nodes import NodeTable
from berth.config.model import Profile
from berth.events import Opinion, RuleMask, Screening
from berth.facts.pods import Pod
from berth.rules.screening import unpack_mask

UNJUDGED = "InlineStages"


class Advice(NamedTuple):
    """All that inline stages had said of a batch when it was decided."""

    # By stage name. A stage that is missing had not answered in time.
    opinions: dict[str, Opinion] = {}
    # Nodes that changed after a stage looked. They are passed over, for this round.
    unjudged_slots: tuple[int, ...] = ()

    def missing(self, profile: Profile) -> list[str]:
        return [stage for stage in profile.inline_stages if stage not in self.opinions]

    def about(self, pod: Pod, profile: Profile) -> tuple[Screening, ...] | None:
        """Each stage's view of the pod, or None if one of them left it for another round."""
        views = []
        for stage in profile.inline_stages:
            opinion = self.opinions[stage]
            if pod.key not in opinion.screening_of:
                return None
            views.append(opinion.screenings[opinion.screening_of[pod.key]])
        return tuple(views)

    def added_to(self, screening: Screening, views: tuple[Screening, ...], nodes: NodeTable) -> Screening:
        if not views:
            return screening
        unjudged = np.zeros(nodes.size, np.bool_)
        unjudged[[slot for slot in self.unjudged_slots if slot < nodes.size]] = True
        masks = [
            RuleMask(
                rule=mask.rule,
                reason=f"{mask.reason} ({mask.rule})",
                refused=np.packbits(unpack_mask(mask, nodes.size) & ~unjudged).tobytes(),
            )
            for view in views
            for mask in view.masks
        ]
        if self.unjudged_slots:
            reason = "node(s) changed after an inline stage had looked"
            masks.append(RuleMask(rule=UNJUDGED, reason=reason, refused=np.packbits(unjudged).tobytes()))
        scores = (scores for view in views for scores in view.scores)
        return Screening(masks=(*screening.masks, *masks), scores=(*screening.scores, *scores))
