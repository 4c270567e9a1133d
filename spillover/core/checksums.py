"""Checksums of stored files. Each lies in a hidden file beside its own, so copies and backups carry it along."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spillover.core.errors import Damaged
from spillover.core.files import atomic, write_text

SUFFIX = ".crc32"
BLOCK_BYTES = 1 << 20
RESTORE = "Restore it from a backup."


def checksum_file(path: Path) -> Path:
    return path.with_name(f".{path.name}{SUFFIX}")


def seal(folder: Path) -> None:
    """Record the checksum of each file in `folder` that has none yet."""
    for path in list(folder.rglob("[!.]*")):
        if path.is_file() and not checksum_file(path).exists():
            write_text(checksum_file(path), _crc(path))


@contextmanager
def sealed(path: Path) -> Iterator[Path]:
    """Like `files.atomic`, and records the checksum of the file, or of each file in the folder."""
    with atomic(path) as partial:
        yield partial
        if partial.is_dir():
            seal(partial)
        else:
            # The checksum goes first, so that the file is never there without it.
            write_text(checksum_file(path), _crc(partial))


def verified(path: Path, remedy: str = RESTORE) -> Path:
    """`path`, a file or a folder, if it is as it was written. Otherwise the error names the file and `remedy`."""
    if not path.exists():
        raise Damaged(path, "is missing", remedy)
    if path.is_dir():
        for record in path.rglob(f".*{SUFFIX}"):
            verified(record.with_name(record.name[1:].removesuffix(SUFFIX)), remedy)
    # A file that has lost only its checksum is still good, so it is read unchecked.
    elif checksum_file(path).exists() and checksum_file(path).read_bytes() != _crc(path).encode():
        # A disk's fault leaves the time of the last change as it was, and `seems_intact` goes by that.
        with suppress(OSError):
            path.touch()
        raise Damaged(path, "is damaged: it does not match its checksum", remedy)
    return path


def is_intact(path: Path) -> bool:
    try:
        return bool(verified(path))
    except Damaged:
        return False


def seems_intact(path: Path) -> bool:
    """Like `is_intact` of a file, but it reads the file only if that has changed since its checksum was written.

    It lets a run pass over a long history. Damage that it misses is found when the file is read, and seen from then on.
    """
    with suppress(FileNotFoundError):
        if path.stat().st_mtime_ns <= checksum_file(path).stat().st_mtime_ns:
            return True
    return is_intact(path)


def _crc(path: Path) -> str:
    """CRC-32 catches every flipped bit, and is quick enough to check on each read."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            value = zlib.crc32(block, value)
    return f"{value:08x}"
