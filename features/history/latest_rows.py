"""Each party's latest row before a month, carried forward from month to month.

A snapshot sees older rows only as somebody's latest, so these stand in for all of a table's earlier months.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.errors import Damaged
from spillover.core.files import digest
from spillover.data.parties import number_ids
from spillover.data.storage import months as month_files
from spillover.data.storage.tables import StoredBook
from spillover.features.days import NEVER, first_day, month_name, month_number, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.keys import NO_KEY, text_keys


class LatestRows:
    """Of one of the record tables. What `save` writes is only a cache: the stored months give the same rows."""

    def __init__(
        self,
        book: StoredBook,
        table: str,
        columns: list[str],
        aliases: Aliases,
        horizon_months: int,
        folder: Path,
    ) -> None:
        self._book, self._table, self._columns = book, book.tables[table], columns
        self._by_account = bool(book.schema.of(table).account_months)
        self._aliases, self._horizon_months, self._folder = aliases, horizon_months, folder
        # The month before which the rows were chosen, and the rows.
        self._held: tuple[int, pa.Table] | None = None

    def before(self, month: int) -> pa.Table:
        """In order of date."""
        start, rows = self._nearest(month)
        since, until = month_name(start), month_name(month)
        for batch in self._table.batches(name for name in self._table.months if since <= name < until):
            rows = self._latest(pa.concat_tables([rows, self._table.arrow(self._columns, batch)]), month)
        self._held = month, rows
        return rows

    def save(self) -> None:
        """Keep the rows that were last asked for, in place of any others, for the next month to start from."""
        if self._held and len(self._held[1]) and not (path := self._path(self._held[0])).exists():
            month_files.replace_cache({path: self._held[1]}, self._folder.glob(f"{self._table.name}-*"))

    def _nearest(self, month: int) -> tuple[int, pa.Table]:
        """The latest rows that are known already, and the month before which they were chosen."""
        first = month_number(min(self._table.months))
        if self._held and self._held[0] <= month:
            return self._held
        for path in self._folder.glob(f"{self._table.name}-*"):
            start = month_number(path.stem.split("-", 1)[1].rpartition("-")[0])
            if start <= month and path == self._path(start):
                with suppress(Damaged):
                    return start, month_files.read(path)
        return first, self._table.arrow(self._columns, [])

    def _path(self, month: int) -> Path:
        """Named after all that the rows depend on."""
        name, aliases = month_name(month), self._book.tables.get("aliases")
        earlier = [
            [of.settled for at, of in table.about.items() if at < name]
            for table in (self._table, aliases)
            if table
        ]
        inputs = [self._columns, self._horizon_months, earlier, self._by_account]
        return self._folder / f"{self._table.name}-{name}-{digest(inputs)}.parquet"

    def _latest(self, rows: pa.Table, month: int) -> pa.Table:
        """Rows that tie are all kept, so that `History` chooses among them as it would in the whole book."""
        days = to_days(rows["date"])
        parties = written = np.full(len(rows), NO_KEY)
        if "firm_id" in rows.column_names:
            ids, (at,) = number_ids([rows["firm_id"].fill_null("")])
            written = np.where(np.asarray(ids) == "", NO_KEY, text_keys(ids))[at]
            parties = self._aliases.resolve(written, days)
        # A restatement of an older period displaces nothing.
        periods = days
        if "period_end" in rows.column_names:
            periods = np.where((ends := to_days(rows["period_end"])) == NEVER, days, ends)
        rank = pd.Series((periods << 32) + days)
        # A firm's sum needs the latest row of each of its accounts.
        best = (
            rank == rank.groupby([parties, written] if self._by_account else parties).transform("max")
        ).to_numpy()
        # An application that names no firm is a member of its groups for a year beyond its horizon.
        return rows.filter(np.where(parties == NO_KEY, days >= first_day(month - self._horizon_months), best))
