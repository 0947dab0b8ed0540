"""What the shadow has seen so far."""

from collections import Counter
from dataclasses import dataclass, field

import structlog

from berth import metrics
from berth.facts.pods import Pod
from berth_shadow.judging import Disagreement

# The log has every one. The scorecard stays small however long it runs.
_EXAMPLES_PER_RULE = 5
_MAX_REFUSED = 1000

log = structlog.get_logger()


@dataclass
class Scorecard:
    agreed: int = 0
    disagreed: Counter[str] = field(default_factory=Counter)
    examples: list[Disagreement] = field(default_factory=list)
    # The fields that Berth cannot obey, by workload.
    refused: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def count(self, disagreement: Disagreement | None) -> None:
        metrics.SHADOW_BINDS.labels(disagreement.rule if disagreement else "").inc()
        if disagreement is None:
            self.agreed += 1
            return
        pod, node, rule = disagreement.pod, disagreement.node, disagreement.rule
        log.info("disagreement", pod=pod, node=node, rule=rule, detail=disagreement.detail)
        self.disagreed[rule] += 1
        if self.disagreed[rule] <= _EXAMPLES_PER_RULE:
            self.examples.append(disagreement)

    def refuse(self, pod: Pod) -> None:
        kind, _, name = (pod.controller or f"Pod/{pod.name}").partition("/")
        workload = f"{kind} {pod.namespace}/{name}"
        if workload not in self.refused and len(self.refused) < _MAX_REFUSED:
            self.refused[workload] = pod.spec.unsupported
            log.warning("Berth would refuse this workload", workload=workload, fields=pod.spec.unsupported)
