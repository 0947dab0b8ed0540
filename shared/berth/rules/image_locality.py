"""Prefer nodes that already have the pod's images, the more so the more nodes have them."""

from functools import partial

import numpy as np

from berth.cluster.nodes import MAX_AMOUNT, NodeTable, Numbers
from berth.config.model import Profile
from berth.facts.pods import Pod
from berth.rules.base import MAX_SCORE, StaticRule

_WORTHLESS_BYTES = 23 * 2**20
_BEST_BYTES_PER_CONTAINER = 1000 * 2**20


def _worth(image: str, nodes: NodeTable) -> Numbers:
    sizes = nodes.images[image]
    worth = nodes.zeros()
    # Nodes can disagree on the size. Upstream takes whichever it heard first, which a replay could not know.
    worth[list(sizes)] = int(min(max(sizes.values()), MAX_AMOUNT) * (len(sizes) / len(nodes)))
    return worth


class ImageLocality(StaticRule):
    name = "ImageLocality"

    def raw_scores(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Numbers | None:
        present = [image for image in pod.spec.images if image in nodes.images]
        if not present:
            return None
        total = sum(nodes.memo(("image", image), partial(_worth, image, nodes)) for image in present)
        low, high = _WORTHLESS_BYTES, _BEST_BYTES_PER_CONTAINER * len(pod.spec.images)
        scores: Numbers = MAX_SCORE * (np.clip(total, low, high) - low) // (high - low)
        return scores
