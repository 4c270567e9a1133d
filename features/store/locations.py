"""Where a feature version's online rows lie: in its folder, or in Redis."""

import os
import weakref
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spillover.core.checksums import seems_intact
from spillover.core.errors import Damaged
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.core.services import Tenancy, failure, require_extra
from spillover.features.ragged import cells
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.packed_rows import Batch

if TYPE_CHECKING:
    from redis import Redis

RECEIPT = "receipt.json"
# For each kind of row: the rows end to end, and an `ENTRY` for each, in order of key.
ROWS, INDEX = "{}.rows", "{}.index.npy"
ENTRY = np.dtype([("key", "<i8"), ("start", "<i8"), ("length", "<u4"), ("checksum", "<u4")])
# The kind of row, its key, and the names of the project and the feature version.
REDIS_KEY = b"row:%b:%d:%b"
RELOAD = "Run `spillover refresh` to load the online store again."
SCAN = 10_000


class OnlineLocation:
    """Where the settings put one feature version's online store. Its index is always in the folder."""

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.project, self.folder = project, feature_version.online_folder
        self.kinds = ("snapshots", *feature_version.schema.firm_feeds)
        self.in_redis = bool(project.settings.services.redis)
        self.name = f"{Tenancy.of(project).name}_{feature_version.id}" if self.in_redis else ""

    def was_loaded(self) -> bool:
        """Whether its rows were written where today's settings look for them. Release 0.1.0 left no receipt."""
        return (self.folder / RECEIPT).exists() and read_json(self.folder / RECEIPT) == {"redis": self.name}

    def is_whole(self) -> bool:
        """Whether all of its rows are there. Files that nothing has touched since they were written are not read."""
        patterns = [INDEX] if self.in_redis else [INDEX, ROWS]
        files = [RECEIPT, *(pattern.format(kind) for pattern in patterns for kind in self.kinds)]
        if not (all(seems_intact(self.folder / name) for name in files) and self.was_loaded()):
            return False
        if not self.in_redis:
            return True
        loaded = sum(len(np.load(self.folder / INDEX.format(kind), "r")) for kind in self.kinds)
        with redis_reported(self.project), redis_client(self.project) as client:
            return len(set(client.scan_iter(f"row:*:{self.name}", SCAN))) == loaded

    def write(self, draft: Path, rows: dict[str, Iterable[Batch]]) -> None:
        """Load each kind's rows. `draft` is what will become the folder."""
        for kind, batches in rows.items():
            entries, written = [np.empty(0, ENTRY)], 0
            if not self.in_redis:
                (draft / ROWS.format(kind)).touch()
            for keys, packed in batches:
                _, offsets, data = packed.buffers()
                starts, view = np.frombuffer(offsets, np.int64, len(keys) + 1), memoryview(data).cast("B")
                each = [view[start:stop] for start, stop in pairwise(starts.tolist())]
                if self.in_redis:
                    with redis_reported(self.project), redis_client(self.project) as client:
                        client.mset(dict(zip(self.redis_keys(kind, keys), map(bytes, each), strict=True)))
                else:
                    with (draft / ROWS.format(kind)).open("ab") as file:
                        file.write(view[: starts[-1]])
                places = {"start": written + starts[:-1], "length": np.diff(starts)}
                entries.append(cells(ENTRY, key=keys, **places, checksum=list(map(zlib.crc32, each))))
                written += starts[-1]
            index = np.concatenate(entries)
            np.save(draft / INDEX.format(kind), index.take(np.argsort(index["key"])))
        write_json(draft / RECEIPT, {"redis": self.name})

    def redis_keys(self, kind: str, keys: np.ndarray) -> list[bytes]:
        prefix, name = kind.encode(), self.name.encode()
        return [REDIS_KEY % (prefix, key, name) for key in keys.tolist()]


class OnlineRows:
    """Reads one kind of row by key. Safe to share between threads."""

    def __init__(self, location: OnlineLocation, kind: str, seconds: float) -> None:
        """`seconds` is how long a read waits for Redis."""
        self.location, self.kind, self._path = location, kind, location.folder / ROWS.format(kind)
        self._index = np.load(location.folder / INDEX.format(kind))
        self._keys = np.ascontiguousarray(self._index["key"])
        if location.in_redis:
            self._redis: Any = redis_client(location.project, seconds)
        else:
            # A memory map would kill the process if its file were cut short.
            self._descriptor = os.open(self._path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)

    def read(self, keys: np.ndarray) -> list[bytes]:
        """Each key's row, which is empty for a key that was not loaded. A lost or altered row raises `Damaged`."""
        rows = [b""] * len(keys)
        if not len(self._keys):
            return rows
        at = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        if not len(loaded := np.flatnonzero(self._keys[at] == keys)):
            return rows
        entries = self._index.take(at[loaded]).tolist()
        if self.location.in_redis:
            with redis_reported(self.location.project):
                found = self._redis.mget(self.location.redis_keys(self.kind, keys[loaded]))
        else:
            found = [os.pread(self._descriptor, length, start) for _, start, length, _ in entries]
        for place, row, entry in zip(loaded.tolist(), found, entries, strict=True):
            if not row or zlib.crc32(row) != entry[-1]:
                raise self._damage()
            rows[place] = row
        return rows

    def _damage(self) -> Damaged:
        # A disk's fault leaves the time of the last change as it was, and the next refresh goes by that.
        with suppress(OSError):
            os.utime(self._path)
        return Damaged("Redis" if self.location.in_redis else self._path, "has lost or damaged rows", RELOAD)


def redis_client(project: Project, seconds: float = 60) -> "Redis":
    require_extra("redis")
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    # One retry replaces a connection that a restart has closed.
    return Redis.from_url(
        project.settings.services.address("redis"),
        socket_timeout=seconds,
        socket_connect_timeout=min(seconds, 10),
        retry=Retry(NoBackoff(), 1),
    )


@contextmanager
def redis_reported(project: Project) -> Iterator[None]:
    require_extra("redis")
    from redis import RedisError

    try:
        yield
    except RedisError as error:
        # A failed batch quotes its command, which holds a firm's figures.
        raise failure(project, "redis", str(error).split("caused error:")[-1]) from None


def free(project: Project, keep: Collection[str]) -> None:
    """Remove from Redis what this project's other feature versions left there, interrupted loads included."""
    if project.settings.services.redis:
        prefix = f"{Tenancy.of(project).name}_"
        kept = tuple(f"{prefix}{feature_version}".encode() for feature_version in keep)
        with redis_reported(project), redis_client(project) as client:
            unneeded = [key for key in client.scan_iter(f"*{prefix}*", SCAN) if not key.endswith(kept)]
            for start in range(0, len(unneeded), SCAN):
                client.unlink(*unneeded[start : start + SCAN])
