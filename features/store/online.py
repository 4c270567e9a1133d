"""Feast's online store, which the endpoint reads."""

import logging
import threading
import time
import zlib

import msgpack
import numpy as np

from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.services import ServiceError
from spillover.features.ragged import Ragged
from spillover.features.rows import PARTS, RECORD_TABLES, Nodes, Records, Statements
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.locations import RELOAD, ROW_CHECKSUMS, OnlineLocation
from spillover.features.store.offline import OfflineStore
from spillover.features.store.views import JOIN_KEYS, entity

# How long the endpoint waits for Redis, and then does without it.
READ_SECONDS = 1
RETRY_SECONDS = 5


class OnlineStore:
    """The endpoint's source. It holds only the latest rows, so a question about earlier ones goes to the files.

    So does one that it cannot answer, or answers wrongly. The files have the same rows, but take more time and memory.
    """

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.feature_version = feature_version
        self.offline = OfflineStore(project, feature_version)
        self.location = OnlineLocation(project, feature_version)
        self.store = self.location.open(feature_version.online_folder, READ_SECONDS)
        self._keys, self._checksums = self.location.loaded(), self.location.loaded(ROW_CHECKSUMS)
        self._retry_at, self._trouble = 0.0, ""
        self.views = {kind: self.store.get_feature_view(f"{kind}_online") for kind in JOIN_KEYS}
        self.width = sum(len(feature_version.schema.of(table).numbers) for table in RECORD_TABLES)
        # Feast shares one SQLite connection between threads.
        self._reading = threading.Lock()

    def statements(self, firms: np.ndarray, days: np.ndarray) -> Statements:
        if (rows := self._read("firms", firms)) is None:
            return self.offline.statements(firms, days)
        known, periods = np.array([row[:2] if row else [np.nan] * 2 for row in rows], float).reshape(-1, 2).T
        if (known > days).any():
            return self.offline.statements(firms, days)
        numbers = np.frombuffer(b"".join(row[2] for row in rows if row), parquet.FLOAT)
        return parquet.statements(
            periods, numbers, [row[3] for row in rows if row], self.feature_version.schema.of("firms")
        )

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        if (months != self.feature_version.month).any():
            return self.offline.nodes(keys, months)
        if (rows := self._read("snapshots", keys)) is None:
            return self.offline.nodes(keys, months)
        return self._nodes(rows)[0]

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        if (months != self.feature_version.month).any():
            return self.offline.neighbours(keys, months)
        if (rows := self._read("snapshots", keys)) is None:
            return self.offline.neighbours(keys, months)
        nodes, numbers = self._nodes(rows)
        count = len(nodes.pointers.cells)
        return nodes, Records(numbers.reshape(count, self.width), np.arange(count))

    def _nodes(self, found: list[list | None]) -> tuple[Nodes, np.ndarray]:
        rows = [row or [None, b"", b"", b"", b""] for row in found]
        ragged = (
            Ragged.of_bytes([row[at] for row in rows], dtype) for at, dtype in enumerate(PARTS.values(), 1)
        )
        numbers = np.frombuffer(b"".join(row[-1] for row in rows), parquet.FLOAT)
        return Nodes(np.array([row[0] for row in rows], object), *ragged), numbers

    def _read(self, kind: str, keys: np.ndarray) -> list[list | None] | None:
        """Each key's row, which is None for an unknown one. None in all when the store cannot be trusted."""
        if time.monotonic() < self._retry_at:
            return None
        # The provider's own read: `get_online_features` spends most of its time on reshaping the reply.
        entities = [entity(kind, key) for key in keys.tolist()]
        try:
            with self._reading, self.location.reported():
                found = self.store.provider.online_read(
                    self.store.config, self.views[kind], entities, ["row"]
                )
            packed = [values["row"].bytes_val if values else b"" for _, values in found]
        except ServiceError as error:
            self._distrust(str(error))
            return None
        except Exception:
            # A damaged file can make SQLite, protobuf or Feast raise almost anything.
            logging.getLogger("spillover").exception("the online store could not be read")
            packed = None
        if packed is None or not self._are_as_loaded(kind, keys, packed):
            place = "Redis" if self.location.in_redis else self.location.folder / "online.db"
            self._distrust(f"{place} has lost or damaged rows. {RELOAD}")
            return None
        return [msgpack.unpackb(row) if row else None for row in packed]

    def _are_as_loaded(self, kind: str, keys: np.ndarray, packed: list[bytes]) -> bool:
        """A store gives the same answer for a stranger as for a firm whose row it has lost."""
        if not len(loaded := self._keys.get(kind, np.empty(0))):
            return True
        at = np.searchsorted(loaded, keys).clip(max=len(loaded) - 1)
        known = loaded[at] == keys
        if kind not in self._checksums:
            return [bool(row) for row in packed] == known.tolist()
        # The CRC-32 of no bytes is 0.
        return [zlib.crc32(row) for row in packed] == (self._checksums[kind][at] * known).tolist()

    def _distrust(self, trouble: str) -> None:
        if trouble != self._trouble:
            say(f"{trouble} Until then, scores come from the snapshot's files.")
        self._retry_at, self._trouble = time.monotonic() + RETRY_SECONDS, trouble
