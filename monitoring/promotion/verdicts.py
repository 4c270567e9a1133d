"""A version's verdicts: that of its registration, and any that the gate reached later against other champions.

It imports nothing heavy, since `status` reads it.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spillover.core.checksums import sealed
from spillover.core.errors import Damaged
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.models.registry.versions import Registry, Version

if TYPE_CHECKING:
    import pandas as pd

# Of the rows on which two models met, all that the charts need. None names a firm or an application.
MET_COLUMNS = ["default", "pd", "champion_pd", "weight"]


@dataclass(frozen=True)
class Reached:
    verdict: dict[str, Any]
    page: Path
    # These two are None for the verdict of the registration, whose rows are in the version's evidence.
    at: str | None = None
    rows: Path | None = None


def later_page(project: Project, version: Version, champion: str) -> Path:
    return project.reports / f"gate-{version.version}-against-{champion}.html"


def keep(project: Project, version: Version, verdict: dict[str, Any], rows: "pd.DataFrame") -> None:
    """It replaces an earlier one against the same champion. The audit trail has those that were acted on."""
    path = _folder(project, version) / f"against-{verdict['champion']}.json"
    with sealed(path.with_suffix(".parquet")) as draft:
        rows.filter(MET_COLUMNS).to_parquet(draft, index=False)
    write_json(path, {"at": datetime.now(UTC).isoformat(), "verdict": verdict})


def later(project: Project, version: Version) -> list[Reached]:
    """Oldest first. A damaged one is left out, so the version's verdict shows as stale until it is reached again."""
    found = []
    for path in _folder(project, version).glob("against-*.json"):
        with suppress(Damaged):
            kept = read_json(path)
            page = later_page(project, version, kept["verdict"]["champion"])
            found.append(Reached(kept["verdict"], page, kept["at"], path.with_suffix(".parquet")))
    return sorted(found, key=lambda reached: str(reached.at))


def standing(project: Project, version: Version, champion: str | None) -> Reached:
    """The verdict against `champion`, or else the latest."""
    every = [Reached(version.results["gate"], Registry(project).page(version)), *later(project, version)]
    return next((reached for reached in every if reached.verdict["champion"] == champion), every[-1])


def _folder(project: Project, version: Version) -> Path:
    # The run's id, since a number is given again after a project is taken back to a backup.
    return project.state / "verdicts" / version.run_id
