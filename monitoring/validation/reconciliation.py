"""What became of every row in the lender's files: used, or excluded for a reason."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.files import read_json
from spillover.core.project import Project
from spillover.core.settings.borrowers import BorrowerSettings
from spillover.core.settings.target import Target
from spillover.data import versions
from spillover.data.intake import WITHIN_ONE_FIRM
from spillover.data.parties import Parties
from spillover.data.storage.tables import StoredTable
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.days import to_dates, to_days
from spillover.features.history.facts import current_statements
from spillover.features.history.labels import (
    default_days,
    exclusions,
    has_default_dates,
)
from spillover.features.keys import text_keys
from spillover.features.ragged import cells
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.registry.versions import Registry, Version
from spillover.models.training.dataset import Dataset
from spillover.models.training.sample import IMMATURE, IN_GAP, LATER, PURGED
from spillover.models.training.split import WINDOWS

SETTINGS = "settings.json"
SUPERSEDED = "a later period was already known"
STATEMENT = np.dtype([("party", "<i8"), ("day", "<i4"), ("period", "<i4")])
MOST_STATEMENTS = 500_000


def reconcile(project: Project, dataset: Dataset, as_of: date) -> dict[str, dict[str, Any]]:
    """For each table: the rows `read`, those `used`, and the rest by the reason that they were `excluded`."""
    feature_version, found = dataset.feature_version, {}
    stored = versions.open_book(project, feature_version.book)
    for name, counts in versions.row_counts(project, feature_version.book).items():
        excluded, table = dict(counts.dropped), stored.as_delivered.tables[name]
        if name == "applications" and not dataset.sample.portfolio:
            excluded |= {why: n for why, n in dataset.sample.reconciliation.items() if why not in WINDOWS}
        else:
            later = _from(table, as_of)
            excluded[LATER] = len(later)
            if WITHIN_ONE_FIRM in excluded and len(later):
                # Intake has counted these already.
                aliases = {"aliases": stored.tables["aliases"].read()} if "aliases" in stored.tables else {}
                excluded[LATER] -= Parties.of({name: later} | aliases).within_one_firm()
            if "period_end" in table.layout:
                excluded[SUPERSEDED] = _superseded(table, feature_version, as_of)
        found[name] = {
            "read": counts.read,
            "used": counts.read - sum(excluded.values()),
            "excluded": {why: count for why, count in excluded.items() if count},
        }
    return found


def excluded_applications(project: Project, version: Version, used: pd.Series) -> pd.DataFrame:
    """The applications or borrower-months whose id is not among the `used`, each with its reason and any default."""
    stored, as_of = versions.open_book(project, version.book), date.fromisoformat(version.as_of)
    then = read_json(Registry(project).evidence_file(version, SETTINGS))
    target, borrowers = Target(**then["target"]), BorrowerSettings(**then.get("borrowers", {}))
    settings = project.settings.model_copy(update={"target": target, "borrowers": borrowers})
    scored = ScoredRows.of(stored, settings, as_of, target.horizon_months, version.portfolio)
    book, left_out = (scored.book, PURGED) if version.portfolio else (stored.outcomes, IN_GAP)
    rows, why = book.applications, exclusions(scored.book)
    reasons = np.full(len(rows), LATER, object)
    reasons[: len(why)] = np.select([why != "", np.isnan(scored.outcomes)], [why, IMMATURE], left_out)
    if has_default_dates(book):
        rows = rows.assign(default_date=to_dates(default_days(book, target.horizon_months)))
    kept = [name for name in ("application_id", "firm_id", "date", "default_date", "default") if name in rows]
    return rows[kept].assign(reason=reasons)[find_ids(rows["application_id"], used) < 0]


def _from(table: StoredTable, day: date) -> pd.DataFrame:
    rows = table.read(months=[month for month in table.months if month >= f"{day:%Y-%m}"])
    return rows[rows["date"] >= pd.Timestamp(day)].reset_index(drop=True)


def _superseded(firms: StoredTable, feature_version: FeatureVersion, as_of: date) -> int:
    """Each firm is judged by itself, so a large table is taken a share of its firms at a time."""
    months = []
    for month in sorted(firms.months):
        rows = firms.read(["firm_id", "date", "period_end"], [month])
        rows = rows[rows["date"] < pd.Timestamp(as_of)]
        days, periods = to_days(rows["date"]), to_days(rows["period_end"].fillna(rows["date"]))
        parties = text_keys(rows["firm_id"])
        if not feature_version.schema.of(firms.name).account_months:
            parties = feature_version.same_day.aliases.resolve(parties, days)
        months.append(cells(STATEMENT, party=parties, day=days, period=periods))
    shares, superseded = sum(map(len, months)) // MOST_STATEMENTS + 1, 0
    for share in range(shares):
        statements = np.concatenate([month[month["party"] % shares == share] for month in months])
        superseded += len(statements) - len(current_statements(pd.DataFrame(statements)))
    return superseded
