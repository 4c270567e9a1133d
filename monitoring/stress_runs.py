"""The record that each stress test leaves beside its page, by which the runs are listed."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spillover.core.errors import Damaged
from spillover.core.files import read_json, write_json
from spillover.core.project import Project

Run = dict[str, Any]
MOST_LISTED = 3


def record(page: Path, figures: Run) -> None:
    write_json(page.with_suffix(".json"), figures | {"at": datetime.now(UTC).isoformat()})


def stored(project: Project) -> list[Run]:
    """The newest first, each with its `name` and `page`, and `firms` and `when` in words."""
    runs = []
    for path in project.reports.glob("stress-*.json"):
        # The folder is the user's, who may delete a page or keep files of their own.
        with suppress(Damaged, FileNotFoundError, KeyError, TypeError):
            if (page := path.with_suffix(".html")).exists():
                run = read_json(path)
                when = f"{datetime.fromisoformat(run['at']):%Y-%m-%d %H:%M} UTC"
                runs.append(run | {"name": path.stem, "page": page.name, "firms": _firms(run), "when": when})
    return sorted(runs, key=lambda run: run["at"], reverse=True)


def _firms(run: Run) -> str:
    more = run["defaulted"] - MOST_LISTED
    return ", ".join(of["firm_id"] for of in run["named"][:MOST_LISTED]) + f" and {more:,} more" * (more > 0)
