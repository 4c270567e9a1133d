"""A stored book's applications. Ids, dates and outcomes are held whole, and the lender's columns read as needed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import CONTRACTS
from spillover.data.ordering import UNDATED
from spillover.data.storage.tables import StoredBook
from spillover.features.days import month_name, month_of, to_days

CONTRACT_COLUMNS = CONTRACTS["applications"].columns


def find_ids(ids: pd.Series, among: pd.Series) -> np.ndarray:
    """Each id's place `among` others, or -1. pandas would make a Python object of every one."""
    wanted, known = (pa.array(of, pa.large_string()) for of in (ids, among))
    return pc.index_in(wanted, known).fill_null(-1).to_numpy()


def sample_weights(book: StoredBook) -> np.ndarray | None:
    """Every application's `[target] weight`, in the book's order. None in a book that was not sampled."""
    name = book.schema.of("applications").weight
    return book.tables["applications"].read([name])[name].to_numpy() if name else None


class OwnColumns:
    """Reads the lender's own columns of applications. It holds one month's, so months are cheapest in order."""

    def __init__(self, book: StoredBook) -> None:
        self._table = book.tables["applications"]
        self._names = [name for name in self._table.layout if name not in CONTRACT_COLUMNS]
        self._held: tuple[str, pd.DataFrame] = "", self._table.layout

    def add_to(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` have the book's `application_id` and, if it has dates, `date`."""
        if rows.empty:
            return rows.assign(**self._table.layout[self._names])
        months = month_of(to_days(rows["date"])) if "date" in rows else np.zeros(len(rows), int)
        parts = []
        for month in np.unique(months):
            stored = self._month(month_name(month) if "date" in rows else UNDATED)
            at = find_ids(rows["application_id"][months == month], stored["application_id"])
            parts.append(stored.iloc[at].drop(columns="application_id"))
        own = pd.concat(parts).iloc[np.argsort(np.argsort(months, kind="stable"))]
        return pd.concat([rows.reset_index(drop=True), own.reset_index(drop=True)], axis=1).set_axis(
            rows.index
        )

    def _month(self, name: str) -> pd.DataFrame:
        if self._held[0] != name:
            self._held = name, self._table.read(["application_id", *self._names], [name])
        return self._held[1]
