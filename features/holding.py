"""Marks a generation of features as being read, so that no clean-up removes it. The mark ends with its process."""

import fcntl
import os
import weakref
from collections.abc import Callable
from pathlib import Path

from features.generation import MANIFEST, Generation


def hold(generation: Generation, reader: object) -> Callable[[], object]:
    """For as long as `reader` lives, or until the result is called."""
    descriptor = os.open(generation.folder / MANIFEST, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return weakref.finalize(reader, os.close, descriptor)


def held(generations: Path) -> set[str]:
    found = set()
    for manifest in generations.glob(f"[!.]*/{MANIFEST}"):
        # NFS gives an exclusive lock only on a file that is open for writing.
        with manifest.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                found.add(manifest.parent.name)
    return found
