"""Any stored column of the book as a property of firms, such as their manager or sector."""

from datetime import date

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.lookup import Finder
from spillover.data.storage.tables import StoredBook
from spillover.features.days import to_days
from spillover.features.history.aliases import Aliases
from spillover.features.keys import text_keys
from spillover.serving.ratings.derived import Tables, derived
from spillover.serving.ratings.stored import RatedMonth, Ratings


def find_column(book: StoredBook, name: str) -> tuple[str, str]:
    """The table and column of `COLUMN` or `TABLE.COLUMN`. Feeds about firms come first, then the tape."""
    places: dict[str, tuple[str, str]] = {}
    tables = [
        table for table in (*book.schema.firm_feeds, "exposures", "applications") if table in book.tables
    ]
    for table in tables:
        for column in book.tables[table].layout if "firm_id" in book.tables[table].layout else ():
            places.setdefault(column, (table, column))
            places.setdefault(f"{table}.{column}", (table, column))
    # The book's names are the lender's headers, in lower case and with underscores.
    spelled = ".".join(map(column_name, name.split(".", 1)))
    for candidate in (name, spelled, column_name(name)):
        if candidate in places:
            return places[candidate]
    for table in tables:
        if spelled.removeprefix(f"{table}.") in book.schema.of(table).ignored:
            raise InputError(
                f"`{name}` was in `ignore` of {table}, so the book does not store it. To store it and keep it "
                "from the models, move it to `exclude` under [features]."
            )
    raise InputError(
        f"The book has no column `{name}` about firms. Did you mean `{nearest(spelled, list(places))}`?"
    )


def rated_column(project: Project, rated: RatedMonth, name: str) -> pd.Series:
    """The `firm_column` of a stored month's borrowers, by their ids."""

    def compute() -> Tables:
        firms = Ratings(project).read(rated, ["firm_id"])
        values = firm_column(versions.open_book(project, rated.book), name, firms["firm_id"], rated.day)
        return {"column": firms.assign(value=values)}

    return derived(project, ["column", rated.id, name], compute)["column"].set_index("firm_id")["value"]


def firm_column(book: StoredBook, name: str, firms: pd.Series, as_of: date) -> pd.Series:
    """Each firm's latest value that is not blank, of the rows before `as_of`. On the tape, its largest facility's."""
    table, column = find_column(book, name)
    stored, wanted = book.tables[table], text_keys(firms)
    aliases = Aliases.of(book.load(["aliases"]).before(as_of))
    order = [key for key in ("date", "balance" * (table == "exposures")) if key in stored.layout]
    found, seen = [stored.layout[column]], np.empty(0, np.int64)
    for months in stored.batches(reversed(stored.sizes(as_of))):
        rows = stored.read({"firm_id", column, *order}, months).dropna(subset=column)
        if "date" in rows:
            rows = rows[rows["date"] < pd.Timestamp(as_of)].sort_values(
                order, kind="stable", na_position="first"
            )
        days = to_days(rows["date"]) if "date" in rows else np.zeros(len(rows), int)
        keys = pd.Index(aliases.owners(text_keys(rows["firm_id"]), days)[0])
        last = ~keys.duplicated("last") & ~keys.isin(seen)
        found.append(rows[column][last])
        seen = np.append(seen, keys[last])
        if np.isin(wanted, seen).all():
            break
    values = pd.concat(found[1:] or found, ignore_index=True)
    return values.reindex(Finder(seen)(wanted)).set_axis(firms.index).rename(name)
