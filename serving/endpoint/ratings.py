"""A firm's current rating, from the latest stored month."""

from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.features.days import month_number, to_day
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.serving.curves import column_of, portfolio_bundle
from spillover.serving.endpoint.requests import checked_horizons
from spillover.serving.limits import Refusal
from spillover.serving.ratings.finding import FirmFinder
from spillover.serving.ratings.rater import LETTER, REASONS
from spillover.serving.ratings.stored import Ratings
from spillover.serving.ratings.watchlist import records
from spillover.serving.score_warnings import MESSAGES

# They tell of other parties' defaults, which a loan system's token must not reveal.
WITHHELD = ["entered_by", "watch_rules", "watch_note", *REASONS]
WARNINGS = {
    "in_default": "The firm has defaulted since it was rated.",
    "stale_rating": "The features are of a later month than this rating. Run `spillover rate`.",
    "beyond_data": MESSAGES["beyond_data"],
}


class CurrentRatings:
    def __init__(self, project: Project) -> None:
        self._ratings = Ratings(project)
        self._month = lru_cache(1)(self._month)  # type: ignore[method-assign]
        self._bundle = lru_cache(1)(partial(portfolio_bundle, project))

    def of(self, firm: str, live: FeatureVersion, horizons: str | None = None) -> dict[str, Any]:
        """`live` is the feature version in service, which may know newer aliases and defaults than the rating."""
        if not (months := self._ratings.months()):
            raise Refusal(404, "not_rated", "No month is rated yet. Run `spillover rate`.")
        rated, today = months[max(months)], to_day(date.today())
        table, find, facts = self._month(rated.id, self._ratings.ledger.state().erasures)
        is_newer = live.last_day >= to_day(rated.day)
        if (row := find(firm, today, [live.same_day, facts][:: 1 if is_newer else -1])) is None:
            raise Refusal(404, "not_a_borrower", f"No borrower had this id or alias in {rated.month}.")
        found = records(table.iloc[[row]])[0]
        reasons = [text for name in LETTER if (text := found.pop(name, None))]
        failed = live.same_day.episodes.known_in_default(text_keys([found["firm_id"]]), np.array([today]))[0]
        raised = {
            "in_default": is_newer and failed and found["pd"] < 1,
            "stale_rating": live.month > month_number(rated.month),
        }
        warnings = [{"code": code, "message": WARNINGS[code]} for code, holds in raised.items() if holds]
        if horizons is not None:
            months_asked = checked_horizons(bundle := self._bundle(rated.version), horizons)
            curve = bundle.curves(np.array([found["pd"]]), months_asked)[0]
            found |= zip(map(column_of, months_asked), curve.tolist(), strict=True)
            if months_asked[-1] > bundle.observed_months and found["pd"] < 1:
                message = WARNINGS["beyond_data"].format(observed_months=bundle.observed_months)
                warnings.append({"code": "beyond_data", "message": message})
        return {"month": rated.month, **found, "reasons": reasons, "warnings": warnings}

    def _month(self, name: str, _erasures: int) -> tuple[pd.DataFrame, FirmFinder, SameDayFacts]:
        rated = next(rated for rated in self._ratings.ever_stored() if rated.id == name)
        table = self._ratings.read(rated).drop(columns=WITHHELD)
        facts = FeatureVersion.open(self._ratings.project, rated.generation).same_day
        return table, FirmFinder(table["firm_id"]), facts
