"""The binder's hands: carry out each job against the API server, and judge what to do when that fails."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from berth import clock
from berth.events import Outcome, Placement, Preemption, Withdrawal
from berth.kube.interface import Api, Unreachable
from berth_binder import calls
from berth_binder.calls import Failed, Moved
from berth_binder.complaints import Complaints
from berth_binder.jobs import Announcement, Job, Surrender
from berth_binder.recorder import Recorder
from berth_binder.stage import Binder

# How often jobs that back off, give way or grow old are looked at again.
TICK_SECONDS = 0.05
# This many answers of HTTP 500 to one job are taken as a refusal.
MAX_SERVER_ERRORS = 4


async def carry_out(binder: Binder, wake: Callable[[], None], api: Api, recorder: Recorder) -> None:
    """Run the binder's jobs until cancelled, after which the binder must be dropped.

    `wake` is called when the last job finishes.
    """
    crew = _Crew(binder, wake, api, recorder)
    arrived = asyncio.Event()
    binder.on_work = arrived.set
    async with asyncio.TaskGroup() as workers:
        while True:
            arrived.clear()
            while job := crew.take():
                workers.create_task(crew.work(job))
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS if binder.backlog else None):
                    await arrived.wait()


class _Lapsed(Exception):
    """Since the job was taken, its decision has lost the right to act."""


@dataclass
class _Crew:
    binder: Binder
    wake: Callable[[], None]
    api: Api
    recorder: Recorder
    complaints: Complaints = field(default_factory=Complaints)

    def take(self) -> Job | None:
        now = clock.now()
        if job := self.binder.take(now):
            self.recorder.pace.give_way(now, self.binder.backlog.crowded)
        return job

    async def work(self, job: Job | None) -> None:
        while job:
            await self._attempt(job)
            job = self.take()
        if not self.binder.backlog:
            self.wake()

    async def _attempt(self, job: Job) -> None:
        backlog = self.binder.backlog
        try:
            backlog.finish(job, await self._perform(job))
        except Moved:
            backlog.finish(job, job.outcome("superseded"))
        except _Lapsed:
            backlog.put_back(job, clock.now())
        except Unreachable as error:
            self._retry(job, str(error))
        except Failed as failure:
            job.server_errors += failure.status == HTTPStatus.INTERNAL_SERVER_ERROR
            if calls.may_pass(failure.status) and job.server_errors < MAX_SERVER_ERRORS:
                self._retry(job, str(failure))
            else:
                self._refused(job, str(failure))

    def _retry(self, job: Job, problem: str) -> None:
        self.complaints.warn("a write failed and will be retried", pod=job.pod.key, problem=problem)
        self.binder.retry(job, problem, clock.now())

    def _refused(self, job: Job, problem: str) -> None:
        match job.decision:
            case Placement() | Preemption():
                self.complaints.warn("giving up a refused decision", pod=job.pod.key, problem=problem)
                job.give_up(problem)
                self.binder.backlog.put_back(job, clock.now())
            case Announcement(pod=pod, message=message) if job.is_old(clock.now()):
                # It holds no room, so unlike a withdrawal it need not hold up progress for ever.
                self.complaints.warn("cannot say why a pod is pending", pod=pod.key, problem=problem)
                self.recorder.failed(pod, message)
                self.binder.backlog.finish(job, job.outcome("superseded", problem))
            case _:
                self._retry(job, problem)

    async def _perform(self, job: Job) -> Outcome:
        decision, pod = job.decision, job.pod
        match decision:
            case Placement(volumes=()):
                await self._bind(job, decision)
                return job.outcome("bound", decision.node)
            case Placement():
                for choice in decision.volumes:
                    self._check_may_act(job)
                    await calls.prepare_volume(self.api, choice, decision.node)
                return job.outcome("prepared", decision.node)
            case Preemption():
                await self._preempt(job, decision)
                return job.outcome("nominated", decision.node)
            case Withdrawal():
                await self._move_version(job, "SchedulerError", decision.message, nominated=None)
                if isinstance(decision, Surrender):
                    self.recorder.failed(pod, decision.message)
                return job.outcome("withdrawn", decision.message)
            case Announcement():
                status = {"nominatedNodeName": None} if decision.unnominate else {}
                await calls.set_unscheduled(self.api, pod, decision.reason, decision.message, **status)
                self.recorder.failed(pod, decision.message)
                return job.outcome("announced")

    async def _bind(self, job: Job, placement: Placement) -> None:
        self._check_may_act(job)
        try:
            await calls.bind(self.api, job.pod, placement.node, str(job.offset))
        except Moved as moved:
            # It may be this job's own earlier try, whose reply was lost, that moved the pod.
            if not (job.failures and moved.pod and moved.pod["spec"].get("nodeName") == placement.node):
                raise
        self.recorder.scheduled(job.pod, placement.node)

    async def _preempt(self, job: Job, preemption: Preemption) -> None:
        pod, node, message = preemption.pod, preemption.node, preemption.message
        await calls.check_unmoved(self.api, pod)
        for victim in preemption.victims[job.evicted :]:
            with suppress(Moved):
                self._check_may_act(job)
                await calls.mark_victim(self.api, victim, pod.scheduler)
                self._check_may_act(job)
                await calls.delete_victim(self.api, victim)
                self.recorder.preempted(victim, pod, node)
            job.evicted += 1
        if not await calls.set_unscheduled(self.api, pod, "Unschedulable", message, nominatedNodeName=node):
            await self._move_version(job, "Unschedulable", message, nominated=node)
        self.recorder.failed(pod, message)

    async def _move_version(self, job: Job, reason: str, message: str, nominated: str | None) -> None:
        signed = job.signed(message)
        if not await calls.set_unscheduled(self.api, job.pod, reason, signed, nominatedNodeName=nominated):
            raise Failed(HTTPStatus.CONFLICT, "an admission webhook undid the change to the pod's status")

    def _check_may_act(self, job: Job) -> None:
        if not self.binder.may_act(job, clock.now()):
            raise _Lapsed
