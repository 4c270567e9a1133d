"""Marks a feature version as being read, so that no clean-up removes it. The mark ends with its process."""

import fcntl
import os
import weakref
from collections.abc import Callable
from pathlib import Path

from spillover.features.store.feature_version import MANIFEST, FeatureVersion


def lease(feature_version: FeatureVersion, reader: object) -> Callable[[], object]:
    """For as long as `reader` lives, or until the result is called."""
    descriptor = os.open(feature_version.folder / MANIFEST, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return weakref.finalize(reader, os.close, descriptor)


def leased(feature_versions: Path) -> set[str]:
    found = set()
    for manifest in feature_versions.glob(f"[!.]*/{MANIFEST}"):
        # NFS gives an exclusive lock only on a file that is open for writing.
        with manifest.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                found.add(manifest.parent.name)
    return found
