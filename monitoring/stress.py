"""What if these firms defaulted? Every borrower is scored twice: as things stand, and on a supposed snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.stored_applications import OwnColumns
from spillover.features.days import NEVER, first_day, to_days
from spillover.features.graph.network import Network
from spillover.features.history.history import History, own
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore, ScenarioStore
from spillover.models.bundle import Bundle
from spillover.models.predict import predict
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.promotion.holdout import missing_input, resolved

LISTED = 8
SHARE = "share."


@dataclass(frozen=True)
class Stress:
    version: Version
    bundle: Bundle
    month: int
    # The ids of the firms that are supposed to default.
    defaulted: list[str]
    # One row for each borrower, the largest rise first: `firm_id`, `application_id`, `applied`, `pd_before`,
    # `pd_after`, `change`, both grades, `neighbour`, and a `share.<relation>` for each relation.
    borrowers: pd.DataFrame
    # Borrowers' ties to those firms: `firm_id`, `defaulted`, `relation` and `share`.
    ties: pd.DataFrame
    # Neighbours that cannot be scored: they never borrowed, or have defaulted since they did.
    unscored: int


def run_stress(
    project: Project, firms: Sequence[str], where: Sequence[str], which: str | None = None
) -> Stress:
    """Suppose that `firms`, and all that match every `column=value` of `where`, defaulted before the online month."""
    if not firms and not where:
        raise InputError("Say who defaults: --firm ID, --sector NAME or --where COLUMN=VALUE.")
    registry = Registry(project)
    version = registry.get(which)
    bundle, feature_version = (
        registry.load(version),
        FeatureVersion.open(project, str(registry.ledger.state().generation)),
    )
    if missing := missing_input(bundle, feature_version.schema):
        raise InputError(f"Version {version.version} reads {missing}, which the current book does not have.")
    book, month = versions.open_book(project, feature_version.book), feature_version.month
    if "firm_id" not in book.outcomes.applications:
        raise InputError(
            "The applications have no `firm_id`, so the model reads no network of firms "
            "and there are no neighbours to rescore."
        )
    history = feature_version.network(project, month).history
    named = resolved(project, feature_version, pd.DataFrame({"firm_id": [firm.strip() for firm in firms]}))
    chosen = np.union1d(_named(history, named["firm_id"].tolist()), _matching(history, where, month))
    latest = _borrowers(
        resolved(project, feature_version, book.outcomes.applications), feature_version, history, chosen
    )
    with step(f"Rescoring {len(latest):,} borrowers"):
        forms = OwnColumns(book).add_to(latest).drop(columns="date", errors="ignore")
        applications = Applications.of(forms, int(first_day(month)))
        supposed = ScenarioStore(
            project, feature_version, history.with_defaults(chosen, first_day(month) - 1)
        )
        before, after = (
            predict(bundle, applications, source)
            for source in (OfflineStore(project, feature_version), supposed)
        )
        shares, ties = _exposure(supposed.network, month, chosen)
    grade = bundle.calibration.grade
    borrowers = (
        latest[["firm_id", "application_id"]]
        .assign(applied=latest.get("date"), pd_before=before, pd_after=after, change=after - before)
        .assign(grade_before=grade(before), grade_after=grade(after))
        .assign(neighbour=latest["firm_id"].isin(shares.index).to_numpy(bool))
        .join(shares, on="firm_id")
        .fillna(dict.fromkeys(shares, 0.0))
        .sort_values(["change", "firm_id"], ascending=[False, True], ignore_index=True)
    )
    return Stress(
        version,
        bundle,
        month,
        sorted(history.ids[chosen]),
        borrowers,
        ties[ties["firm_id"].isin(borrowers["firm_id"])],
        len(shares) - int(borrowers["neighbour"].sum()),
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
    rows: pd.DataFrame, feature_version: FeatureVersion, history: History, chosen: np.ndarray
) -> pd.DataFrame:
    """Each firm's latest booked loan, unless the firm has defaulted since, is in default or is one of the chosen."""
    rows, month = rows.dropna(subset="firm_id"), feature_version.month
    if "booked" in rows:
        rows = rows[rows["booked"] == 1]
    if feature_version.dated:
        rows = rows[to_days(rows["date"]) < first_day(month)].sort_values("date", kind="stable")
    rows = rows.drop_duplicates("firm_id", keep="last")
    if feature_version.dated:
        known, last_default = history.defaults.before(first_day(month)), np.full(history.size, -NEVER)
        last_default[known["party"]] = known["day"]
        rows = rows[last_default[history.ids.get_indexer(rows["firm_id"])] < to_days(rows["date"])]
        firms = text_keys(rows["firm_id"])
        rows = rows[
            ~feature_version.same_day.episodes.known_in_default(firms, np.full(len(rows), first_day(month)))
        ]
    else:
        rows = rows[rows["default"] != 1]
    return rows[~rows["firm_id"].isin(history.ids[chosen])]


def _exposure(network: Network, month: int, chosen: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By neighbouring firm, the chosen firms' share of each of its relations; and the edges between them."""
    history = network.history
    is_firm, marks = history.firms(month), np.zeros(history.size)
    marks[chosen] = 1
    shares, touched = {}, np.zeros(history.size, bool)
    ties = [pd.DataFrame(columns=["firm_id", "defaulted", "relation", "share"])]
    # Counting the chosen firms as the only defaults turns the snapshot's default figures into exposure to them.
    for relation in network.relations(month, is_firm, {"defaulted": marks, "recently_defaulted": marks}):
        near = (relation.figures["defaults"] > 0) & is_firm & (marks == 0)
        if near.any():
            shares[f"{SHARE}{relation.name}"], touched = relation.figures["defaulted_share"], touched | near
            kept = near[relation.party] & (marks[relation.neighbour] > 0)
            ends = {
                "firm_id": history.ids[relation.party[kept]],
                "defaulted": history.ids[relation.neighbour[kept]],
            }
            ties.append(pd.DataFrame(ends | {"relation": relation.name, "share": relation.share[kept]}))
    return pd.DataFrame(shares, history.ids)[touched], pd.concat(ties[1:] or ties, ignore_index=True)
