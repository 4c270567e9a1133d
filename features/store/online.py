"""Feast's online store, which the endpoint reads."""

import time

import numpy as np
from feast import FeatureStore, RepoConfig
from feast.types import Bytes

from spillover.core.checksums import verified
from spillover.core.errors import Damaged
from spillover.core.ledger import Ledger
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.services import ServiceError
from spillover.features.rows import Nodes, Records, Statements
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.locations import RELOAD, OnlineLocation, OnlineRows
from spillover.features.store.offline import OfflineStore
from spillover.features.store.packed_rows import read_nodes, read_statements
from spillover.features.store.views import CONFIG, PackedOnlineStoreConfig, entity_key, row_view

# How long the endpoint waits for Redis, and then does without it.
READ_SECONDS = 1
RETRY_SECONDS = 5
MEANWHILE = "Until then, scores come from the snapshot's files."


class OnlineStore:
    """The endpoint's source. It holds only the latest rows, so a question about earlier ones goes to the files.

    So does one that it cannot answer, or answers wrongly. The files have the same rows, but take more time and memory.
    """

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.feature_version = feature_version
        self.offline = OfflineStore(project, feature_version)
        location = OnlineLocation(project, feature_version)
        rows = {kind: OnlineRows(location, kind, READ_SECONDS) for kind in location.kinds}
        config = CONFIG | {"online_store": PackedOnlineStoreConfig(rows=rows)}
        self.store = FeatureStore(str(location.folder), RepoConfig(**config))
        self.views = {kind: row_view(kind, Bytes)[1] for kind in location.kinds}
        schema = feature_version.schema
        self.width = sum(len(schema.of(table).numbers) for table in schema.record_tables)
        self._retry_at, self._trouble = 0.0, ""

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        if (rows := self._read(feed, firms)) is None:
            return self.offline.statements(feed, firms, days)
        statements = read_statements(rows, self.feature_version.schema.of(feed))
        return self.offline.statements(feed, firms, days) if (statements.days > days).any() else statements

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        if (months != self.feature_version.month).any() or (rows := self._read("snapshots", keys)) is None:
            return self.offline.nodes(keys, months)
        return read_nodes(rows)[0]

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        if (months != self.feature_version.month).any() or (rows := self._read("snapshots", keys)) is None:
            return self.offline.neighbours(keys, months)
        nodes, numbers = read_nodes(rows)
        count = len(nodes.pointers.cells)
        return nodes, Records(numbers.reshape(count, self.width), np.arange(count))

    def _read(self, kind: str, keys: np.ndarray) -> list[bytes] | None:
        """Each key's row, which is empty for an unknown one. None in all when the store cannot be trusted."""
        if time.monotonic() < self._retry_at:
            return None
        # The provider's own read: `get_online_features` spends most of its time on reshaping the reply.
        entities = [entity_key(kind, key) for key in keys.tolist()]
        try:
            found = self.store.provider.online_read(self.store.config, self.views[kind], entities, ["row"])
        except (Damaged, ServiceError, OSError) as error:
            if str(error) != self._trouble:
                say(f"{error} {MEANWHILE}")
            self._retry_at, self._trouble = time.monotonic() + RETRY_SECONDS, str(error)
            return None
        return [values["row"].bytes_val if values else b"" for _, values in found]


def online_source(project: Project, feature_version: FeatureVersion) -> OnlineStore | OfflineStore:
    """Its online store or, where that cannot be used, its files. They give the same rows."""
    # `clean` removes the online stores of old feature versions.
    if feature_version.online_folder.exists():
        try:
            verified(feature_version.online_folder, RELOAD)
            if OnlineLocation(project, feature_version).was_loaded():
                return OnlineStore(project, feature_version)
            # No refresh loads the older features that a replay reads.
            if feature_version.id == Ledger(project).state().generation:
                say(
                    "These features were loaded by an earlier release or under other [services] settings, so "
                    "scores come from the snapshot's files. `spillover refresh` loads them again."
                )
        except Damaged as damage:
            say(f"{damage} {MEANWHILE}")
        except FileNotFoundError as lost:
            say(f"{lost.filename} is missing. {RELOAD} {MEANWHILE}")
    return OfflineStore(project, feature_version)
