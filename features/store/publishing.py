"""Loads a feature version's latest month into its online store."""

import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgpack
import numpy as np
from feast.protos.feast.types.Value_pb2 import Value

from spillover.core.checksums import is_intact, sealed
from spillover.core.files import remove
from spillover.core.memory import uncollected
from spillover.core.project import Project
from spillover.features.days import first_day
from spillover.features.ragged import Ragged
from spillover.features.rows import PARTS
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.locations import KEYS, ROW_CHECKSUMS, OnlineLocation
from spillover.features.store.offline import OfflineStore
from spillover.features.store.views import OFFLINE_FIELDS, entity, repository

WRITE_BATCH = 20_000


def publish(project: Project, feature_version: FeatureVersion) -> None:
    """Load the feature version's latest month into an online store of its own, unless it is all there."""
    location, folder = OnlineLocation(project, feature_version), feature_version.online_folder
    if _is_whole(location):
        return
    offline = OfflineStore(project, feature_version)
    known = datetime.fromtimestamp(int(first_day(feature_version.month)) * parquet.SECONDS_IN_DAY, UTC)
    with sealed(folder) as partial, location.reported(), uncollected():
        partial.mkdir()
        store = repository(location.open(partial), Path(".."))
        for kind, rows in (("snapshots", _online_nodes(offline)), ("firms", _online_statements(offline))):
            view, keys, checksums = store.get_feature_view(f"{kind}_online"), list[int](), list[int]()
            while batch := [(key, msgpack.packb(row)) for key, row in islice(rows, WRITE_BATCH)]:
                protos = [
                    (entity(kind, key), {"row": Value(bytes_val=row)}, known, None) for key, row in batch
                ]
                store.provider.online_write_batch(store.config, view, protos, None)
                keys += [key for key, _ in batch]
                checksums += [zlib.crc32(row) for _, row in batch]
            in_order, at = np.unique(np.array(keys, np.int64), return_index=True)
            np.save(partial / KEYS.format(kind), in_order)
            np.save(partial / ROW_CHECKSUMS.format(kind), np.array(checksums, np.uint32)[at])
        location.sign(partial)
        remove(folder)


def _is_whole(location: OnlineLocation) -> bool:
    if not (is_intact(location.folder) and location.was_loaded() and location.loaded(ROW_CHECKSUMS)):
        return False
    return not location.in_redis or location.count_in_redis() == sum(map(len, location.loaded().values()))


def _batches(keys: np.ndarray) -> list[np.ndarray]:
    """Positions in the order of the keys' bytes, in which SQLite's indexes only ever grow at one end."""
    return np.split(np.argsort(keys.view(np.uint64).byteswap()), range(WRITE_BATCH, len(keys), WRITE_BATCH))


def _online_nodes(offline: OfflineStore) -> Iterator[tuple[int, Iterable]]:
    """Each node, with its records folded in so that neighbours take one read."""
    find, everyone = offline.snapshot(offline.feature_version.month)
    for chosen in _batches(find.keys):
        nodes = everyone.take(find.order[chosen])
        records = offline.records(nodes.pointers.cells)
        numbers = Ragged(
            nodes.pointers.starts * records.numbers.shape[1], records.numbers[records.at].ravel()
        )
        parts = [
            parquet.to_binary(part).to_pylist()
            for part in (*(getattr(nodes, name) for name in PARTS), numbers)
        ]
        yield from zip(find.keys[chosen].tolist(), zip(nodes.ids, *parts, strict=True), strict=True)


def _online_statements(offline: OfflineStore) -> Iterator[tuple[int, Iterable]]:
    if (table := offline.latest_statements()) is None:
        return
    for chosen in _batches(table["firm"].to_numpy()):
        columns = table.take(chosen).to_pydict()
        yield from zip(
            columns["firm"],
            zip(*(columns[name] for name in OFFLINE_FIELDS["firms"]), strict=True),
            strict=True,
        )
