"""The files that a path or a glob names, in the project or in an object store."""

import glob
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from spillover.core.errors import InputError
from spillover.data import limits
from spillover.data.sources.base import is_hidden, shown
from spillover.data.sources.credentials import environment_secrets, without

SETTLE_SECONDS = 2


@dataclass(frozen=True)
class SourceFile:
    # What messages and the book's lineage call it. It holds no credential.
    name: str
    # Gives it as a local file, and fetches it only once.
    fetch: Callable[[], Path]
    # Changes whenever its content may have, and is known without fetching it. Empty where nothing tells.
    stamp: str = ""


def matching_files(root: Path, pattern: str, scratch: Path) -> list[SourceFile]:
    """In the order of their names."""
    sized = _remote(pattern, scratch) if "://" in pattern else _local(root, pattern)
    if (size := sum(size for _, size in sized)) > limits.TABLE_BYTES:
        raise InputError(
            f"{pattern}: {size / 2**30:.0f} GiB is over the limit of {limits.TABLE_BYTES // 2**30} GiB "
            "for a table. Leave out the oldest months, or save it as Parquet."
        )
    return [file for file, _ in sized]


def _local(root: Path, pattern: str) -> list[tuple[SourceFile, int]]:
    def described(path: Path) -> tuple[SourceFile, int]:
        status = path.stat()
        # No program can set `ctime`, so it also shows a change that kept the size and the modification time.
        stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        # A file that was written a moment ago may be written again within the same tick of the clock.
        settled = time.time() - status.st_ctime > SETTLE_SECONDS
        return SourceFile(shown(path, root), lambda: path, stamp if settled else ""), status.st_size

    plain = root / pattern
    # Unlike Path.glob, this takes any pattern, absolute or not.
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    found = [plain] if plain.is_file() else sorted(root / name for name in names)
    return [described(path) for path in found if path.is_file() and not is_hidden(path)]


def _remote(pattern: str, scratch: Path) -> list[tuple[SourceFile, int]]:
    import fsspec

    def described(key: str, about: dict[str, Any]) -> tuple[SourceFile, int]:
        name = f"{pattern.partition('://')[0]}://{key.rpartition('://')[2]}"

        @cache
        def fetch() -> Path:
            copy = Path(tempfile.mkdtemp(dir=scratch), PurePosixPath(key).name)
            with _reaching(name):
                store.get_file(key, str(copy))
            return copy

        etag = about.get("ETag") or about.get("etag")
        return SourceFile(name, fetch, f"{etag}:{about['size']}" if etag else ""), about["size"] or 0

    with _reaching(pattern):
        # A worker lives for months, and must see today's credentials and today's files.
        store, path = fsspec.url_to_fs(pattern, skip_instance_cache=True, use_listings_cache=False)
        # `glob` takes a refusal for "no such file" unless the store was asked plainly first.
        fixed = re.split(r"[*?[]", path)[0]
        about = store.info(path if fixed == path else fixed.rpartition("/")[0])
        found = {path: about} if fixed == path else store.glob(path, detail=True)
    return [
        described(key, about)
        for key, about in sorted(found.items())
        if about["type"] == "file" and not is_hidden(PurePosixPath(key))
    ]


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    """Each store's library has errors of its own."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: the store has no such bucket, folder or file. Check the path.") from None
    except ImportError as error:
        raise InputError(f"{name}: the library for this store is not installed. {error}.") from None
    except Exception as error:
        cause = without(environment_secrets(), f"{type(error).__name__}: {error}")
        raise InputError(
            f"{name} cannot be fetched ({cause}). Check the store's address and credentials in the environment, "
            "such as AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
