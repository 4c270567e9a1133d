"""Scores logged decisions with the challenger of their time. The log is the queue, so a crash loses none."""

import logging
from itertools import groupby

from filelock import FileLock, Timeout

from spillover.core.errors import InputError
from spillover.serving.decision_log.decisions import Decision, DecisionLog
from spillover.serving.endpoint.requests import as_applications
from spillover.serving.model_cache import ModelCache

BATCH = 256


class Shadow:
    """Every worker and replica has one. Only the holder of the lock scores, and another takes over when it ends."""

    def __init__(self, model_cache: ModelCache, log: DecisionLog) -> None:
        self.model_cache, self.log = model_cache, log
        self._lock = FileLock(model_cache.project.state / "shadow.lock", timeout=0, thread_local=False)
        self._done: int | None = None

    def close(self) -> None:
        self._lock.release(force=True)

    def step(self) -> bool:
        """Score one batch, and say whether more may be waiting."""
        if not self._lock.is_locked:
            try:
                self._lock.acquire()
            except Timeout:
                return False
        if self._done is None:
            # Decisions are numbered as they are committed and scored in that order, so none is skipped.
            self._done = self.log.last_shadow()
        waiting, last = self.log.awaiting_shadow(self._done, BATCH)
        # Requests with other fields are kept apart: one that lacks a column must not pass for a null in it.
        for _, run in groupby(
            waiting.items(),
            lambda item: (item[1].challenger_version, item[1].generation, set(item[1].request)),
        ):
            numbers, decisions = zip(*run, strict=True)
            self.log.append_shadows(
                [(n, *found) for n, found in zip(numbers, self._score(decisions), strict=True)]
            )
        more, self._done = last - self._done == BATCH, last
        return more

    def _score(self, decisions: tuple[Decision, ...]) -> list[tuple[float | None, str | None]]:
        try:
            scorer = self.model_cache.scorer(str(decisions[0].challenger_version), decisions[0].generation)
            applications = as_applications(
                scorer, [d.request for d in decisions], [d.date for d in decisions]
            )
            return [(pd, None) for pd in scorer.bundle.pds(scorer.examples(applications)).tolist()]
        except (InputError, ValueError) as error:
            logging.getLogger("spillover").warning("the challenger could not score: %s", error)
            return [(None, str(error))] * len(decisions)
