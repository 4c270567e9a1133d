"""What is in service. A change is loaded and warmed beside the old one, then takes its place in one assignment."""

import logging
import time
from dataclasses import dataclass

from spillover.core.errors import Damaged
from spillover.core.ledger import State
from spillover.core.progress import say
from spillover.data.pseudonymising import require_register
from spillover.features.days import day_name, first_day, month_name
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import lease
from spillover.serving.decision_log.fields import fields_to_log
from spillover.serving.endpoint.requests import RequestReader, as_applications
from spillover.serving.limits import Refusal
from spillover.serving.model_cache import ModelCache
from spillover.serving.reasons.export import lacking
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


class RatingsOnly:
    """What a project with only a portfolio champion serves."""

    def __init__(self, state: State, feature_version: FeatureVersion) -> None:
        self.state, self.feature_version, self.let_go = state, feature_version, lease(feature_version, self)


class LiveChampion:
    def __init__(self, model_cache: ModelCache) -> None:
        self.model_cache, self.ledger = model_cache, model_cache.registry.ledger
        self._serving = self._load(self.ledger.state())
        # The ledger's state that could not be loaded, if that is still its latest.
        self.refused: State | None = None
        self._retry_at = 0.0

    @property
    def scores(self) -> bool:
        return isinstance(self._serving, Champion)

    @property
    def champion(self) -> Champion:
        if not isinstance(serving := self._serving, Champion):
            message = "This project has no champion for applications, so only /rating answers. Run `spillover retrain`."
            raise Refusal(404, "no_champion", message)
        return serving

    @property
    def feature_version(self) -> FeatureVersion:
        return self._holder.feature_version

    def close(self) -> None:
        self._holder.let_go()

    def follow(self) -> None:
        """Catch up with the ledger, or else keep serving what works."""
        try:
            state = self.ledger.state()
        except Damaged as damage:
            if self.refused != UNREADABLE:
                say(f"Still serving {self.summary()}. {damage}")
            self.refused = UNREADABLE
            return
        if state == self._serving.state:
            self.refused = None
        elif state != self.refused or time.monotonic() >= self._retry_at:
            try:
                if state.erasures != self._serving.state.erasures:
                    self.model_cache.forget()
                self._serving, self.refused = self._load(state), None
                say(f"Now serving {self.summary()}.")
            except Exception as error:
                if state != self.refused:
                    logging.getLogger("spillover").exception("the new champion or features were refused")
                    say(f"Still serving {self.summary()}. {error}")
                self.refused, self._retry_at = state, time.monotonic() + RETRY_SECONDS

    def summary(self) -> str:
        if not isinstance(serving := self._serving, Champion):
            return f"only ratings, with portfolio champion {serving.state.portfolio_champion}"
        scorer = serving.scorer
        snapshot = (
            f" on the snapshot of {month_name(scorer.feature_version.month)}" * scorer.feature_version.dated
        )
        return f"version {scorer.version} ({scorer.bundle.name}){snapshot}"

    @property
    def _holder(self) -> Scorer | RatingsOnly:
        """What holds the features in service."""
        return serving.scorer if isinstance(serving := self._serving, Champion) else serving

    def _load(self, state: State) -> Champion | RatingsOnly:
        require_register(self.model_cache.project)
        if not state.champion:
            if state.portfolio_champion:
                return RatingsOnly(
                    state, FeatureVersion.open(self.model_cache.project, str(state.generation))
                )
            # Says why there is no champion.
            self.model_cache.registry.get()
        scorer = self.model_cache.scorer(str(state.champion), str(state.generation))
        # Scoring shows whether the model can read these features at all. Trees make their tables the second time.
        day = day_name(first_day(scorer.feature_version.month))
        for _ in range(2):
            scorer.score(as_applications(scorer, [dict.fromkeys(scorer.required)], [day]))
        for warning in filter(None, (lacking(scorer, language) for language in scorer.languages.catalogues)):
            say(f"Warning: {warning}")
        form = RequestReader(scorer, self.model_cache.columns(scorer.feature_version))
        return Champion(state, scorer, form, fields_to_log(self.model_cache, scorer, state.challenger))
