"""Joins waiting requests into batches. It adds no wait: batches grow only under load."""

import asyncio
from collections import deque
from dataclasses import dataclass
from itertools import islice

from modstream.failure import Failure
from modstream.item import Item
from modstream.moderator import Moderator
from modstream.verdict import Verdict
from modstream_worker.settings import BatchSettings
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.observe import observe_verdicts

MAX_WAITING_COST = 500_000
_BATCH_COST = 20_000  # so that a short text does not wait for a stranger's long one
_COST_PER_TEXT = 20  # the rest of a text's cost is its characters


class OverloadedError(Exception):
    """More work is waiting than can be done soon."""


@dataclass
class _Job:
    items: list[Item | Failure]
    extras: dict[str, bool]
    cost: int
    answer: asyncio.Future[list[Verdict | Failure]]


class Batcher:
    """Lives on the event loop; the moderator runs in threads."""

    def __init__(self, moderator: Moderator, settings: BatchSettings) -> None:
        self._moderator = moderator
        self._settings = settings
        self._waiting: deque[_Job] = deque()
        self._waiting_cost = 0
        self._running: set[asyncio.Task[None]] = set()

    def require_room(self) -> None:
        if self._waiting_cost >= MAX_WAITING_COST:
            raise OverloadedError

    async def moderate(
        self, items: list[Item | Failure], **extras: bool
    ) -> list[Verdict | Failure]:
        self.require_room()
        cost = sum(item.characters for item in items if isinstance(item, Item))
        cost += _COST_PER_TEXT * max(len(items), 1)
        job = _Job(items, extras, cost, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._waiting_cost += cost
        self._start_batches()
        return await job.answer

    def _start_batches(self, finished: asyncio.Task[None] | None = None) -> None:
        self._running.discard(finished)
        while len(self._running) < self._settings.in_flight and (jobs := self._take_batch()):
            task = asyncio.create_task(self._answer(jobs))
            self._running.add(task)
            task.add_done_callback(self._start_batches)
        metrics.BATCHES_IN_FLIGHT.set(len(self._running))

    def _take_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        texts = cost = 0
        while self._waiting:
            job = self._waiting[0]
            fits = (
                texts + len(job.items) <= self._settings.max_records
                and cost + job.cost <= _BATCH_COST
            )
            if jobs and not (fits and job.extras == jobs[0].extras):
                break
            self._waiting_cost -= self._waiting.popleft().cost
            if not job.answer.cancelled():  # its client has gone
                jobs.append(job)
                texts, cost = texts + len(job.items), cost + job.cost
        return jobs

    async def _answer(self, jobs: list[_Job]) -> None:
        try:
            results = iter(await asyncio.to_thread(self._moderate, jobs))
        except Exception as error:
            for job in jobs:
                if not job.answer.cancelled():
                    job.answer.set_exception(error)
            return
        for job in jobs:
            own = list(islice(results, len(job.items)))
            if not job.answer.cancelled():
                job.answer.set_result(own)

    def _moderate(self, jobs: list[_Job]) -> list[Verdict | Failure]:
        items = [item for job in jobs for item in job.items]
        results = self._moderator.moderate_many(items, **jobs[0].extras)
        observe_verdicts([r for r in results if isinstance(r, Verdict)], self._moderator.policy)
        metrics.BATCH_RECORDS.observe(len(items))
        return results
