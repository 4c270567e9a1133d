"""Feast's point-in-time join, which training reads."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import ibis
import numpy as np
import pandas as pd
import pyarrow as pa
from feast import FeatureStore, RepoConfig

from spillover.core.checksums import verified
from spillover.features.days import first_day, month_name, month_of
from spillover.features.keys import NO_KEY
from spillover.features.rows import Nodes, Statements
from spillover.features.store import parquet
from spillover.features.store.locations import CONFIG
from spillover.features.store.offline import SequentialStore
from spillover.features.store.views import JOIN_KEYS, OFFLINE_FIELDS, repository


class PointInTime(SequentialStore):
    """Training's source. Applicants' rows come from Feast's join; their edges then lead into the same files."""

    def statements(self, firms: np.ndarray, days: np.ndarray) -> Statements:
        if not self.feature_version.files["firms"]:
            return super().statements(firms, days)
        joined, at = self._join("firms", firms, days)
        return parquet.read_statements(joined.take(at), self.feature_version.schema.of("firms"))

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
        return repository(store, Path(glob.escape(self._scratch.name)))

    def _join(self, kind: str, keys: np.ndarray, days: np.ndarray) -> tuple[pa.Table, np.ndarray]:
        """The rows of the distinct questions, and which of them answers each one asked."""
        questions = pd.DataFrame(
            {JOIN_KEYS[kind]: keys, "event_timestamp": parquet.timestamps(days).to_pandas()}
        )
        at = questions.groupby(list(questions), sort=False).ngroup().to_numpy()
        asked = questions.assign(asked=at).drop_duplicates("asked", ignore_index=True)
        fields = [f"{kind}:{name}" for name in OFFLINE_FIELDS[kind]]
        store, folder = self._store, Path(self._scratch.name, kind)
        # Feast scans every file that it is shown, so it is shown only the months that could answer.
        earliest = month_name(month_of(days.min())) if kind == "snapshots" else ""
        paths = self.feature_version.paths(kind)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for path in [p for p in paths if earliest <= p.stem <= month_name(month_of(days.max()))] or paths[:1]:
            (folder / path.name).symlink_to(verified(path, parquet.REBUILD))
        with _own_duckdb(folder.parent):
            joined = store.get_historical_features(asked, fields).to_arrow()
        if len(joined) != len(asked):
            raise RuntimeError(f"Feast answered {len(asked)} rows of {kind} with {len(joined)}")
        # Feast does not keep the order of rows.
        return joined, np.argsort(joined["asked"].to_numpy())[at]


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
