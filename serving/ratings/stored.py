"""The stored months of ratings. Each is a file that never changes, and counts once the ledger names it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spillover.core.checksums import sealed, verified
from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project

if TYPE_CHECKING:
    import pandas as pd

    from spillover.data.storage.keyed import KeyedFile
    from spillover.features.store.feature_version import FeatureVersion

RATE = "rate"
REMEDY = "Run `spillover repair`, or restore it from a backup."
# Small enough that one firm's row is quick to read.
ROW_GROUP = 8192


@dataclass(frozen=True)
class RatedMonth:
    """All that a month's ratings were made from."""

    as_of: str
    # The portfolio model, and the application model that gave the new loans' PDs at origination.
    version: str
    origination_version: str | None
    book: str
    # The feature version, under the name that the ledger gives it.
    generation: str
    # The ids of the earlier months that it read, oldest first. The last gave the previous PDs.
    earlier: list[str]
    # `[portfolio]`, `[watchlist]` and `[labels]` as they were.
    settings: dict[str, Any]
    # The rest is known once the month is rated. The id names its file.
    id: str = ""
    totals: dict[str, Any] = field(default_factory=dict)
    # For a month that was stored before: the `id` that it had, and the `reason` for replacing it.
    replaces: dict[str, str] | None = None

    @property
    def month(self) -> str:
        return self.as_of[:7]

    @property
    def day(self) -> date:
        return date.fromisoformat(self.as_of)


class Ratings:
    def __init__(self, project: Project) -> None:
        self.project, self.ledger, self.folder = project, Ledger(project), project.state / "ratings"

    def ever_stored(self) -> list[RatedMonth]:
        """In the order in which they were stored, with those that have been replaced."""
        return [RatedMonth(**entry.details) for entry in self.ledger.entries(RATE)]

    def months(self) -> dict[str, RatedMonth]:
        """By name, such as `2025-01`, oldest first."""
        return dict(sorted({rated.month: rated for rated in self.ever_stored()}.items()))

    def get(self, month: str | date | None = None) -> RatedMonth:
        """By its name or its as-of date. Without either, the latest."""
        if not (months := self.months()):
            raise InputError(
                "No month is rated yet. Run `spillover retrain --portfolio`, then `spillover rate`."
            )
        if month is None:
            return months[max(months)]
        for rated in months.values():
            if str(month) in (rated.month, rated.as_of):
                return rated
        raise InputError(f"No ratings are stored for {month}. The stored months are {', '.join(months)}.")

    def latest_features(self) -> "FeatureVersion":
        """Those in service, unless a later month has been rated."""
        from spillover.features.days import month_number
        from spillover.features.store.feature_version import FeatureVersion

        online = FeatureVersion.open(self.project, str(self.ledger.state().generation))
        later = [rated for name, rated in self.months().items() if month_number(name) > online.month]
        return FeatureVersion.open(self.project, later[-1].generation) if later else online

    def path(self, rated: RatedMonth) -> Path:
        return self.folder / f"{rated.id}.parquet"

    def read(
        self, rated: RatedMonth, columns: Sequence[str] | None = None, *, watched: bool = False
    ) -> "pd.DataFrame":
        """One row for each borrower, or each that is `watched`, in order of `firm_id`."""
        import pyarrow.parquet as pq

        from spillover.data.storage.months import to_frame

        with pq.ParquetFile(verified(self.path(rated), REMEDY)) as file:
            table = file.read(columns)
        return to_frame(table.filter(table["watch"]) if watched else table)

    def columns(self, rated: RatedMonth) -> list[str]:
        return self._by_firm(rated).schema.names

    def of_firms(
        self, rated: RatedMonth, firms: Collection[str], columns: list[str] | None = None
    ) -> "pd.DataFrame":
        """The rows of those of a few ids that were borrowers."""
        from spillover.data.storage.months import to_frame

        return to_frame(self._by_firm(rated).rows(firms, columns))

    def write(self, rated: RatedMonth, table: "pd.DataFrame") -> None:
        with sealed(self.path(rated)) as partial:
            table.to_parquet(partial, index=False, compression="zstd", row_group_size=ROW_GROUP)

    def _by_firm(self, rated: RatedMonth) -> "KeyedFile":
        from spillover.data.storage.keyed import keyed

        return keyed(self.path(rated), "firm_id", REMEDY)
