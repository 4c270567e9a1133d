"""Where a table's rows come from, as a list of files."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from spillover.core.settings.tables import TableSettings
from spillover.data.sources.base import find_files, shown

SETTLE_SECONDS = 2


@dataclass(frozen=True)
class SourceFile:
    # What messages and the book's lineage call it. It holds no credential.
    name: str
    # Gives it as a local file, and may be called again.
    fetch: Callable[[], Path]
    # Changes whenever its content may have, and is known without fetching it. Empty where nothing tells.
    stamp: str = ""


def source_files(root: Path, table: str, settings: TableSettings, scratch: Path) -> list[SourceFile]:
    """In a fixed order. `scratch` is a private folder that the caller removes."""
    return [_local(path, root) for path in find_files(root, table, settings)]


def _local(path: Path, root: Path) -> SourceFile:
    status = path.stat()
    # No program can set `ctime`, so it also shows a change that kept the size and the modification time.
    stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    # A file that was written a moment ago may be written again within the same tick of the clock.
    settled = time.time() - status.st_ctime > SETTLE_SECONDS
    return SourceFile(shown(path, root), lambda: path, stamp if settled else "")
