"""The online store of `feature_repo/`. Spillover's views read the endpoint's rows, and any other is in SQLite."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from feast import FeatureView, RepoConfig
from feast.infra.online_stores.sqlite import SqliteOnlineStore, SqliteOnlineStoreConfig
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value

from spillover.core.errors import InputError
from spillover.features.days import first_day, to_day
from spillover.features.repository.current import Current
from spillover.features.repository.source import is_spillovers
from spillover.features.store.parquet import SECONDS_IN_DAY
from spillover.features.store.views import OnlineAnswers


class SpilloverSqliteOnlineStoreConfig(SqliteOnlineStoreConfig):
    type: str = f"{__name__}.SpilloverSqliteOnlineStore"
    path: str = "online.db"


class SpilloverSqliteOnlineStore(SqliteOnlineStore):
    _current: Current | None = None

    def online_read(
        self,
        config: RepoConfig,
        table: FeatureView,
        entity_keys: Sequence[EntityKey],
        requested_features: list[str] | None = None,
    ) -> OnlineAnswers:
        if not is_spillovers(table):
            return super().online_read(config, table, entity_keys, requested_features)
        self._current = self._current or Current(config.repo_path)
        wanted = requested_features or [field.name for field in table.features]
        features, view = self._current.view(table.name, wanted)
        start = int(first_day(features.feature_version.month))
        days = np.full(len(entity_keys), max(to_day(date.today()), features.feature_version.last_day, start))
        ids = pa.array([key.entity_values[0].string_val for key in entity_keys], pa.string())
        taken = datetime.fromtimestamp(start * SECONDS_IN_DAY, UTC)
        return [
            (taken, {name: _proto(value) for name, value in row.items() if value is not None} or None)
            for row in view.values(features.online, ids, days, wanted).to_pylist()
        ]

    def online_write_batch(self, config: RepoConfig, table: FeatureView, data: list, progress: Any) -> None:
        if not is_spillovers(table):
            super().online_write_batch(config, table, data, progress)
        elif data:
            raise InputError(
                f"Only `spillover refresh` and `spillover retrain` write the view `{table.name}`."
            )


def _proto(value: float | str) -> Value:
    return Value(string_val=value) if isinstance(value, str) else Value(float_val=value)
