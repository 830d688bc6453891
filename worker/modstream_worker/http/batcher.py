"""Joins waiting requests into batches. It adds no wait: batches grow only under load."""

import asyncio
from bisect import bisect_left
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

from modstream.abandoning import abandoned_when
from modstream.cost import text_costs
from modstream.failure import Failure
from modstream.item import Item
from modstream.moderator import Moderator
from modstream.verdict import Verdict
from modstream_worker.http.responses import OverloadedError
from modstream_worker.settings import BatchSettings
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.observe import observe_verdicts

# Requests queue only behind others of their size: short, medium or long.
LANE_BOUNDS = (2_000, 60_000)  # the costliest request of each lane but the last
MAX_WAITING_COST = (500_000, 500_000, 4_000_000)
_BATCH_COST = 20_000
_COST_PER_TEXT = 20  # beside the model's: its cache entry, its verdict
_EXPLAIN_FACTOR = 3  # passes through the model

Results = list[Verdict | Failure]


@dataclass(eq=False)
class _Job:
    items: list[Item | Failure]
    extras: dict[str, bool]
    cost: int
    answer: asyncio.Future[Results]  # cancelled when its client leaves


class Batcher:
    """Lives on the event loop; the moderator runs in threads."""

    def __init__(self, moderator: Moderator, settings: BatchSettings, max_characters: int) -> None:
        self.moderator = moderator
        self._max_characters = max_characters
        self._lanes = [_Lane(moderator, settings, room) for room in MAX_WAITING_COST]

    async def moderate(self, items: list[Item | Failure], extras: dict[str, bool]) -> Results:
        """Raises `OverloadedError` if too much of this size is waiting."""
        texts = [
            text
            for item in items
            if isinstance(item, Item) and item.characters <= self._max_characters  # else refused
            for text in item.texts
        ]
        cost = int(text_costs(texts).sum()) * (_EXPLAIN_FACTOR if extras["explain"] else 1)
        cost += _COST_PER_TEXT * max(len(texts), len(items), 1)
        job = _Job(items, extras, cost, asyncio.get_running_loop().create_future())
        return await self._lanes[bisect_left(LANE_BOUNDS, cost)].answer(job)


class _Lane:
    def __init__(self, moderator: Moderator, settings: BatchSettings, room: int) -> None:
        self._moderator = moderator
        self._settings = settings
        self._room = room  # the cost that may still wait; the last job admitted may exceed it
        self._threads = ThreadPoolExecutor(settings.in_flight, "moderate")
        self._waiting: OrderedDict[_Job, None] = OrderedDict()
        self._running = 0

    async def answer(self, job: _Job) -> Results:
        if self._room <= 0:
            raise OverloadedError
        self._waiting[job] = None
        self._room -= job.cost
        self._start_batches()
        try:
            return await job.answer
        finally:
            if job in self._waiting:
                self._remove(job)

    def _remove(self, job: _Job) -> None:
        del self._waiting[job]
        self._room += job.cost

    def _start_batches(self) -> None:
        while self._waiting and self._running < self._settings.in_flight:
            jobs = self._take_batch()
            self._running += 1
            metrics.BATCHES_IN_FLIGHT.inc()
            done = asyncio.wrap_future(self._threads.submit(self._moderate, jobs))
            done.add_done_callback(partial(self._finish, jobs))

    def _take_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        items = cost = 0
        for job in self._waiting:
            items, cost = items + len(job.items), cost + job.cost
            fits = items <= self._settings.max_records and cost <= _BATCH_COST
            if jobs and not (fits and job.extras == jobs[0].extras):
                break
            jobs.append(job)
        for job in jobs:
            self._remove(job)
        return jobs

    def _moderate(self, jobs: list[_Job]) -> list[Results]:
        items = [item for job in jobs for item in job.items]
        with abandoned_when(lambda: all(job.answer.cancelled() for job in jobs)):
            results = self._moderator.moderate_many(items, **jobs[0].extras)
        observe_verdicts([r for r in results if isinstance(r, Verdict)], self._moderator.policy)
        metrics.BATCH_RECORDS.observe(len(items))
        in_order = iter(results)
        return [list(islice(in_order, len(job.items))) for job in jobs]

    def _finish(self, jobs: list[_Job], done: asyncio.Future[list[Results]]) -> None:
        error = done.exception()
        for index, job in enumerate(jobs):
            if job.answer.cancelled():
                continue
            if error:
                job.answer.set_exception(error)
            else:
                job.answer.set_result(done.result()[index])
        self._running -= 1
        metrics.BATCHES_IN_FLIGHT.dec()
        self._start_batches()
