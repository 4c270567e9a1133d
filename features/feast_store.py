"""Feast: the views, the point-in-time join that training reads, and the online store that the endpoint reads."""

import glob
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import ibis
import msgpack
import numpy as np
import pandas as pd
import pyarrow as pa
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.data_format import ParquetFormat
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.types import Bytes, Int64, String

from book.files import atomic
from book.memory import uncollected
from book.progress import say
from book.project import Project
from book.services import ServiceError
from features import parquet
from features.archive import Archive
from features.days import first_day, month_name, month_of
from features.generation import Generation
from features.keys import NO_KEY
from features.online_stores import CONFIG, Place
from features.ragged import Ragged
from features.rows import PARTS, RECORD_TABLES, Nodes, Records, Statements

WRITE_BATCH = 20_000
# How long the endpoint waits for Redis, and then does without it.
READ_SECONDS = 1
RETRY_SECONDS = 5
OFFLINE_FIELDS = {
    "snapshots": {"id": String, **dict.fromkeys(PARTS, Bytes)},
    "firms": {"day": Int64, "period": Int64, "numbers": Bytes, "categories": String},
}
JOIN_KEYS = {"snapshots": "node", "firms": "firm"}


def publish(project: Project, generation: Generation) -> None:
    """Load the generation's latest month into an online store of its own, unless it is all there."""
    place, folder = Place(project, generation), generation.online_folder
    if place.was_loaded() and (
        not place.in_redis or place.count_in_redis() == sum(map(len, _loaded_keys(folder).values()))
    ):
        return
    archive = Archive(project, generation)
    known = datetime.fromtimestamp(int(first_day(generation.month)) * parquet.SECONDS_IN_DAY, UTC)
    with atomic(folder) as partial, place.reported(), uncollected():
        partial.mkdir()
        store = _repository(place.open(partial), Path(".."))
        for kind, rows in (("snapshots", _online_nodes(archive)), ("firms", _online_statements(archive))):
            view, keys = store.get_feature_view(f"{kind}_online"), list[int]()
            while batch := list(islice(rows, WRITE_BATCH)):
                protos = [
                    (_entity(kind, key), {"row": Value(bytes_val=msgpack.packb(row))}, known, None)
                    for key, row in batch
                ]
                store.provider.online_write_batch(store.config, view, protos, None)
                keys += [key for key, _ in batch]
            if place.in_redis:
                np.save(partial / f"{kind}.npy", np.unique(np.array(keys, np.int64)))
        place.sign(partial)
        if folder.exists():
            # Renamed first, so that an interrupted removal leaves nothing that looks whole.
            shutil.rmtree(folder.rename(partial.with_name(f"{partial.name}-old")))


class PointInTime(Archive):
    """Training's source. Applicants' rows come from Feast's join; their edges then lead into the same files."""

    def statements(self, firms: np.ndarray, days: np.ndarray) -> Statements:
        if not self.generation.files["firms"]:
            return super().statements(firms, days)
        joined, at = self._join("firms", firms, days)
        return parquet.read_statements(joined.take(at), self.generation.schema.of("firms"))

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        if (keys == NO_KEY).all():
            return Nodes.blank(len(keys))
        joined, at = self._join("snapshots", keys, first_day(months))
        return parquet.read_nodes(joined).take(at)

    @cached_property
    def _store(self) -> FeatureStore:
        # The DuckDB store reads relative paths from the working directory, and a stored absolute path would
        # outlive a move. So the views are registered afresh, in a folder that goes when this object does.
        self._scratch = TemporaryDirectory()
        store = FeatureStore(self._scratch.name, RepoConfig(**CONFIG, repo_path=Path(self._scratch.name)))
        return _repository(store, Path(glob.escape(self._scratch.name)))

    def _join(self, kind: str, keys: np.ndarray, days: np.ndarray) -> tuple[pa.Table, np.ndarray]:
        """The rows of the distinct questions, and which of them answers each one asked."""
        at, distinct = pd.MultiIndex.from_arrays([keys, days]).factorize()
        asked = pd.DataFrame(
            {
                JOIN_KEYS[kind]: distinct.get_level_values(0),
                "event_timestamp": parquet.timestamps(distinct.get_level_values(1)).to_pandas(),
                "asked": np.arange(len(distinct)),
            }
        )
        fields = [f"{kind}:{name}" for name in OFFLINE_FIELDS[kind]]
        store, folder = self._store, Path(self._scratch.name, kind)
        # Feast scans every file that it is shown, so it is shown only the months that could answer.
        earliest = month_name(month_of(days.min())) if kind == "snapshots" else ""
        paths = self.generation.paths(kind)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for path in [p for p in paths if earliest <= p.stem <= month_name(month_of(days.max()))] or paths[:1]:
            (folder / path.name).symlink_to(path)
        with _own_duckdb(folder.parent):
            joined = store.get_historical_features(asked, fields).to_arrow()
        if len(joined) != len(asked):
            raise RuntimeError(f"Feast answered {len(asked)} rows of {kind} with {len(joined)}")
        # Feast does not keep the order of rows.
        return joined, np.argsort(joined["asked"].to_numpy())[at]


class Online:
    """The endpoint's source. It holds only the latest rows, so a question about earlier ones goes to the archive.

    So does one that Redis cannot answer. The archive has the same rows, and takes longer and more memory.
    """

    def __init__(self, project: Project, generation: Generation) -> None:
        self.generation = generation
        self.archive = Archive(project, generation)
        self.place = Place(project, generation)
        self.store = self.place.open(generation.online_folder, READ_SECONDS)
        self._loaded = _loaded_keys(generation.online_folder) if self.place.in_redis else {}
        self._retry_at, self._trouble = 0.0, ""
        self.views = {kind: self.store.get_feature_view(f"{kind}_online") for kind in JOIN_KEYS}
        self.width = sum(len(generation.schema.of(table).numbers) for table in RECORD_TABLES)
        # Feast shares one SQLite connection between threads.
        self._reading = threading.Lock()

    def statements(self, firms: np.ndarray, days: np.ndarray) -> Statements:
        if (rows := self._read("firms", firms)) is None:
            return self.archive.statements(firms, days)
        known, periods = np.array([row[:2] if row else [np.nan] * 2 for row in rows], float).reshape(-1, 2).T
        if (known > days).any():
            return self.archive.statements(firms, days)
        numbers = np.frombuffer(b"".join(row[2] for row in rows if row), parquet.FLOAT)
        return parquet.statements(
            periods, numbers, [row[3] for row in rows if row], self.generation.schema.of("firms")
        )

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        if (months != self.generation.month).any() or (rows := self._read("snapshots", keys)) is None:
            return self.archive.nodes(keys, months)
        return self._nodes(rows)[0]

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        if (months != self.generation.month).any() or (rows := self._read("snapshots", keys)) is None:
            return self.archive.neighbours(keys, months)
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
        entities = [_entity(kind, key) for key in keys.tolist()]
        try:
            with self._reading, self.place.reported():
                found = self.store.provider.online_read(
                    self.store.config, self.views[kind], entities, ["row"]
                )
        except ServiceError as error:
            self._distrust(str(error))
            return None
        packed = [values["row"].bytes_val if values else b"" for _, values in found]
        # Redis gives the same answer for a stranger as for a firm that was flushed or evicted.
        if len(loaded := self._loaded.get(kind, ())) and not all(packed):
            absent = keys[[not row for row in packed]]
            if (np.take(loaded, np.searchsorted(loaded, absent), mode="clip") == absent).any():
                self._distrust("Redis has lost rows. `spillover refresh` loads them again.")
                return None
        return [msgpack.unpackb(row) if row else None for row in packed]

    def _distrust(self, trouble: str) -> None:
        if trouble != self._trouble:
            say(f"{trouble} Until then, scores come from the snapshot's files.")
        self._retry_at, self._trouble = time.monotonic() + RETRY_SECONDS, trouble


def _loaded_keys(folder: Path) -> dict[str, np.ndarray]:
    return {kind: np.load(folder / f"{kind}.npy") for kind in JOIN_KEYS}


def _repository(store: FeatureStore, files: Path) -> FeatureStore:
    store.apply(list(_definitions(files)))
    return store


def _definitions(files: Path) -> Iterator[Entity | FeatureView]:
    for kind, key in JOIN_KEYS.items():
        entity = Entity(name=key, join_keys=[key], value_type=ValueType.INT64)
        source = FileSource(
            name=kind,
            path=str(files / kind / "*.parquet"),
            file_format=ParquetFormat(),
            timestamp_field="known",
        )
        shared = {"entities": [entity], "source": source}
        yield entity
        # A snapshot joins on its exact month. A statement holds until the next one.
        ttl = timedelta(days=1 if kind == "snapshots" else 0)
        fields = [
            Field(name=name, dtype=dtype) for name, dtype in ({key: Int64} | OFFLINE_FIELDS[kind]).items()
        ]
        yield FeatureView(name=kind, schema=fields, ttl=ttl, online=False, **shared)
        # One packed value for each entity, because SQLite spends a row on each field.
        packed = [Field(name=key, dtype=Int64), Field(name="row", dtype=Bytes)]
        yield FeatureView(name=f"{kind}_online", schema=packed, offline=False, **shared)


@contextmanager
def _own_duckdb(scratch: Path) -> Iterator[None]:
    """Feast uses Ibis's default connection, which keeps its memory and spills into the working directory."""
    before = ibis.options.default_backend
    ibis.options.default_backend = ibis.duckdb.connect(temp_directory=str(scratch / "spill"))
    try:
        yield
    finally:
        ibis.options.default_backend.disconnect()
        ibis.options.default_backend = before


def _entity(kind: str, key: int) -> EntityKey:
    return EntityKey(join_keys=[JOIN_KEYS[kind]], entity_values=[Value(int64_val=key)])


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
