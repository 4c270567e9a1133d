"""Some of a table's rows in memory: typed, and with the file and row that each came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from spillover.core.contracts import Contract, contract_of
from spillover.core.settings.table import TableSettings
from spillover.data.ordering import row_order
from spillover.data.tables import Columns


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

    @property
    def contract(self) -> Contract:
        return contract_of(self.name)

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
