"""A feature version: the features of one book as of one date, in files that never change."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.data.tables import Schema
from spillover.features.days import month_name
from spillover.features.history.same_day_facts import SameDayFacts

MANIFEST = "generation.json"


def feature_versions_folder(project: Project) -> Path:
    return project.state / "features" / "generations"


def shared_folder(project: Project) -> Path:
    """Holds each month's files once, named by their inputs. Feature versions link to them."""
    return project.state / "features" / "months"


@dataclass(frozen=True)
class FeatureVersion:
    folder: Path
    book: str
    schema: Schema
    horizon_months: int
    dated: bool
    # The month of the online snapshot, and the last day of which anything is known.
    month: int
    last_day: int
    # The month of the first payment, if there is one.
    payments_from: int | None
    # For `snapshots`, `applications` and `firms`: the name of each month's shared file.
    files: dict[str, dict[str, str]]

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def online_folder(self) -> Path:
        """The Feast repository with its online store. Only feature versions that go into service get one."""
        return self.folder / "online"

    @cached_property
    def same_day(self) -> SameDayFacts:
        return SameDayFacts.load(self.folder)

    @classmethod
    def open(cls, project: Project, name: str) -> "FeatureVersion":
        folder = feature_versions_folder(project) / name
        stored = read_json(folder / MANIFEST)
        return cls(**{**stored, "folder": folder, "schema": Schema.from_json(stored["schema"])})

    def manifest(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "folder"}

    def save(self) -> None:
        write_json(self.folder / MANIFEST, self.manifest())

    def paths(self, kind: str) -> list[Path]:
        return [self.folder / kind / f"{month}.parquet" for month in sorted(self.files[kind])]

    def snapshot_path(self, month: int) -> Path | None:
        name = month_name(month)
        return self.folder / "snapshots" / f"{name}.parquet" if name in self.files["snapshots"] else None
