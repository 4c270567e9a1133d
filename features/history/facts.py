"""One table's rows in order of time, with its parties as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover.data.lookup import best_on_arrival
from spillover.features.days import NEVER

ROLES = ("party", "other")


@dataclass(frozen=True)
class Facts:
    """Rows in order of `day`, then of content, so that the order of the lender's files never matters.

    An id that an alias explained only later keeps its own number, beside `<role>_later` and `<role>_from`.
    """

    rows: pd.DataFrame

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def __len__(self) -> int:
        return len(self.rows)

    def bounds(self, start: int, stop: int) -> tuple[int, int]:
        low, high = np.searchsorted(self["day"], np.array([start, stop], self["day"].dtype))
        return int(low), int(high)

    def between(self, start: int, stop: int, seen: int | None = None) -> "Facts":
        """The rows of days [start, stop), with the aliases known before `seen`, which defaults to `stop`."""
        rows = self.rows.iloc[slice(*self.bounds(start, stop))]
        resolved = {
            role: np.where(
                rows[f"{role}_from"] < (stop if seen is None else seen), rows[f"{role}_later"], rows[role]
            )
            for role in ROLES
            if f"{role}_from" in rows
        }
        return Facts(rows.assign(**resolved) if resolved else rows)

    def before(self, stop: int) -> "Facts":
        return self.between(-NEVER, stop)

    def settled(self) -> int:
        """The day from which no alias changes these rows."""
        days = [self[f"{role}_from"].max(initial=-NEVER) for role in ROLES if f"{role}_from" in self.rows]
        return int(max(days, default=-NEVER)) + 1


def own(column: str) -> str:
    """The name of one of the lender's columns in `Facts`. The prefix keeps it from clashing with ours."""
    return f"own {column}"


def current_statements(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a feed that were their firm's best on arrival. Rows come in order of content."""
    return best_on_arrival(arrivals(rows), ["party"]).drop(columns="revised")


def arrivals(rows: pd.DataFrame) -> pd.DataFrame:
    """A row that an alias tied to its firm only later arrives again on that day. `revised` is its first day."""
    rows = rows.assign(revised=rows["day"])
    if "party_from" in rows:
        late = rows[rows["party_from"] > rows["day"]]
        again = late.assign(party=late["party_later"], day=late["party_from"].astype(rows["day"].dtype))
        rows = pd.concat([rows, again], ignore_index=True).drop(columns=["party_later", "party_from"])
    return rows
