"""Private folders for rows that wait on disk during a run. One that a killed run left goes with the next run."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from spillover.core.project import Project


class Scratch:
    """`path` is removed when nothing refers to this object any more, or on `close`."""

    def __init__(self, project: Project) -> None:
        with _sweeping(project):
            _remove_abandoned(project)
            self.path = Path(tempfile.mkdtemp(dir=_folder(project)))
            mark = os.open(self.path / "in-use", os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(mark, fcntl.LOCK_EX)
        self.close = weakref.finalize(self, _remove, self.path, mark)


def sweep(project: Project) -> None:
    with _sweeping(project):
        _remove_abandoned(project)


def _folder(project: Project) -> Path:
    return project.state / "scratch"


def _sweeping(project: Project) -> FileLock:
    """Keeps a folder that is being made from being taken for an abandoned one."""
    return FileLock(_folder(project) / "lock")


def _remove_abandoned(project: Project) -> None:
    for folder in _folder(project).glob("*/"):
        # Its run still holds the mark, or has just removed the folder.
        with suppress(BlockingIOError, FileNotFoundError), (folder / "in-use").open("a") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


def _remove(path: Path, mark: int) -> None:
    shutil.rmtree(path, ignore_errors=True)
    os.close(mark)
