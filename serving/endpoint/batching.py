"""Scores the requests that are waiting together, since a call of the model costs far more than a row does.

BentoML's dispatcher goes on holding a lone request back after a burst, and fails a whole batch for one request.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from spillover.serving import limits
from spillover.serving.limits import Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")
# Gives each item's result, or the error that is its alone.
Work = Callable[[Sequence[Item]], Sequence[Result | Exception]]


@dataclass(frozen=True)
class _Job:
    size: int
    work: Work
    item: Any
    outcome: Future = field(default_factory=Future)


class Queue:
    """One thread's work, refused at once when too much is waiting. Only the event loop calls it.

    Nothing waits for company: a batch is whatever has arrived when the thread is free, up to `most` applications.
    """

    def __init__(self, most: int = 0) -> None:
        self._most, self._thread, self._waiting = most, ThreadPoolExecutor(1), deque[_Job]()
        self._requests = self._applications = 0

    async def run(self, size: int, work: Callable[[], Result]) -> Result:
        return await self.batched(size, lambda _: [work()], None)

    async def batched(self, size: int, work: Work[Item, Result], item: Item) -> Result:
        """`work` takes `item` with those of its neighbours in the queue that have the same `work`."""
        if (
            self._requests >= limits.WAITING_REQUESTS
            or self._applications + size > limits.WAITING_APPLICATIONS
        ):
            raise Refusal(429, "overloaded", "Too many applications are waiting. Try again in a second.")
        self._requests, self._applications = self._requests + 1, self._applications + size
        self._waiting.append(job := _Job(size, work, item))
        # After the other requests that the loop has read in this turn, so that they join the batch.
        asyncio.get_running_loop().call_soon(self._thread.submit, self._run_batch)
        try:
            return await asyncio.wrap_future(job.outcome)
        finally:
            self._requests, self._applications = self._requests - 1, self._applications - size

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run_batch(self) -> None:
        if not (jobs := self._next_batch()):
            return
        try:
            outcomes = jobs[0].work([job.item for job in jobs])
        except Exception as error:
            outcomes = [error] * len(jobs)
        for job, outcome in zip(jobs, outcomes, strict=True):
            (job.outcome.set_exception if isinstance(outcome, Exception) else job.outcome.set_result)(outcome)

    def _next_batch(self) -> list[_Job]:
        jobs, size = list[_Job](), 0
        while self._waiting:
            job = self._waiting[0]
            if jobs and (job.work != jobs[0].work or size + job.size > self._most):
                break
            # A request that has timed out is dropped.
            if self._waiting.popleft().outcome.set_running_or_notify_cancel():
                jobs.append(job)
                size += job.size
        return jobs


def each_apart(
    work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result | Exception]:
    """`work` of all the items at once. If that fails, it is tried on halves, until each error has its item."""
    try:
        return list(work(items))
    except Exception as error:
        if len(items) == 1:
            return [error]
    return each_apart(work, items[: len(items) // 2]) + each_apart(work, items[len(items) // 2 :])
