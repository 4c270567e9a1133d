"""The views through which training and the endpoint read Feast, and the online store of packed rows."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from feast import Entity, FeatureView, Field, RepoConfig, ValueType
from feast.data_source import DataSource
from feast.infra.online_stores.online_store import OnlineStore
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.repo_config import FeastConfigBaseModel
from feast.types import FeastType, Int64

from spillover.features.store.locations import OnlineRows
from spillover.features.store.packed_rows import join_key

CONFIG: dict[str, Any] = {
    "project": "spillover",
    "provider": "local",
    "registry": {"path": "registry.db", "cache_ttl_seconds": 0},
    "offline_store": {"type": "duckdb"},
    "online_store": None,
    "entity_key_serialization_version": 3,
}
OnlineAnswers = list[tuple[datetime | None, dict[str, Value] | None]]


def row_view(kind: str, dtype: FeastType, source: DataSource | None = None) -> tuple[Entity, FeatureView]:
    """A view of one kind of row, whose one feature is `row`."""
    key = join_key(kind)
    entity = Entity(name=key, join_keys=[key], value_type=ValueType.INT64)
    # A snapshot joins on its exact month. A statement holds until the next one.
    ttl = timedelta(days=1 if kind == "snapshots" else 0)
    schema = [Field(name=key, dtype=Int64), Field(name="row", dtype=dtype)]
    return entity, FeatureView(name=kind, entities=[entity], schema=schema, source=source, ttl=ttl)


def entity_key(kind: str, key: int) -> EntityKey:
    return EntityKey(join_keys=[join_key(kind)], entity_values=[Value(int64_val=key)])


class PackedOnlineStoreConfig(FeastConfigBaseModel):
    type: str = f"{__name__}.PackedOnlineStore"
    # By kind. Feast is handed open readers and never an address, so it has no password to store or print.
    rows: dict[str, OnlineRows]


class PackedOnlineStore(OnlineStore):
    """What `publish` loaded. Feast's own stores take many times as long to load."""

    def online_read(
        self,
        config: RepoConfig,
        table: FeatureView,
        entity_keys: Sequence[EntityKey],
        requested_features: list[str] | None = None,
    ) -> OnlineAnswers:
        keys = np.array([key.entity_values[0].int64_val for key in entity_keys], np.int64)
        rows = config.online_store.rows[table.name].read(keys)
        return [(None, {"row": Value(bytes_val=row)} if row else None) for row in rows]

    def online_write_batch(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("Only `publish` writes these rows.")

    def update(self, *_: Any, **__: Any) -> None:
        """Its tables come and go with their feature version."""

    teardown = update
