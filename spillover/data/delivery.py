"""One table as it was delivered: its typed rows, and the file and row that each came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from spillover.core.contracts import CONTRACTS, Contract
from spillover.core.settings.tables import TableSettings
from spillover.data.ordering import month_slices, row_order, rows_before
from spillover.data.tables import Columns
from spillover.data.versions import month_names


@dataclass(frozen=True)
class Delivery:
    name: str
    settings: TableSettings
    rows: pd.DataFrame
    columns: Columns
    files: list[str]
    # For each row, its index in `files` and its row number there.
    origins: np.ndarray
    # True when the ids are our own row numbers.
    numbered: bool = False
    # The rows that are not in the book, by reason.
    excluded: dict[str, int] = field(default_factory=dict)
    # By column, the decimal mark that its files have, where they show one.
    decimals: dict[str, str] = field(default_factory=dict)

    @property
    def contract(self) -> Contract:
        return CONTRACTS[self.name]

    @cached_property
    def months(self) -> dict[str, slice]:
        """Only once the rows are sorted."""
        return month_slices(self.rows)

    @cached_property
    def contents(self) -> dict[str, str]:
        """The name under which each month would be stored. Only once the rows are sorted."""
        return month_names(self.name, self.rows)

    def cite(self, which: np.ndarray | slice, also: Sequence[str] = ()) -> pd.DataFrame:
        """The chosen rows as a finding shows them: where they are, the columns in question, and their ids."""
        telling = [name for name in self.contract.columns if not (self.numbered and name == "application_id")]
        cited = self.rows[[name for name in dict.fromkeys([*also, *telling]) if name in self.rows]].iloc[
            which
        ]
        cited = cited.rename(columns={"file": "file_", "row": "row_"}).reset_index(drop=True)
        origins = self.origins[which]
        cited.insert(0, "file", pd.Categorical.from_codes(origins[:, 0], pd.Index(self.files)))
        cited.insert(1, "row", origins[:, 1])
        return cited

    def before(self, as_of: date) -> "Delivery":
        """Only once the rows are sorted. Nothing is copied."""
        end = rows_before(self.rows, as_of)
        return replace(self, rows=self.rows.iloc[:end], origins=self.origins[:end])

    def without(self, unwanted: np.ndarray, reason: str) -> "Delivery":
        if not unwanted.any():
            return self
        return replace(
            self,
            rows=self.rows[~unwanted].reset_index(drop=True),
            origins=self.origins[~unwanted],
            excluded={**self.excluded, reason: int(unwanted.sum())},
        )

    def sort(self) -> None:
        """Put the rows in the book's order, a column at a time so that a large table is not held twice."""
        order = row_order(self.rows, last=["application_id"] if self.numbered else [])
        for name in self.rows:
            self.rows[name] = self.rows[name].array.take(order)
        self.origins[:] = self.origins.take(order, axis=0)
