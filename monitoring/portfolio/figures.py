"""A stored month's portfolio as plain tables. Nothing is scored, and the lender's files are not read."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.borrowers import ids_known_on
from spillover.features.days import month_number, to_day
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.monitoring.portfolio.concentration import Connections
from spillover.monitoring.portfolio.totals import COLUMNS, grades_in_order, migration, totals
from spillover.monitoring.segments import SECTOR_WORDS
from spillover.serving.ratings.counterparties import NewDefaults
from spillover.serving.ratings.derived import Tables, derived
from spillover.serving.ratings.firm_columns import rated_column
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.ratings.watchlist import in_words

LARGEST = 20


@dataclass(frozen=True)
class Portfolio:
    rated: RatedMonth
    # Where the migration starts. None for the first stored month.
    start: RatedMonth | None
    # The column behind the table `sectors`, if there is one.
    by: str | None
    tables: dict[str, pd.DataFrame]


def portfolio(
    project: Project, month: str | date | None = None, start: str | date | None = None, by: str | None = None
) -> Portfolio:
    """The latest month by default. `start` defaults to the stored month before it, and `by` to the sector."""
    stored = Ratings(project)
    rated = stored.get(month)
    months = [of for name, of in stored.months().items() if name <= rated.month]
    first = stored.get(start) if start else next(reversed(months[:-1]), None)
    if first and first.month >= rated.month:
        raise InputError(f"The migration must start before {rated.month}, and {first.month} does not.")
    book, settings = versions.open_book(project, rated.book), project.settings.concentration
    own = [_kept_totals(stored, of) for of in months]
    tables = {
        "months": pd.concat([of["month"] for of in own], ignore_index=True),
        "grades": own[-1]["grades"],
    }
    if by := by or sector_column(project, book):
        tables |= derived(project, ["sectors", rated.id, by], partial(_sectors, stored, rated, by))
    if first:
        tables |= derived(
            project, ["migration", first.id, rated.id], partial(_migration, stored, first, rated)
        )
    tables["largest"] = own[-1]["largest"]
    inputs = ["connections", rated.id, settings.model_dump()]
    return Portfolio(
        rated, first, by, tables | derived(project, inputs, partial(_connections, stored, rated))
    )


def grade_scale(project: Project) -> list[str]:
    """The grades of the latest stored month, the best first."""
    stored = Ratings(project)
    return _kept_totals(stored, stored.get())["grades"]["grade"].tolist() if stored.months() else []


def _kept_totals(stored: Ratings, rated: RatedMonth) -> Tables:
    return derived(stored.project, ["totals", rated.id], partial(_totals, stored, rated))


def _totals(stored: Ratings, rated: RatedMonth) -> Tables:
    ratings = stored.read(rated, COLUMNS)
    month = totals(ratings, pd.Series(rated.month, ratings.index, name="month"))
    largest = ratings.nlargest(LARGEST, "exposure").reset_index(drop=True)
    return {
        "month": month.drop(columns="share").assign(version=rated.version).reset_index(),
        "grades": totals(ratings, ratings["grade"]).loc[grades_in_order(ratings)].reset_index(),
        "largest": largest.assign(share=largest["exposure"] / ratings["exposure"].sum()),
    }


def _sectors(stored: Ratings, rated: RatedMonth, by: str) -> Tables:
    values = in_words(rated_column(stored.project, rated, by).reset_index(drop=True)).rename("value")
    table = totals(stored.read(rated, COLUMNS), values)
    return {"sectors": table.sort_values("exposure", ascending=False, kind="stable").reset_index()}


def _migration(stored: Ratings, first: RatedMonth, rated: RatedMonth) -> Tables:
    aliases, day = versions.load(stored.project, rated.book, ["aliases"]), to_day(rated.day)
    failed = NewDefaults(_features(stored.project, rated), to_day(first.day), day)
    earlier = stored.read(first, COLUMNS).sort_values("pd", kind="stable")
    earlier["firm_id"] = ids_known_on(aliases, earlier["firm_id"], day)
    # Ids that have since become one firm start from the worst of their grades.
    earlier["exposure"] = earlier.groupby("firm_id", sort=False)["exposure"].transform("sum")
    firms = earlier.drop_duplicates("firm_id", keep="last")
    counts, exposures = migration(
        firms, stored.read(rated, COLUMNS), lambda ids: pd.notna(failed.dates(text_keys(ids)))
    )
    return {"migration": counts.reset_index(), "migration_exposure": exposures.reset_index()}


def _connections(stored: Ratings, rated: RatedMonth) -> Tables:
    project = stored.project
    find, nodes = _features(project, rated).snapshot(month_number(rated.month))
    connections = Connections(find, nodes, stored.read(rated, COLUMNS), project.settings.concentration)
    return connections.tables(_owning_relations(project, versions.open_book(project, rated.book)))


def _features(project: Project, rated: RatedMonth) -> OfflineStore:
    return OfflineStore(project, FeatureVersion.open(project, rated.generation))


def sector_column(project: Project, book: StoredBook) -> str | None:
    """As for `[segments]`, but among the book's columns, since the model need not read it."""
    if chosen := project.settings.segments.sector:
        return column_name(chosen)
    schema = book.schema
    columns = sorted(
        (name for table in schema.record_tables for name in schema.of(table).categories), key=len
    )
    return next((name for word in SECTOR_WORDS for name in columns if word in name.split("_")), None)


def _owning_relations(project: Project, book: StoredBook) -> list[str]:
    links, chosen = book.tables.get("links"), project.settings.concentration.relations
    known = sorted(links.read(["relation"])["relation"].dropna().unique()) if links else []
    for name in chosen or ():
        if name not in known:
            hint = f"Did you mean `{nearest(name, known)}`?" if known else "Remove the setting."
            raise InputError(f"[concentration] relations: no link has the relation `{name}`. {hint}")
    return known if chosen is None else chosen
