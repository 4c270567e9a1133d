"""Validates the book as drafted, so that `init` can say what would stop `validate`."""

from contextlib import closing
from pathlib import Path
from typing import Any

from spillover.core.project import Project
from spillover.core.settings import Settings
from spillover.data.drafting.directions import suggested_directions
from spillover.data.findings import Finding
from spillover.data.intake import review_book

# Larger tables are left to `validate`. Without those that label the loans nothing can be tried, so they may be larger.
MOST_ROWS, MOST_LABELLING_ROWS = 250_000, 1_000_000
LABELLING = ("applications", "exposures", "defaults", "aliases")
# Faults that the draft mends by ignoring a column.
IGNORABLE = ("not_a_feature", "gives_outcome_away")


def too_large(rows: dict[str, int]) -> list[str]:
    """The tables that the trial leaves out. `rows` is by table."""
    if sum(rows.get(name, 0) for name in LABELLING) > MOST_LABELLING_ROWS:
        return list(rows)
    return [name for name in rows if name not in LABELLING and rows[name] > MOST_ROWS]


def try_out(root: Path, settings: dict[str, Any]) -> tuple[list[Finding], dict[str, str]]:
    """The findings and, unless one of them leaves the book unfit to read, the directions to suggest."""
    project = Project(root)
    # The draft is not on disk yet, so it goes where the project would cache what it read.
    vars(project)["settings"] = Settings.model_validate(settings)
    with closing(review_book(project)) as review:
        is_readable = all(finding.rule in IGNORABLE for finding in review.findings if finding.stops)
        return review.findings, suggested_directions(review) if is_readable else {}
