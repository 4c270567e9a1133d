"""What is in service. A change is loaded and warmed beside the old one, then takes its place in one assignment."""

import logging
import time
from dataclasses import dataclass

from book.ledger import State
from book.progress import say
from features.days import day_name, first_day, month_name
from serving.fields import Form, as_applications
from serving.scorer import Scorer
from serving.shelf import Shelf

RETRY_SECONDS = 5


@dataclass(frozen=True)
class Champion:
    """A request takes one of these and uses nothing else, so no answer mixes two versions."""

    state: State
    scorer: Scorer
    form: Form


class Live:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self.ledger = shelf, shelf.registry.ledger
        # Says why, when there is no champion.
        shelf.registry.get()
        self.champion = self._load(self.ledger.state())
        # The ledger's state that could not be loaded, if that is still its latest.
        self.refused: State | None = None
        self._retry_at = 0.0

    def follow(self) -> None:
        """Catch up with the ledger, or else keep serving what works."""
        state = self.ledger.state()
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
        snapshot = f" on the snapshot of {month_name(scorer.generation.month)}" * scorer.generation.dated
        return f"version {scorer.version} ({scorer.bundle.name}){snapshot}"

    def _load(self, state: State) -> Champion:
        scorer = self.shelf.scorer(str(state.champion), str(state.generation))
        # Scoring once warms the model, and shows whether it can read these features at all.
        day = day_name(first_day(scorer.generation.month))
        scorer.score(as_applications(scorer, [dict.fromkeys(scorer.required)], [day]))
        return Champion(state, scorer, Form(scorer, self.shelf.columns(scorer.generation)))
