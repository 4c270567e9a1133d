"""Takes "Passed" off the data-quality page when a run then fails. It needs no settings, which may be the fault."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from markupsafe import Markup

from spillover.core.errors import Busy
from spillover.core.files import write_text
from spillover.core.project import Project

# Only the page of a book that passed has these marks. A page with faults already says why the run stopped.
VERDICT = re.compile("(?<=<!--verdict-->).*(?=<!--/verdict-->)", re.DOTALL)
NOTE = Markup(
    '<span class="status alert">Run failed</span> The checks below found no fault, but <code>{command}</code> '
    "failed on {at:%Y-%m-%d at %H:%M} UTC, and the files or the settings may have changed in between.<br>{error}<br>"
)
MOST_LETTERS = 600


def page_path(project: Project) -> Path:
    return project.reports / "data-quality.html"


@contextmanager
def noted(project: Project, command: str) -> Iterator[None]:
    """If the block fails, the page says so until the book is next checked."""
    try:
        yield
    except Busy:
        # This run never began, and the page may be the other one's.
        raise
    except Exception as error:
        note = NOTE.format(command=command, at=datetime.now(UTC), error=str(error)[:MOST_LETTERS])
        # There may be no page yet, or no space, and neither may hide the run's own error.
        with suppress(OSError):
            page = page_path(project).read_text(encoding="utf-8")
            write_text(page_path(project), VERDICT.sub(lambda _: str(note), page))
        raise
