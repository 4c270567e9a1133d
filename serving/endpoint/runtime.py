"""All that a running server holds: the champion, the log, its queues and its background work."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

from spillover.core.project import Project
from spillover.serving import limits
from spillover.serving.decision_log.decisions import DecisionLog, Entry
from spillover.serving.decision_log.shadow import Shadow
from spillover.serving.endpoint import answers
from spillover.serving.endpoint.access import Access
from spillover.serving.endpoint.answers import Question
from spillover.serving.endpoint.batching import Queue
from spillover.serving.endpoint.live import LiveChampion
from spillover.serving.endpoint.metrics import Metrics
from spillover.serving.endpoint.ratings import CurrentRatings
from spillover.serving.endpoint.requests import WHAT_IF
from spillover.serving.model_cache import ModelCache

LEDGER_SECONDS = 0.2
SHADOW_SECONDS = 1.0
# Larger requests wait in the slow queue, with earlier months and explanations.
QUICK_APPLICATIONS = 16
# The most that are scored together. Beyond it a batch saves little, and its first request waits for its last.
BATCH_APPLICATIONS = 64


class Runtime:
    def __init__(self, project: Project, access: Access) -> None:
        model_cache = ModelCache(project)
        self.access, self.live, self.log = access, LiveChampion(model_cache), DecisionLog(project)
        self.metrics = Metrics(self.live)
        self._ratings = CurrentRatings(project)
        self.quick, self.slow = Queue(BATCH_APPLICATIONS), Queue()
        # Retries are looked up on a connection of their own, so that they never wait for a write to reach the disk.
        self._retries = DecisionLog(project)
        self._closed = threading.Event()
        self._shadow = Shadow(model_cache, self.log)
        chores = ((self.live.follow, LEDGER_SECONDS), (self._shadow.step, SHADOW_SECONDS))
        self._chores = [threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores]
        for thread in self._chores:
            thread.start()

    async def score(self, body: bytes, key: str | None) -> bytes:
        # Before the body is checked: a retry must get its answer even if the fields have changed since.
        if key and (logged := await asyncio.to_thread(self._retries.answered, key)):
            return answers.repeat(logged, body)
        question = Question.read(self.live.champion, body, key=key)
        size = len(question.rows)
        queue = self.quick if question.is_online and size <= QUICK_APPLICATIONS else self.slow
        return answers.repeat((await queue.batched(size, self._decide, question)).exchange, body)

    async def explain(self, body: bytes) -> bytes:
        question = Question.read(self.live.champion, body, limits.EXPLAINED)
        return await self.slow.run(len(question.rows), lambda: answers.explain(question))

    async def what_if(self, body: bytes) -> bytes:
        question = Question.read(self.live.champion, body, limits.EXPLAINED, allowed=WHAT_IF)
        return await self.slow.run(len(question.rows), lambda: answers.what_if(question))

    async def rating(self, firm: str, horizons: str | None = None) -> dict[str, Any]:
        live = self.live.feature_version
        return await self.slow.run(1, lambda: self._ratings.of(firm, live, horizons))

    def close(self) -> None:
        self._closed.set()
        for queue in (self.quick, self.slow):
            queue.close()
        for thread in self._chores:
            thread.join()
        self._shadow.close()
        self._retries.close()
        self.log.close()
        self.live.close()

    def _decide(self, questions: Sequence[Question]) -> list[Entry | Exception]:
        self.metrics.batches.observe(len(questions))
        outcomes = answers.decide(questions, self.log)
        for entry in outcomes:
            if isinstance(entry, Entry):
                self.metrics.decided(entry.decisions)
        return outcomes

    def _repeat(self, chore: Callable[[], bool | None], seconds: float) -> None:
        more = None
        while not self._closed.wait(0 if more else seconds):
            try:
                more = chore()
            except Exception:
                more = None
                logging.getLogger("spillover").exception("background work failed, and will be tried again")
