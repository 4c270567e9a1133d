"""The parties around a borrower that have newly defaulted. No model is asked, so any champion's ratings have them."""

import numpy as np
import pandas as pd

from spillover.data.lookup import Finder
from spillover.features import names
from spillover.features.days import DAYS_IN_MONTH, NEVER, first_day, month_of, to_dates
from spillover.features.graph.decay import DEFAULT_HALF_LIFE_MONTHS
from spillover.features.keys import name_key, text_keys
from spillover.features.store.offline import OfflineStore

CUSTOMER, SUPPLIER, RELATED = "customer", "supplier", "related"
ROLES = {name_key(names.PAYER): CUSTOMER, name_key(names.PAYEE): SUPPLIER}


class NewDefaults:
    """Those that the lender learned of from the day `since` to before `day`, and that were not cured by then.

    A caller that will ask about a few keys only names them in `among`, and so reads no whole snapshot.
    """

    def __init__(self, source: OfflineStore, since: int, day: int, among: np.ndarray | None = None) -> None:
        self._source, self._month = source, int(month_of(day))
        if "defaults" in source.feature_version.schema.tables:
            rows = source.feature_version.same_day.episodes.rows
            rows = rows[(since <= rows["learned"]) & (rows["learned"] < day) & (rows["cured"] >= day)]
            keys, self._starts = rows["firm"], rows["start"]
        else:
            keys, starts = self._from_snapshot(among)
            keys, self._starts = keys[starts >= since], starts[starts >= since]
        self._find = Finder(keys)

    def dates(self, parties: np.ndarray) -> np.ndarray:
        """The day on which each of these keys defaulted, or NaT."""
        return to_dates(np.append(self._starts, NEVER)[self._find(parties)])

    def around(self, firms: np.ndarray) -> pd.DataFrame:
        """For each edge from one of these keys to such a party: `row`, `party`, `role`, `share` and `default_date`.

        The largest shares come first. A party that is related in several ways comes once.
        """
        edges = self._source.nodes(firms, np.full(len(firms), self._month)).edges
        read = edges.cells["relation"] != name_key(names.as_learned(names.CO_OWNED))
        edges = edges.where(read & (self._find(edges.cells["neighbour"]) >= 0))
        parties = edges.cells["neighbour"]
        table = pd.DataFrame(
            {
                "row": edges.owners,
                "party": self._source.nodes(parties, np.full(len(parties), self._month)).ids,
                "role": np.array(
                    [ROLES.get(key, RELATED) for key in edges.cells["relation"].tolist()], object
                ),
                "share": edges.cells["share"].astype(float),
                "default_date": self.dates(parties),
            }
        )
        return table.sort_values("share", ascending=False, kind="stable").drop_duplicates(
            ["row", "party", "role"]
        )

    def _from_snapshot(self, among: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Where loans carry their own outcomes, the recency of each party's default gives its day."""
        if among is None:
            nodes = self._source.snapshot(self._month)[1]
        else:
            nodes = self._source.nodes(among, np.full(len(among), self._month))
        found = nodes.figures.where(nodes.figures.cells["name"] == name_key(names.DEFAULT_RECENCY))
        ages = -np.log2(found.cells["value"].astype(float)) * DEFAULT_HALF_LIFE_MONTHS * DAYS_IN_MONTH
        return text_keys(nodes.ids[found.owners]), first_day(self._month) - ages.round().astype(np.int64)
