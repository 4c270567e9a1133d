"""Why a firm's rating moved between two stored months."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from spillover.core.errors import Damaged, InputError
from spillover.core.project import Project
from spillover.data import versions
from spillover.features import names
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.latest_loans import with_forms
from spillover.features.dataset.stored_applications import OwnColumns
from spillover.features.days import to_day
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.keyed import KeyedStore
from spillover.models.bundle import Bundle
from spillover.models.explain import neighbour_effects
from spillover.models.registry.versions import Registry
from spillover.serving.ratings import shapley
from spillover.serving.ratings.counterparties import CUSTOMER, RELATED, SUPPLIER, NewDefaults
from spillover.serving.ratings.finding import FirmFinder
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.ratings.watchlist import briefly, records
from spillover.serving.reasons.wording import describe

# In log-odds: the least change that names a counterparty, and what another processor's rounding may come to.
LEAST_EFFECT, ROUNDING = 0.02, 1e-3
SHOWN = ["as_of", "pd", "grade", "exposure", "expected_loss", "model_version", "watch", "entered_by"]
LOAN = {"origination_id": "application_id", "origination_date": "date"}
READ = ["firm_id", *SHOWN, *LOAN]
ROLES = {names.PAYER: CUSTOMER, names.PAYEE: SUPPLIER}
PARTY = ["party", "role"]


@dataclass(frozen=True)
class Side:
    """The firm in one of the two months."""

    rated: RatedMonth
    row: dict[str, Any]
    source: KeyedStore
    bundle: Bundle
    # The firm with the form of its latest loan.
    application: Applications

    def examples(self, bundle: Bundle) -> Examples:
        """As the model sees the firm, in default or not."""
        found = assemble(self.application, self.source, self.source.feature_version, bundle.spec)
        return replace(found, in_default=np.zeros(1, bool))

    @cached_property
    def own_examples(self) -> Examples:
        return self.examples(self.bundle)

    def own_pd(self) -> float:
        """The stored PD or, for a firm in default, the one that the month's model would have given."""
        found = float(self.bundle.pds(self.own_examples)[0])
        if self.row["pd"] == 1:
            return found
        if abs(logit(found) - logit(self.row["pd"])) > ROUNDING:
            raise InputError(
                f"The stored PD of {self.rated.month} is {self.row['pd']:.6f}, and its model and features "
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
        found if side.bundle is bundle else other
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
        "from": {"month": old.rated.month} | {name: old.row[name] for name in SHOWN},
        "to": {"month": new.rated.month} | {name: new.row[name] for name in SHOWN},
        "change": new.row["pd"] - old.row["pd"],
        "model_effect": (own[1] - ends[1]) - (own[0] - ends[0]),
        "default_effect": (new.row["pd"] - own[1]) - (old.row["pd"] - own[0]),
        # A mean can differ in its last bit and in nothing else.
        "factors": [of for of in factors if of["effect"] or of["old"] != of["new"]],
        "counterparties": records(_counterparties(bundle, pair, old, new)),
        "simulated": project.settings.simulated,
    }


class Step(NamedTuple):
    text: str
    old: str
    new: str
    effect: float


def steps(explained: dict[str, Any], most: int) -> list[Step]:
    """What `explain` gave, as the rows of a table: the `most` largest factors, all else, and last their sum."""
    old, new = explained["from"], explained["to"]
    factors = [of for of in explained["factors"] if of["effect"]]
    rows = [Step(of["text"], briefly(of["old"]), briefly(of["new"]), of["effect"]) for of in factors[:most]]
    if rest := factors[most:]:
        rows.append(Step(f"{len(rest)} other factors", "", "", sum(of["effect"] for of in rest)))
    if old["model_version"] != new["model_version"]:
        models = old["model_version"], new["model_version"]
        rows.append(Step("the model's own change", *models, explained["model_effect"]))
    if 1 in (old["pd"], new["pd"]):
        before, after = ("yes" if of["pd"] == 1 else "no" for of in (old, new))
        rows.append(Step("in default", before, after, explained["default_effect"]))
    return [*rows, Step("PD", f"{old['pd']:.2%}", f"{new['pd']:.2%}", explained["change"])]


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
    ratings, sides = Ratings(project), []
    sources = [KeyedStore(project, FeatureVersion.open(project, rated.generation)) for rated in months]
    for rated, source in zip(months, sources, strict=True):
        if (rows := ratings.of_firms(rated, [firm], READ)).empty:
            table = ratings.read(rated, READ)
            known = [of.feature_version.same_day for of in reversed(sources)]
            if (row := FirmFinder(table["firm_id"])(firm, to_day(months[-1].day), known)) is None:
                raise InputError(f"No borrower had the id or alias `{firm}` in {rated.month}.")
            rows = table.iloc[[row]]
        loans = rows[list(LOAN)].rename(columns=LOAN)
        own = OwnColumns(versions.open_book(project, rated.book))
        application = Applications.of(with_forms(rows[["firm_id"]].assign(date=rows["as_of"]), loans, own))
        sides.append(Side(rated, records(rows)[0], source, _bundle(project, rated), application))
    return sides


def _bundle(project: Project, rated: RatedMonth) -> Bundle:
    return _loaded(project, rated.version, Registry(project, portfolio=True).get(rated.version).checksum)


@lru_cache(3)
def _loaded(project: Project, version: str, checksum: str) -> Bundle:
    """The checksum tells a version from its namesake in a project that was started anew."""
    registry = Registry(project, portfolio=True)
    return registry.load(registry.get(version))


def _on_one_model(old: Side, new: Side) -> tuple[Bundle, Examples]:
    """Both months as the later model reads them or, if it reads a column that is new, as the earlier one does."""
    for bundle in (new.bundle, old.bundle):
        try:
            return bundle, Examples.concat(
                side.own_examples if side.bundle is bundle else side.examples(bundle) for side in (old, new)
            )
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
    parties = text_keys(table["party"])
    failed = NewDefaults(new.source, to_day(old.rated.day), to_day(new.rated.day), among=parties)
    table["default_date"] = failed.dates(parties)
    table = table[(table["log_odds"].abs() >= LEAST_EFFECT) | table["default_date"].notna()]
    return table.sort_values("log_odds", key=abs, ascending=False, kind="stable")
