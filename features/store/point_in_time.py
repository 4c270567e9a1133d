"""Feast's point-in-time join, which training reads."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.features.days import first_day, to_days
from spillover.features.keys import NO_KEY
from spillover.features.rows import Nodes, Statements
from spillover.features.store import parquet
from spillover.features.store.offline import SequentialStore
from spillover.features.store.packed_rows import join_key

if TYPE_CHECKING:
    from feast import FeatureStore


class PointInTime(SequentialStore):
    """Training's source. Feast's join chooses applicants' rows; their edges then lead into the same files.

    The join pairs each question with every earlier row of its key, so it is shown keys, times and row numbers only.
    """

    # A chunk of a large book spans a few months, whose snapshots serve first its applicants and then their neighbours.
    SNAPSHOTS_HELD = 3

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        if not (months := sorted(self.feature_version.files[feed])) or not len(firms):
            return super().statements(feed, firms, days)
        files = (np.searchsorted(to_days(np.array(months, "datetime64[M]")), days, side="right") - 1).clip(0)
        parts = []
        for file in np.unique(files).tolist():
            table, _ = self._statements_of[feed](file)
            parts.append(table.filter(pc.is_in(table["firm"], pa.array(firms[files == file]))))
        rows = pa.concat_tables(parts)
        at = self._join("firms", firms, days, rows["firm"].to_numpy(), rows["day"].to_numpy())
        chosen = rows.take(pa.array(at, mask=at < 0))
        return parquet.read_statements(chosen, self.feature_version.schema.of(feed))

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        if (keys == NO_KEY).all():
            return Nodes.blank(len(keys))
        parts, held, known = [], [], []
        for month in np.unique(months):
            find, nodes = self.snapshot(int(month))
            asked = np.unique(keys[months == month])
            held.append(found := asked[find(asked) >= 0])
            known.append(np.full(len(found), first_day(month)))
            parts.append(nodes.take(find(found)))
        at = self._join("snapshots", keys, first_day(months), np.concatenate(held), np.concatenate(known))
        return Nodes.concat(parts).take(at)

    def _join(
        self, kind: str, keys: np.ndarray, days: np.ndarray, held: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """Which row answers each key on its day, or -1. The rows have the keys `held`, from the days `known`."""
        if not len(held):
            return np.full(len(keys), -1)
        key, store = join_key(kind), self._store
        rows = {key: held, "known": parquet.timestamps(known), "row": np.arange(len(held))}
        pq.write_table(pa.table(rows), store.repo_path / f"{kind}.parquet", use_dictionary=False)
        questions = pd.DataFrame({key: keys, "event_timestamp": parquet.timestamps(days).to_pandas()})
        at = questions.groupby(list(questions), sort=False).ngroup().to_numpy()
        asked = questions.assign(asked=at).drop_duplicates("asked", ignore_index=True)
        with _own_duckdb(store.repo_path):
            joined = store.get_historical_features(asked, [f"{kind}:row"]).to_arrow()
        if len(joined) != len(asked):
            raise RuntimeError(f"Feast answered {len(asked)} rows of {kind} with {len(joined)}")
        # Feast does not keep the order of rows.
        return joined["row"].fill_null(-1).to_numpy()[np.argsort(joined["asked"].to_numpy())[at]]

    @cached_property
    def _store(self) -> "FeatureStore":
        """In a folder that goes when this object does. A book with nothing to join never imports Feast."""
        from feast import FeatureStore, FileSource, RepoConfig
        from feast.data_format import ParquetFormat
        from feast.types import Int64

        from spillover.features.store.views import CONFIG, row_view

        self._scratch = TemporaryDirectory()
        folder = Path(self._scratch.name)
        store = FeatureStore(str(folder), RepoConfig(**CONFIG, repo_path=folder))
        # The join sees no figures, so all feeds about firms take turns at one view.
        for kind in ("snapshots", "firms"):
            path = glob.escape(str(folder / f"{kind}.parquet"))
            source = FileSource(name=kind, path=path, file_format=ParquetFormat(), timestamp_field="known")
            entity, view = row_view(kind, Int64, source)
            store.registry.apply_entity(entity, store.project)
            store.registry.apply_feature_view(view, store.project)
        return store


@contextmanager
def _own_duckdb(scratch: Path) -> Iterator[None]:
    """Feast uses Ibis's default connection, which keeps its memory and spills into the working directory."""
    import ibis

    before = ibis.options.default_backend
    ibis.options.default_backend = ibis.duckdb.connect(temp_directory=str(scratch / "spill"))
    try:
        yield
    finally:
        ibis.options.default_backend.disconnect()
        ibis.options.default_backend = before
