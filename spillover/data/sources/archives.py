"""Gzip and zip files, each of which holds one file of another format."""

import gzip
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from spillover.data import limits
from spillover.data.sources.base import Request, is_hidden, reading

# Tables shrink five to twenty times. A file that swells far more is refused long before it has filled the disk.
MOST_SWELLING, SMALL_BYTES = 200, 64 * 2**20
ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def gunzip(request: Request, folder: Path) -> Path:
    target = folder / request.path.stem
    with reading(request, ERRORS, "gzip"), request.path.open("rb") as packed, gzip.open(packed) as content:
        with target.open("wb") as file:
            # Gzip does not say how large its content is, so the swelling is judged on the way.
            while block := content.read(2**20):
                _check_size(request, packed.tell(), file.tell() + len(block))
                file.write(block)
        return target


def unzip(request: Request, folder: Path) -> Path:
    with reading(request, ERRORS, "zip"), zipfile.ZipFile(request.path) as archive:
        members = [m for m in archive.infolist() if not (m.is_dir() or is_hidden(PurePosixPath(m.filename)))]
        if len(members) != 1:
            listed = "".join(f", {member.filename[:60]}" for member in members[:5])
            raise request.refusal(
                f"the archive holds {len(members)} files{listed}. Zip each file by itself, or unpack them."
            )
        if members[0].flag_bits & 1:
            raise request.refusal("the archive has a password. Unpack it, and name the file that it holds.")
        # Reading ends at the size that the archive states.
        _check_size(request, request.path.stat().st_size, members[0].file_size)
        # The member's name is its sender's, and only its ending is of use.
        target = folder / f"file{PurePosixPath(members[0].filename).suffix[:20]}"
        with archive.open(members[0]) as content, target.open("wb") as file:
            shutil.copyfileobj(content, file)
        return target


def _check_size(request: Request, packed: int, unpacked: int) -> None:
    if unpacked > limits.TABLE_BYTES:
        raise request.refusal(
            f"unpacked, it is over the limit of {limits.TABLE_BYTES // 2**30} GiB for a table. "
            "Leave out the oldest months, or save it as Parquet."
        )
    if unpacked > max(SMALL_BYTES, MOST_SWELLING * packed):
        raise request.refusal(
            f"unpacked, it is over the limit of {MOST_SWELLING} times its size. "
            "If it truly is your table, unpack it yourself."
        )
