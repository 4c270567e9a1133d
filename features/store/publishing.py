"""Loads a generation's latest month into its online store."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgpack
import numpy as np
from feast.protos.feast.types.Value_pb2 import Value

from book.files import atomic, remove
from book.memory import uncollected
from book.project import Project
from features import parquet
from features.archive import Archive
from features.days import first_day
from features.generation import Generation
from features.ragged import Ragged
from features.rows import PARTS
from features.store.places import KEYS, Place
from features.store.views import OFFLINE_FIELDS, entity, repository

WRITE_BATCH = 20_000


def publish(project: Project, generation: Generation) -> None:
    """Load the generation's latest month into an online store of its own, unless it is all there."""
    place, folder = Place(project, generation), generation.online_folder
    if place.was_loaded() and (
        not place.in_redis or place.count_in_redis() == sum(map(len, place.loaded_keys().values()))
    ):
        return
    archive = Archive(project, generation)
    known = datetime.fromtimestamp(int(first_day(generation.month)) * parquet.SECONDS_IN_DAY, UTC)
    with atomic(folder) as partial, place.reported(), uncollected():
        partial.mkdir()
        store = repository(place.open(partial), Path(".."))
        for kind, rows in (("snapshots", _online_nodes(archive)), ("firms", _online_statements(archive))):
            view, keys = store.get_feature_view(f"{kind}_online"), list[int]()
            while batch := list(islice(rows, WRITE_BATCH)):
                protos = [
                    (entity(kind, key), {"row": Value(bytes_val=msgpack.packb(row))}, known, None)
                    for key, row in batch
                ]
                store.provider.online_write_batch(store.config, view, protos, None)
                keys += [key for key, _ in batch]
            if place.in_redis:
                np.save(partial / f"{kind}{KEYS}", np.unique(np.array(keys, np.int64)))
        place.sign(partial)
        remove(folder)


def _batches(keys: np.ndarray) -> list[np.ndarray]:
    """Positions in the order of the keys' bytes, in which SQLite's indexes only ever grow at one end."""
    return np.split(np.argsort(keys.view(np.uint64).byteswap()), range(WRITE_BATCH, len(keys), WRITE_BATCH))


def _online_nodes(archive: Archive) -> Iterator[tuple[int, Iterable]]:
    """Each node, with its records folded in so that neighbours take one read."""
    find, everyone = archive.snapshot(archive.generation.month)
    for chosen in _batches(find.keys):
        nodes = everyone.take(find.order[chosen])
        records = archive.records(nodes.pointers.cells)
        numbers = Ragged(
            nodes.pointers.starts * records.numbers.shape[1], records.numbers[records.at].ravel()
        )
        parts = [
            parquet.to_binary(part).to_pylist()
            for part in (*(getattr(nodes, name) for name in PARTS), numbers)
        ]
        yield from zip(find.keys[chosen].tolist(), zip(nodes.ids, *parts, strict=True), strict=True)


def _online_statements(archive: Archive) -> Iterator[tuple[int, Iterable]]:
    if (table := archive.latest_statements()) is None:
        return
    for chosen in _batches(table["firm"].to_numpy()):
        columns = table.take(chosen).to_pydict()
        yield from zip(
            columns["firm"],
            zip(*(columns[name] for name in OFFLINE_FIELDS["firms"]), strict=True),
            strict=True,
        )
