"""Prefer cheaper nodes, and keep each pod off those that cost more than it will pay.

kubectl label node small example.com/price=0.12
kubectl run web --image nginx --labels example.com/max-price=0.5
python cheaper_nodes.py --kafka kafka:9092
"""

import numpy as np

from berth.extend import InlineStage, Nodes, Pod, Verdict
from berth_cli.extend import main


class CheaperNodes(InlineStage):
    """Score nodes by their price label, and veto those over a pod's limit."""

    name = "cheaper-nodes"

    def judge(self, pod: Pod, nodes: Nodes) -> Verdict:
        price = np.nan_to_num(nodes.number("example.com/price"), nan=np.inf)
        limit = float(pod.labels.get("example.com/max-price", "inf"))
        # The cheapest node scores 100, one at twice the price 50, and one with no price 0.
        value = 1 / np.maximum(price, 1e-6)
        return Verdict(
            vetoes={f"node(s) had no price of {limit:g} or less": ~(price <= limit)},
            scores=100 * value / (value.max() or 1),
        )


if __name__ == "__main__":
    main(CheaperNodes)
