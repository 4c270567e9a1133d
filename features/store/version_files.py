"""Writes the files in a feature version's folder, checks them, and replaces those that are damaged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from spillover.core.checksums import checksum_file, is_intact, seal, seems_intact, verified
from spillover.core.files import atomic
from spillover.features.history import same_day_facts
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.store.feature_version import MANIFEST, FeatureVersion
from spillover.features.store.parquet import REBUILD


def store(feature_version: FeatureVersion, same_day: SameDayFacts, shared: Path) -> None:
    """Write a new folder whole, or mend the one that is there. Its months are in the folder `shared` already."""
    if feature_version.folder.exists():
        _fill(feature_version, same_day, shared)
        return
    with atomic(feature_version.folder) as draft:
        draft.mkdir()
        _fill(replace(feature_version, folder=draft), same_day, shared)


def _link_months(feature_version: FeatureVersion, shared: Path) -> None:
    """Link each month that is missing or damaged to its shared file, where that one is sound."""
    for path, name in _months(feature_version):
        if not seems_intact(path) and seems_intact(shared / name):
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
            checksum_file(path).unlink(missing_ok=True)
            # The checksum goes first, so that a copy which is cut short never passes for whole.
            with suppress(FileNotFoundError):
                _link(checksum_file(shared / name), checksum_file(path))
            _link(shared / name, path)


def verify(feature_version: FeatureVersion) -> None:
    """Raise `Damaged` unless its offline files are as they were written. Opening it has checked the manifest."""
    for path in (feature_version.folder / same_day_facts.FILE, *dict(_months(feature_version))):
        verified(path, REBUILD)


def _fill(feature_version: FeatureVersion, same_day: SameDayFacts, shared: Path) -> None:
    folder = feature_version.folder
    for name, write in (
        (MANIFEST, feature_version.save),
        (same_day_facts.FILE, partial(same_day.save, folder)),
    ):
        if not is_intact(folder / name):
            write()
            checksum_file(folder / name).unlink(missing_ok=True)
    _link_months(feature_version, shared)
    seal(folder)


def _months(feature_version: FeatureVersion) -> Iterator[tuple[Path, str]]:
    """Each month's path in the folder, and the name of its shared file."""
    for kind, months in feature_version.files.items():
        yield from zip(feature_version.paths(kind), (months[month] for month in sorted(months)), strict=True)


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        # Some network drives have no hard links.
        shutil.copyfile(source, target)
