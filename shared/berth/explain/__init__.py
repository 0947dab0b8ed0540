"""Why a pod waits, or why its node won, worked out again from the log with the real rules."""

from typing import cast

from berth.explain.model import Explanation, PodExplanation, WorkloadExplanation
from berth.explain.pods import explain_pod
from berth.explain.question import BadQuestion, Question
from berth.explain.read_ahead import ReadAhead
from berth.explain.workloads import explain_workload
from berth.log.interface import Log

__all__ = ["BadQuestion", "Explanation", "PodExplanation", "Question", "WorkloadExplanation", "explain"]


async def explain(log: Log, question: Question) -> Explanation:
    """Only reads the log. Raises PastRetention if it cannot tell how the cluster is now."""
    log = cast(Log, ReadAhead(log))
    if question.kind == "Pod":
        return await explain_pod(log, f"{question.namespace}/{question.name}")
    return await explain_workload(log, question)
