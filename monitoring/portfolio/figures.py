"""A stored month's portfolio as plain tables. Nothing is scored, and the lender's files are not read."""

from dataclasses import dataclass
from datetime import date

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
from spillover.serving.ratings.firm_columns import firm_column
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
    book, ratings = versions.open_book(project, rated.book), stored.read(rated, COLUMNS)
    source = OfflineStore(project, FeatureVersion.open(project, rated.generation))
    tables = {
        "months": pd.concat(_month(of, stored.read(of, COLUMNS)) for of in months),
        "grades": totals(ratings, ratings["grade"]).loc[grades_in_order(ratings)],
    }
    if by := by or _sector(project, book):
        values = in_words(firm_column(book, by, ratings["firm_id"], rated.day)).rename("value")
        tables["sectors"] = totals(ratings, values).sort_values("exposure", ascending=False, kind="stable")
    if first:
        failed = NewDefaults(source, to_day(first.day), to_day(rated.day))
        earlier = stored.read(first, COLUMNS).sort_values("pd", kind="stable")
        earlier["firm_id"] = ids_known_on(book.outcomes, earlier["firm_id"], to_day(rated.day))
        # Ids that have since become one firm start from the worst of their grades.
        firms = earlier.groupby("firm_id", as_index=False).agg(
            {"exposure": "sum", "pd": "last", "grade": "last"}
        )
        tables["migration"], tables["migration_exposure"] = migration(
            firms, ratings, lambda ids: pd.notna(failed.dates(text_keys(ids)))
        )
    largest = ratings.nlargest(LARGEST, "exposure").reset_index(drop=True)
    find, nodes = source.snapshot(month_number(rated.month))
    connections = Connections(find, nodes, ratings, project.settings.concentration)
    return Portfolio(
        rated,
        first,
        by,
        {name: table.reset_index() for name, table in tables.items()}
        | {"largest": largest.assign(share=largest["exposure"] / ratings["exposure"].sum())}
        | connections.tables(_owning_relations(project, book)),
    )


def _month(rated: RatedMonth, ratings: pd.DataFrame) -> pd.DataFrame:
    row = totals(ratings, pd.Series(rated.month, ratings.index, name="month"))
    return row.drop(columns="share").assign(version=rated.version)


def _sector(project: Project, book: StoredBook) -> str | None:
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
