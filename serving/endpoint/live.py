"""What is in service. A change is loaded and warmed beside the old one, then takes its place in one assignment."""

import logging
import time
from dataclasses import dataclass

from spillover.core.errors import Damaged
from spillover.core.ledger import State
from spillover.core.progress import say
from spillover.features.days import day_name, first_day, month_name
from spillover.serving.decision_log.fields import fields_to_log
from spillover.serving.endpoint.requests import RequestReader, as_applications
from spillover.serving.model_cache import ModelCache
from spillover.serving.scorer import Scorer

RETRY_SECONDS = 5
# Stands for the state of a ledger that is missing or damaged.
UNREADABLE = State()


@dataclass(frozen=True)
class Champion:
    """A request takes one of these and uses nothing else, so no answer mixes two versions."""

    state: State
    scorer: Scorer
    form: RequestReader
    # The fields of a request that the log keeps.
    logged: frozenset[str]


class LiveChampion:
    def __init__(self, model_cache: ModelCache) -> None:
        self.model_cache, self.ledger = model_cache, model_cache.registry.ledger
        # Says why, when there is no champion.
        model_cache.registry.get()
        self.champion = self._load(self.ledger.state())
        # The ledger's state that could not be loaded, if that is still its latest.
        self.refused: State | None = None
        self._retry_at = 0.0

    def follow(self) -> None:
        """Catch up with the ledger, or else keep serving what works."""
        try:
            state = self.ledger.state()
        except Damaged as damage:
            if self.refused != UNREADABLE:
                say(f"Still serving {self.summary()}. {damage}")
            self.refused = UNREADABLE
            return
        if state == self.champion.state:
            self.refused = None
        elif state != self.refused or time.monotonic() >= self._retry_at:
            try:
                self.champion, self.refused = self._load(state), None
                say(f"Now serving {self.summary()}.")
            except Exception as error:
                if state != self.refused:
                    logging.getLogger("spillover").exception("the new champion or features were refused")
                    say(f"Still serving {self.summary()}. {error}")
                self.refused, self._retry_at = state, time.monotonic() + RETRY_SECONDS

    def summary(self) -> str:
        scorer = self.champion.scorer
        snapshot = (
            f" on the snapshot of {month_name(scorer.feature_version.month)}" * scorer.feature_version.dated
        )
        return f"version {scorer.version} ({scorer.bundle.name}){snapshot}"

    def _load(self, state: State) -> Champion:
        scorer = self.model_cache.scorer(str(state.champion), str(state.generation))
        # Scoring once warms the model, and shows whether it can read these features at all.
        day = day_name(first_day(scorer.feature_version.month))
        scorer.score(as_applications(scorer, [dict.fromkeys(scorer.required)], [day]))
        form = RequestReader(scorer, self.model_cache.columns(scorer.feature_version))
        return Champion(state, scorer, form, fields_to_log(self.model_cache, scorer, state.challenger))
