"""Finds a party by its id or an alias, and the ids that a near miss may have meant."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.project import Project
from spillover.data import versions
from spillover.data.parties import firm_ids
from spillover.data.sources.query.statement import connect
from spillover.data.tables import TEXT
from spillover.features.keys import text_keys
from spillover.features.store.keyed import KeyedStore
from spillover.serving.decision_log.decisions import decisions_of
from spillover.serving.ratings.stored import Ratings

ALIAS = ["alias_id", "firm_id", "date"]
MOST_NEAR, MOST_EDITS = 10, 2
UNPADDED = r"regexp_replace({}, '(^|\D)0+', '\1', 'g')"
# First an id that differs only in leading zeros, then one that ends in the text, holds it, or is a slip or two away.
NEAR = f"""
    SELECT id FROM (
        SELECT id, CASE
            WHEN replace(plain, '0', '') = replace($plain, '0', '')
                AND {UNPADDED.format("plain")} = {UNPADDED.format("$plain")} THEN 0
            WHEN ends_with(plain, $plain) THEN 1
            WHEN contains(plain, $plain) THEN 2
            WHEN abs(length(plain) - length($plain)) <= {MOST_EDITS} THEN 2 + levenshtein(plain, $plain)
        END AS distance
        FROM (SELECT id, replace(replace(lower(id), ' ', ''), '-', '') AS plain FROM ids)
    )
    WHERE distance <= 2 + least({MOST_EDITS}, length($plain) // 3) ORDER BY distance, id LIMIT {2 * MOST_NEAR}
"""


@dataclass(frozen=True)
class Party:
    id: str
    # Any that it has had.
    aliases: list[str]

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.aliases]


class Directory:
    """The parties of the latest refreshed or rated month."""

    def __init__(self, project: Project) -> None:
        self.project, self.ratings = project, Ratings(project)
        self.source = KeyedStore(project, self.ratings.latest_features())
        self.month = self.source.feature_version.month
        self.book = versions.open_book(project, self.source.feature_version.book)

    def find(self, given: str) -> Party | None:
        firm = self.holders([given])[0]
        aliases = sorted(set(self._aliases("firm_id", [firm])["alias_id"]) - {firm})
        return Party(firm, aliases) if aliases or self._has_rows(firm) else None

    def holders(self, ids: list[str]) -> list[str]:
        """An alias stands for its latest holder, and any other id for itself."""
        rows = self._aliases("alias_id", ids)
        latest = dict(zip(rows["alias_id"], rows["firm_id"], strict=True))
        return [latest.get(given, given) for given in ids]

    def near(self, given: str) -> list[str]:
        """The ids and aliases that are most like `given`."""
        if not (plain := given.lower().replace(" ", "").replace("-", "")):
            return []
        table = self.book.tables.get("aliases")
        aliases = table.arrow(["alias_id"])["alias_id"].cast(pa.string()).chunks if table else []
        with connect() as database:
            database.register(
                "ids", pa.table({"id": pa.chunked_array([*self.source.ids().chunks, *aliases], pa.string())})
            )
            found = [firm for (firm,) in database.execute(NEAR, {"plain": plain}).fetchall()]
        # Groups, such as sectors, have rows in a snapshot too, but not under the key of their name.
        parties = {*self._in_snapshot(found), *self._aliases("alias_id", found)["alias_id"]}
        return [firm for firm in dict.fromkeys(found) if firm in parties][:MOST_NEAR]

    def own_rows(self, party: Party, rows: pd.DataFrame) -> pd.DataFrame:
        """Of rows with one of its ids as `firm_id`, all but those from a `date` when that was another's alias."""
        if not party.aliases or rows.empty or "date" not in rows:
            return rows
        aliases = self._aliases("alias_id", party.aliases)
        return rows[firm_ids(rows["firm_id"], rows["date"], aliases, hindsight=True) == party.id]

    def _aliases(self, column: str, ids: Collection[str]) -> pd.DataFrame:
        table = self.book.tables.get("aliases")
        return table.rows_with(column, ids, ALIAS) if table else pd.DataFrame(columns=ALIAS, dtype=TEXT)

    def _in_snapshot(self, ids: list[str]) -> list[str]:
        return self.source.nodes(text_keys(ids), np.full(len(ids), self.month)).ids.tolist()

    def _has_rows(self, firm: str) -> bool:
        """A firm that is new this month, or whose loans ended long ago, may have no row in the snapshot."""
        applications = self.book.tables["applications"]
        return bool(
            firm in self._in_snapshot([firm])
            or (
                "firm_id" in applications.layout
                and len(applications.rows_with("firm_id", [firm], ["firm_id"]))
            )
            or any(
                len(self.ratings.of_firms(of, [firm], ["firm_id"])) for of in self.ratings.months().values()
            )
            or len(decisions_of(self.project, [firm]))
            or self._was_linked(firm)
        )

    def _was_linked(self, party: str) -> bool:
        """A former owner is in no snapshot since its links ended."""
        links = self.book.tables.get("links")
        ends = links.arrow(["source_id", "target_id"]).columns if links else []
        return any(pc.any(pc.equal(end, party)).as_py() for end in ends)
