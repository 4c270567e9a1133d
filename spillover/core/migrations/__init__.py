"""Brings a project's stored state up to this release's format. `Project.open` does so when it finds an older one.

To change a stored format, add a module with a function that takes the state folder, and append it to `MIGRATIONS`.
The function works on the files as they are stored, since the classes that wrote them will have changed. It must
replace each file atomically and be safe to repeat: after a kill it runs again from its start.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from spillover.core.errors import InputError
from spillover.core.files import write_text
from spillover.core.migrations import format_2, format_3
from spillover.core.progress import say


@dataclass(frozen=True)
class Migration:
    apply: Callable[[Path], None]
    # Whether `status`, `audit` and `rollback` are right without it, so that they need never wait for it.
    deferrable: bool


# By the format that each one gives, in order.
MIGRATIONS = {
    2: Migration(format_2.migrate, deferrable=True),
    3: Migration(format_3.migrate, deferrable=True),
}
FORMAT = max(MIGRATIONS)
FORMAT_FILE = "format"


def pending(state: Path) -> dict[int, Migration]:
    marker = state / FORMAT_FILE
    found = marker.read_text(errors="replace").strip() if marker.exists() else str(FORMAT)
    if not found.isdecimal():
        raise InputError(f"{marker} should hold the number of a format. Restore it from a backup.")
    if int(found) > FORMAT:
        raise InputError(
            f"{state} has format {found}, and this release reads format {FORMAT}. Upgrade Spillover."
        )
    return {number: migration for number, migration in MIGRATIONS.items() if number > int(found)}


def migrate(state: Path, run_lock: Callable[[], AbstractContextManager[None]], *, wait: bool) -> None:
    """Holds `run_lock`, since a run of the older release would go on writing the older format."""
    # Processes that start together queue here, and all but the first then find nothing to do.
    with FileLock(state / "migration.lock", timeout=-1 if wait else 0):
        for number, migration in pending(state).items():
            with run_lock():
                migration.apply(state)
                record_format(state, number)
            say(f"Upgraded {state} to format {number}.")


def record_format(state: Path, number: int = FORMAT) -> None:
    write_text(state / FORMAT_FILE, f"{number}\n")
