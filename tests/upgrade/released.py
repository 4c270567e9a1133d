"""The projects that releases wrote with `write_project.py`, and what each release said of its own."""

import json
import tarfile
from pathlib import Path

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
# Wrote format 1, so it needs every migration.
FIRST = Path(__file__).with_name("0.1.0.tar.xz")


def unpack(archive, folder):
    """Gives the project's folder, not yet opened and so not yet migrated."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="tar")
    return folder


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
