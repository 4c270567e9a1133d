"""A feature version: the features of one book as of one date, in files that never change."""

from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from spillover.core.checksums import verified
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.coverage import BookCoverage, OutcomeCoverage
from spillover.data.tables import Schema
from spillover.features.days import first_day, month_name, month_of, start_of, to_day
from spillover.features.graph.network import Network
from spillover.features.history.excerpts import Excerpts
from spillover.features.history.first_months import FirstMonths
from spillover.features.history.same_day_facts import FILE, SameDayFacts
from spillover.features.store.parquet import REBUILD

MANIFEST = "generation.json"
# Before a record table's name, the kind of file that has those records to which the online snapshot points.
RECENT = "recent_"


def feature_versions_folder(project: Project) -> Path:
    return project.state / "features" / "generations"


def shared_folder(project: Project) -> Path:
    """Holds each month's files once, named by their inputs. Feature versions link to them."""
    return project.state / "features" / "months"


def latest_rows_folder(project: Project) -> Path:
    return project.state / "features" / "latest"


@dataclass(frozen=True)
class FeatureVersion:
    folder: Path
    book: str
    schema: Schema
    horizon_months: int
    dated: bool
    # The month of the online snapshot. Applications of any later month see it too.
    month: int
    # The day of the latest row, before which a run is a backfill. It says nothing of how complete the book is.
    last_day: int
    # The first month that the payments cover, if there are any.
    payments_from: int | None
    # For `snapshots`, each record table and, after release 0.1.0, its `RECENT` kind: each month's shared file.
    files: dict[str, dict[str, str]]
    # Release 0.1.0 stored none of these.
    recipe: int = 1
    coverage: BookCoverage | None = None
    outcomes: OutcomeCoverage | None = None

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def online_folder(self) -> Path:
        """The Feast repository with its online store. Only feature versions that go into service get one."""
        return self.folder / "online"

    @cached_property
    def same_day(self) -> SameDayFacts:
        verified(self.folder / FILE, REBUILD)
        return SameDayFacts.load(self.folder)

    @cached_property
    def first_months(self) -> FirstMonths:
        return FirstMonths.of(self.schema, self.coverage, self.payments_from)

    @classmethod
    def open(cls, project: Project, name: str) -> "FeatureVersion":
        folder = feature_versions_folder(project) / name
        return _STORED.validate_python(read_json(verified(folder / MANIFEST, REBUILD)) | {"folder": folder})

    def complete_through(self, table: str) -> int | None:
        """The last day up to which it has a table's rows. None for a table that it lacks, or that has no dates."""
        if self.coverage is None:
            return self.last_day if table in self.schema.tables else None
        feeds = self.coverage.feeds
        days = [to_day(feeds[table].complete_through)] if table in feeds else []
        if table == "defaults" and self.schema.tape_defaults and "exposures" in feeds:
            # No default can be found before the next month-end's tape is due.
            lag = self.schema.timing_of("exposures").lag_days
            days.append(int(first_day(month_of(to_day(feeds["exposures"].last_row) - lag) + 2)) - 2 + lag)
        return min(days, default=None)

    def excerpts(self, project: Project, as_of: date) -> Excerpts:
        """Of its book, from which any of its months comes out as it would have been stored."""
        book, cache = versions.open_book(project, self.book), latest_rows_folder(project)
        return Excerpts(book, as_of, self.horizon_months, self.first_months, cache, self.recipe)

    def network(self, project: Project, month: int) -> Network:
        """Of only the rows that this month's snapshot can see."""
        return Network(self.excerpts(project, start_of(month + 1)).history(month, month))

    def manifest(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "folder"}

    def save(self) -> None:
        write_json(self.folder / MANIFEST, self.manifest())

    def paths(self, kind: str) -> list[Path]:
        return [self.folder / kind / f"{month}.parquet" for month in sorted(self.files.get(kind, ()))]

    def latest_paths(self, feed: str) -> list[Path]:
        """The fewest of a feed's files that have each firm's latest row before the last month, and all since."""
        recent = self.paths(RECENT + feed)
        return [*recent, *(path for path in self.paths(feed) if not recent or path.stem >= recent[0].stem)]

    def snapshot_path(self, month: int) -> Path | None:
        name = month_name(month)
        return self.folder / "snapshots" / f"{name}.parquet" if name in self.files["snapshots"] else None


_STORED = TypeAdapter(FeatureVersion)
