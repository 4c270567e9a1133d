"""Why a firm's rating moved between two stored months."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from spillover.core.errors import Damaged, InputError
from spillover.core.project import Project
from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.keys import text_keys
from spillover.models.bundle import Bundle
from spillover.models.explain import neighbour_effects
from spillover.serving.ratings import shapley
from spillover.serving.ratings.counterparties import CUSTOMER, RELATED, SUPPLIER, NewDefaults
from spillover.serving.ratings.finding import FirmFinder
from spillover.serving.ratings.rater import Rater
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.ratings.watchlist import records
from spillover.serving.reasons.wording import describe

# In log-odds: the least change that names a counterparty, and what another processor's rounding may come to.
LEAST_EFFECT, ROUNDING = 0.02, 1e-3
SHOWN = ["as_of", "pd", "grade", "exposure", "expected_loss", "model_version", "watch", "entered_by"]
ROLES = {names.PAYER: CUSTOMER, names.PAYEE: SUPPLIER}
PARTY = ["party", "role"]


@dataclass(frozen=True)
class Side:
    """The firm in one of the two months."""

    rater: Rater
    row: dict[str, Any]

    def examples(self, bundle: Bundle) -> Examples:
        """As the model sees the firm, in default or not."""
        found = self.rater.examples(pd.Series([self.row["firm_id"]]), bundle.spec)
        return replace(found, in_default=np.zeros(1, bool))

    def own_pd(self) -> float:
        """The stored PD or, for a firm in default, the one that the month's model would have given."""
        found = float(self.rater.bundle.pds(self.examples(self.rater.bundle))[0])
        if self.row["pd"] == 1:
            return found
        if abs(logit(found) - logit(self.row["pd"])) > ROUNDING:
            raise InputError(
                f"The stored PD of {self.rater.rated.month} is {self.row['pd']:.6f}, and its model and features "
                f"now give {found:.6f}. Run `spillover repair`, or use the release that rated the month."
            )
        return self.row["pd"]


def explain(
    project: Project, firm: str, start: str | date | None = None, end: str | date | None = None
) -> dict[str, Any]:
    """`model_effect`, `default_effect` and the `effect` of each of the `factors` add up to `change`, in PD.

    `end` defaults to the latest stored month, and `start` to the one before `end`.
    """
    old, new = _sides(project, firm, _months(Ratings(project), start, end))
    own = old.own_pd(), new.own_pd()
    bundle, pair = _on_one_model(old, new)
    # The firm's PD in each month under that one model.
    ends = [
        found
        if side.rater.bundle is bundle or old.row["model_version"] == new.row["model_version"]
        else other
        for side, found, other in zip((old, new), own, bundle.pds(pair).tolist(), strict=True)
    ]
    table = shapley.effects(bundle, pair).sort_values("effect", key=abs, ascending=False, kind="stable")
    if len(table):
        # A batch of another size rounds differently, in the seventh digit.
        table.iloc[0] += (
            np.array([ends[1] - ends[0], logit(ends[1]) - logit(ends[0])]) - table.sum().to_numpy()
        )
    labels = project.settings.labels
    factors = [
        {"factor": name, "text": describe(name, bundle.spec, labels)}
        | dict(zip(("old", "new"), shapley.values_of(pair, name), strict=True))
        | found
        for name, found in zip(table.index, records(table), strict=True)
    ]
    return {
        "firm_id": new.row["firm_id"],
        "from": {"month": old.rater.rated.month} | {name: old.row[name] for name in SHOWN},
        "to": {"month": new.rater.rated.month} | {name: new.row[name] for name in SHOWN},
        "change": new.row["pd"] - old.row["pd"],
        "model_effect": (own[1] - ends[1]) - (own[0] - ends[0]),
        "default_effect": (new.row["pd"] - own[1]) - (old.row["pd"] - own[0]),
        # A mean can differ in its last bit and in nothing else.
        "factors": [of for of in factors if of["effect"] or of["old"] != of["new"]],
        "counterparties": records(_counterparties(bundle, pair, old, new)),
        "simulated": project.settings.simulated,
    }


def _months(ratings: Ratings, start: str | date | None, end: str | date | None) -> list[RatedMonth]:
    last = ratings.get(end)
    earlier = [name for name in ratings.months() if name < last.month]
    if start is None and not earlier:
        raise InputError(f"No month before {last.month} is stored. Rate one with `spillover rate --as-of`.")
    first = ratings.get(earlier[-1] if start is None else start)
    if first.month >= last.month:
        raise InputError(f"--from is {first.month}, and must be a month before --to, which is {last.month}.")
    return [first, last]


def _sides(project: Project, firm: str, months: list[RatedMonth]) -> list[Side]:
    raters, sides = [Rater(project, rated) for rated in months], []
    known = [rater.source.feature_version.same_day for rater in reversed(raters)]
    for rater in raters:
        table = Ratings(project).read(rater.rated, ["firm_id", *SHOWN])
        if (row := FirmFinder(table["firm_id"])(firm, raters[-1].day, known)) is None:
            raise InputError(f"No borrower had the id or alias `{firm}` in {rater.rated.month}.")
        sides.append(Side(rater, records(table.iloc[[row]])[0]))
    return sides


def _on_one_model(old: Side, new: Side) -> tuple[Bundle, Examples]:
    """Both months as the later model reads them or, if it reads a column that is new, as the earlier one does."""
    for bundle in (new.rater.bundle, old.rater.bundle):
        try:
            return bundle, Examples.concat(side.examples(bundle) for side in (old, new))
        except Damaged:
            raise
        except InputError:
            continue
    raise InputError(
        f"Versions {old.row['model_version']} and {new.row['model_version']} each read a column that the other's "
        "month lacks, so no model can compare the two. Choose months that are closer together."
    )


def _counterparties(bundle: Bundle, pair: Examples, old: Side, new: Side) -> pd.DataFrame:
    """Those whose effect changed, and all that defaulted in between. Their effects are within the factors'."""
    edges = neighbour_effects(bundle, pair).rename(columns={"neighbour": "party"})
    edges["role"] = edges["relation"].map(lambda relation: ROLES.get(relation, RELATED))
    before, after = (
        edges[edges["row"] == row].groupby(PARTY).agg({"share": "max", "effect": "sum"}) for row in (0, 1)
    )
    table = before.add_prefix("old_").join(after.add_prefix("new_"), how="outer").fillna(0).reset_index()
    table["log_odds"] = table.pop("new_effect") - table.pop("old_effect")
    failed = NewDefaults(new.rater.source, old.rater.day, new.rater.day)
    table["default_date"] = failed.dates(text_keys(table["party"]))
    table = table[(table["log_odds"].abs() >= LEAST_EFFECT) | table["default_date"].notna()]
    return table.sort_values("log_odds", key=abs, ascending=False, kind="stable")
