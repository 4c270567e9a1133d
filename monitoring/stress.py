"""What if these firms defaulted? Borrowers are scored as things stand, and again on supposed snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.erased import Erased
from spillover.core.errors import InputError
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.core.settings import Settings
from spillover.data import versions
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.borrowers import Borrowers, loan_column
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.stored_applications import OwnColumns
from spillover.features.days import NEVER, day_name, first_day
from spillover.features.graph.network import Network
from spillover.features.history.history import History, own
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore, ScenarioStore
from spillover.models.bundle import Bundle
from spillover.models.predict import predict
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring import contagion
from spillover.monitoring.promotion.holdout import missing_input, resolved
from spillover.serving.ratings.stored import Ratings

LISTED = 8
SHARE = "share."


@dataclass(frozen=True)
class Stress:
    version: Version
    bundle: Bundle
    month: int
    # The ids of the firms that are supposed to default.
    defaulted: list[str]
    # Those of them that have a default on record: `firm_id`, `date`, and whether it is still `in_default`.
    earlier: pd.DataFrame
    # One row for each borrower that is not in default, the largest rise first: `firm_id`, `application_id`, `applied`,
    # `exposure`, `lgd`, `pd_before`, `pd_round_<n>`, `pd_after`, `change`, both grades, `loss_before`, `loss_after`,
    # `added_loss`, `shocked`, `neighbour`, and a `share.<relation>` for each relation.
    borrowers: pd.DataFrame
    # The `firm_id`, `exposure` and `lgd` of the other borrowers.
    in_default: pd.DataFrame
    # Borrowers' ties to the supposed defaults: `firm_id`, `defaulted`, `relation` and `share`.
    ties: pd.DataFrame
    # By firm, the shares of the neighbours that are not scored: they owe nothing, or are in default.
    outsiders: pd.DataFrame
    # Rounds x draws: the expected loss of the borrowers that are neither shocked nor in default.
    losses: np.ndarray
    seed: int
    # False where the book has no tape and no amounts, so that each loan counts as 1.
    in_money: bool

    @property
    def unscored(self) -> int:
        return len(self.outsiders)


def stress_version(project: Project, which: str | None) -> Version:
    """Without `which`, the portfolio champion if there is one."""
    portfolio = which is None and Registry(project, portfolio=True).champion() is not None
    return Registry.of(project, which, portfolio).get(which)


def run_stress(
    project: Project,
    firms: Sequence[str],
    where: Sequence[str],
    which: str | None = None,
    rounds: int = 1,
    draws: int | None = None,
    seed: int = 0,
) -> Stress:
    """Suppose that `firms`, and all that match every `column=value` of `where`, defaulted before the latest month."""
    if not firms and not where:
        raise InputError("Say who defaults: --firm ID, --sector NAME or --where COLUMN=VALUE.")
    # An erased id would still find its rows by their key, and the run's files are named after it.
    if any(Erased.of(project.state).has(firm.strip()) for firm in firms):
        raise InputError("A firm that you named has been erased. Give its pseudonym, or leave it out.")
    version = stress_version(project, which)
    bundle, feature_version = (
        Registry(project, version.portfolio).load(version),
        Ratings(project).latest_features(),
    )
    if missing := missing_input(bundle, feature_version.schema):
        raise InputError(f"Version {version.version} reads {missing}, which the current book does not have.")
    book, month = versions.open_book(project, feature_version.book), feature_version.month
    if "firm_id" not in book.outcomes.applications:
        raise InputError(
            "The applications have no `firm_id`, so the model reads no network of firms "
            "and there are no neighbours to rescore."
        )
    history, day = feature_version.network(project, month).history, int(first_day(month))
    named = resolved(project, feature_version, pd.DataFrame({"firm_id": [firm.strip() for firm in firms]}))
    chosen = np.union1d(_named(history, named["firm_id"].tolist()), _matching(history, where, month))
    owing, forms = _borrowers(project, book, feature_version)
    owing = owing.fillna({"lgd": project.settings.portfolio.lgd})
    earlier = _earlier_defaults(feature_version, history, chosen, owing)
    # A default that has happened is in every PD already, and must not be made recent again.
    shock = np.setdiff1d(chosen, history.ids.get_indexer(earlier["firm_id"][earlier["in_default"]]))
    rows = owing[~owing["in_default"]].drop(columns="in_default")
    parties = history.ids.get_indexer(rows["firm_id"])
    applications, spared = Applications.of(forms.loc[rows.index], day), ~np.isin(parties, shock)
    at_stake, others = (rows["exposure"] * rows["lgd"]).to_numpy(), applications.take(np.flatnonzero(spared))

    def rescore(failed: np.ndarray) -> np.ndarray:
        if not len(shock) or not len(others):
            return before[spared]
        supposed = np.append(shock, parties[spared][failed])
        source.suppose(supposed[supposed >= 0], day - 1)
        return predict(bundle, others, source)

    with step(f"Rescoring {len(rows):,} borrowers"):
        before = predict(bundle, applications, OfflineStore(project, feature_version))
        source, pds = ScenarioStore(project, feature_version, history), np.ones((rounds, len(rows)))
        draws = 1 if rounds == 1 else draws or contagion.usual_draws(len(rows))
        pds[:, spared], losses = contagion.spread(
            before[spared], rescore, at_stake[spared], rounds, draws, seed
        )
        # If all are in default already, their ties still show who was hit.
        shares, ties = _exposure(
            source.network, month, shock if len(shock) else chosen, parties[parties >= 0]
        )
    after, grade = pds[-1], bundle.calibration.grade
    borrowers = (
        rows.assign(pd_before=before, **{f"pd_round_{at + 1}": of for at, of in enumerate(pds)})
        .assign(pd_after=after, change=after - before, grade_before=grade(before), grade_after=grade(after))
        .assign(
            loss_before=before * at_stake, loss_after=after * at_stake, added_loss=(after - before) * at_stake
        )
        .assign(shocked=~spared, neighbour=rows["firm_id"].isin(shares.index).to_numpy(bool))
        .join(shares, on="firm_id")
        .fillna(dict.fromkeys(shares, 0.0))
        .sort_values(["change", "firm_id"], ascending=[False, True], ignore_index=True)
    )
    return Stress(
        version,
        bundle,
        month,
        sorted(history.ids[chosen]),
        earlier,
        borrowers,
        owing.loc[owing["in_default"], ["firm_id", "exposure", "lgd"]],
        ties[ties["firm_id"].isin(borrowers["firm_id"])],
        shares[~shares.index.isin(borrowers["firm_id"])],
        losses,
        seed,
        "exposures" in book.tables or bool(loan_column(book, project.settings, "amount").notna().any()),
    )


def _named(history: History, wanted: Sequence[str]) -> np.ndarray:
    found = history.ids.get_indexer(wanted)
    if unknown := [firm for firm, at in zip(wanted, found, strict=True) if at < 0]:
        raise InputError(
            f"The book has no dated row of {', '.join(f'`{firm}`' for firm in unknown[:LISTED])}. "
            "Ids are text, so 007 is not 7. Repeat --firm for each firm."
        )
    return found


def _matching(history: History, where: Sequence[str], month: int) -> np.ndarray:
    """By each firm's latest record before the month. Values of one column add up; different columns narrow."""
    schema = history.schema
    places = [(table, name) for table in schema.record_tables for name in schema.of(table).categories]
    # A plain name that several tables have is the last feed's.
    tables = {place[1]: place for place in places} | {
        schema.name_of(*place): place for place in places if place[0] != "applications"
    }
    matches: dict[str, np.ndarray] = {}
    for condition in where:
        given, is_pair, value = (part.strip() for part in condition.partition("="))
        if (column := column_name(given)) not in tables or not is_pair:
            raise InputError(
                f"`{condition}` is not COLUMN=VALUE for a column of categories. "
                f"Those are: {', '.join(tables) or 'none in this book'}."
            )
        table, name = tables[column]
        rows = history.records[table].before(first_day(month)).rows
        values = rows.drop_duplicates("party", keep="last").set_index("party")[own(name)].dropna().astype(str)
        # The exact spelling wins, in case two categories differ only by case.
        found = values == value if (values == value).any() else values.str.casefold() == value.casefold()
        if not found.any():
            hint = f" Did you mean `{nearest(value, values.unique())}`?" if len(values) else ""
            raise InputError(f"No firm has `{value}` as its `{column}`.{hint}")
        matches[column] = np.union1d(matches.get(column, values.index[:0]), values.index[found])
    counts = np.bincount(np.concatenate([np.empty(0, int), *matches.values()]), minlength=history.size)
    chosen = np.flatnonzero((counts == len(matches)) & (counts > 0) & history.named)
    if where and not len(chosen):
        raise InputError(f"No firm matches all of {', '.join(where)}.")
    return chosen


def _borrowers(
    project: Project, book: StoredBook, feature_version: FeatureVersion
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The month's borrowers with their latest loans, and row for row what a model is given of them."""
    if book.dated:
        rows, loans = Borrowers(book, project.settings).of(feature_version.month), LatestLoans(book)
        rows[["application_id", "applied"]] = loans.of(rows)
        forms = loans.add_to(rows[["firm_id", "date"]])
    else:
        rows = _undated_borrowers(
            resolved(project, feature_version, book.outcomes.applications), book, project.settings
        )
        forms = OwnColumns(book).add_to(rows[["firm_id", "application_id"]])
    return rows[["firm_id", "application_id", "applied", "exposure", "lgd", "in_default"]], forms


def _undated_borrowers(loans: pd.DataFrame, book: StoredBook, settings: Settings) -> pd.DataFrame:
    """Without dates no loan is known to have ended, so each one that was booked is owed in full."""
    amount = loan_column(book, settings, "amount")
    loans = loans.assign(exposure=amount.where(amount > 0, 1.0).to_numpy(), in_default=loans["default"] == 1)
    firms = loans[book.outcomes.booked].groupby("firm_id", as_index=False)
    return firms.agg({"application_id": "last", "exposure": "sum", "in_default": "max"}).assign(
        applied=None, lgd=np.nan
    )


def _earlier_defaults(
    feature_version: FeatureVersion, history: History, chosen: np.ndarray, owing: pd.DataFrame
) -> pd.DataFrame:
    day = first_day(feature_version.month)
    known, last = history.defaults.before(day), np.full(history.size, -NEVER)
    np.maximum.at(last, known["party"], known["happened"])
    found = chosen[last[chosen] > -NEVER]
    if "defaults" in feature_version.schema.tables:
        lasts = feature_version.same_day.episodes.known_in_default(
            history.keys[found], np.full(len(found), day - 1)
        )
    else:
        # Loans record no cures, so only a new loan shows that a firm has recovered.
        lasts = ~history.ids[found].isin(owing["firm_id"][~owing["in_default"]])
    dates = [day_name(int(of)) for of in last[found]]
    recorded = pd.DataFrame({"firm_id": history.ids[found], "date": dates, "in_default": lasts})
    # A book without dates says only that a loan went bad.
    flagged = owing.loc[
        owing["in_default"] & owing["firm_id"].isin(history.ids[chosen]), ["firm_id", "in_default"]
    ]
    firms = pd.concat([recorded, flagged]).groupby("firm_id", as_index=False)
    return firms.agg({"date": "first", "in_default": "any"})


def _exposure(
    network: Network, month: int, chosen: np.ndarray, borrowers: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By neighbouring firm, the chosen firms' share of each of its relations; and the edges between them."""
    history = network.history
    is_firm, marks = history.firms(month), np.zeros(history.size)
    marks[chosen] = 1
    # A borrower may have no record that makes it a firm, as when only the tape names it.
    wanted = (is_firm | np.isin(np.arange(history.size), borrowers)) & (marks == 0)
    shares, touched = {}, np.zeros(history.size, bool)
    ties = [pd.DataFrame(columns=["firm_id", "defaulted", "relation", "share"])]
    # Counting the chosen firms as the only defaults turns the snapshot's default figures into exposure to them.
    for relation in network.relations(month, is_firm, {"defaulted": marks, "recently_defaulted": marks}):
        near = (relation.figures["defaults"] > 0) & wanted
        if near.any():
            shares[f"{SHARE}{relation.name}"], touched = relation.figures["defaulted_share"], touched | near
            kept = near[relation.party] & (marks[relation.neighbour] > 0)
            ends = {
                "firm_id": history.ids[relation.party[kept]],
                "defaulted": history.ids[relation.neighbour[kept]],
            }
            ties.append(pd.DataFrame(ends | {"relation": relation.name, "share": relation.share[kept]}))
    return pd.DataFrame(shares, history.ids)[touched], pd.concat(ties[1:] or ties, ignore_index=True)
