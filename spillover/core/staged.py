"""Replaces many of a project's files as one change. If a kill interrupts it, the next command finishes it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from spillover.core.checksums import checksum_file
from spillover.core.files import atomic, flush, read_json, remove, write_json

FOLDER, PLAN = "staged", "plan.json"


class Staged:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        # By the file that it will become, each draft. A draft's checksum goes with it.
        self.drafts: dict[Path, Path] = {}
        self.dropped: list[Path] = []

    def draft(self, path: Path) -> Path:
        """Where to write the file's new content."""
        self.drafts[path] = self._folder / str(len(self.drafts)) / path.name
        self.drafts[path].parent.mkdir()
        return self.drafts[path]

    def write_plan(self) -> None:
        moves = {
            str(draft.relative_to(self._folder)): str(path.relative_to(self._root))
            for path, draft in self.drafts.items()
        }
        dropped = [str(path.relative_to(self._root)) for path in self.dropped]
        write_json(self._folder / PLAN, {"moves": moves, "dropped": dropped})


@contextmanager
def staging(state: Path) -> Iterator[Staged]:
    """No file changes unless the block succeeds. Hold the project's lock."""
    with atomic(state / FOLDER) as folder:
        folder.mkdir()
        yield (staged := Staged(state.parent, folder))
        staged.write_plan()
    finish(state)


def finish(state: Path) -> None:
    if not (folder := state / FOLDER).exists():
        return
    with FileLock(state / "staged.lock"):
        if not folder.exists():
            return
        plan = read_json(folder / PLAN)
        for name, target in plan["moves"].items():
            _move(folder / name, state.parent / target)
        # Afterwards, since a reader would fill a dropped cache again from the old files.
        for name in plan["dropped"]:
            remove(state.parent / name)
        for parent in {(state.parent / target).parent for target in plan["moves"].values()}:
            flush(parent)
        remove(folder)


def _move(draft: Path, path: Path) -> None:
    """A file without a checksum is read unchecked, so a reader finds it sound at every step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if draft.exists():
        checksum_file(path).unlink(missing_ok=True)
        shutil.move(draft, path)
    if checksum_file(draft).exists():
        shutil.move(checksum_file(draft), checksum_file(path))
