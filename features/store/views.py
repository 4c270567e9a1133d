"""The entities and feature views, and how a key is put to Feast."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.data_format import ParquetFormat
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.types import Bytes, Int64, String

from spillover.features.rows import PARTS

OFFLINE_FIELDS = {
    "snapshots": {"id": String, **dict.fromkeys(PARTS, Bytes)},
    "firms": {"day": Int64, "period": Int64, "numbers": Bytes, "categories": String},
}
JOIN_KEYS = {"snapshots": "node", "firms": "firm"}


def repository(store: FeatureStore, files: Path) -> FeatureStore:
    store.apply(list(_definitions(files)))
    return store


def entity(kind: str, key: int) -> EntityKey:
    return EntityKey(join_keys=[JOIN_KEYS[kind]], entity_values=[Value(int64_val=key)])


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
