"""The offline store of `feature_repo/`. Spillover's views read the stored months, and DuckDB reads any other."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from feast import FeatureView, OnDemandFeatureView, RepoConfig
from feast.data_source import DataSource
from feast.errors import SavedDatasetLocationAlreadyExists
from feast.infra.offline_stores.duckdb import DuckDBOfflineStore, DuckDBOfflineStoreConfig
from feast.infra.offline_stores.offline_store import RetrievalJob, RetrievalMetadata
from feast.infra.offline_stores.offline_utils import infer_event_timestamp_from_entity_df
from feast.infra.registry.base_registry import BaseRegistry
from feast.saved_dataset import SavedDatasetStorage

from spillover.core.errors import InputError
from spillover.features.days import to_days
from spillover.features.repository.current import Current
from spillover.features.repository.source import ENTITY, TIMESTAMP, SpilloverSource, is_spillovers
from spillover.features.store.offline import OfflineStore


class SpilloverOfflineStoreConfig(DuckDBOfflineStoreConfig):
    type: str = f"{__name__}.SpilloverOfflineStore"


class SpilloverOfflineStore(DuckDBOfflineStore):
    @staticmethod
    def get_historical_features(
        config: RepoConfig,
        feature_views: list[FeatureView],
        feature_refs: list[str],
        entity_df: pd.DataFrame | str | None,
        registry: BaseRegistry,
        project: str,
        full_feature_names: bool = False,
        filter_by_created_timestamp: bool = False,
        **_: Any,
    ) -> RetrievalJob:
        """Spillover's rows are dated by when they became known, so they need no filter on their creation."""
        if not isinstance(entity_df, pd.DataFrame):
            raise InputError(f"Give `entity_df` as a DataFrame with `{ENTITY}` and `{TIMESTAMP}`.")
        column = infer_event_timestamp_from_entity_df(dict(entity_df.dtypes))
        times = pd.to_datetime(entity_df[column], utc=True, format="ISO8601")
        if times.isna().any():
            raise InputError(f"`{column}` is blank in {times.isna().sum():,} rows of `entity_df`.")
        asked, current = entity_df.assign(**{column: times}), Current(config.repo_path)
        others = [view for view in feature_views if not is_spillovers(view)]

        def join() -> pa.Table:
            if others:
                refs = [ref for view in others for ref in _refs_to(view, feature_refs)]
                arguments = asked, registry, project, full_feature_names, filter_by_created_timestamp
                table = DuckDBOfflineStore.get_historical_features(
                    config, others, refs, *arguments
                ).to_arrow()
            else:
                table = pa.Table.from_pandas(asked, preserve_index=False).replace_schema_metadata()
            for view in filter(is_spillovers, feature_views):
                table = _with_view(table, column, current, view, feature_refs, full_feature_names)
            return table

        keys = [name for name in asked if name != column]
        span = (times.min().to_pydatetime(), times.max().to_pydatetime()) if len(times) else ()
        on_demand = OnDemandFeatureView.get_requested_odfvs(feature_refs, project, registry)
        return Job(join, RetrievalMetadata(feature_refs, keys, *span), on_demand, full_feature_names)

    @staticmethod
    def pull_latest_from_table_or_query(
        config: RepoConfig, data_source: DataSource, **query: Any
    ) -> RetrievalJob:
        return _pull(DuckDBOfflineStore.pull_latest_from_table_or_query, config, data_source, **query)

    @staticmethod
    def pull_all_from_table_or_query(
        config: RepoConfig, data_source: DataSource, **query: Any
    ) -> RetrievalJob:
        return _pull(DuckDBOfflineStore.pull_all_from_table_or_query, config, data_source, **query)


class Job(RetrievalJob):
    def __init__(
        self,
        table: Callable[[], pa.Table],
        metadata: RetrievalMetadata | None = None,
        on_demand: list[OnDemandFeatureView] | None = None,
        full_names: bool = False,
    ) -> None:
        self._table, self._metadata, self._on_demand, self._full_names = (
            table,
            metadata,
            on_demand,
            full_names,
        )

    @property
    def metadata(self) -> RetrievalMetadata | None:
        return self._metadata

    @property
    def on_demand_feature_views(self) -> list[OnDemandFeatureView]:
        return self._on_demand or []

    @property
    def full_feature_names(self) -> bool:
        return self._full_names

    def _to_arrow_internal(self, timeout: int | None = None) -> pa.Table:
        return self._table()

    def persist(
        self, storage: SavedDatasetStorage, allow_overwrite: bool = False, timeout: int | None = None
    ) -> None:
        if (path := Path(storage.to_data_source().path)).exists() and not allow_overwrite:
            raise SavedDatasetLocationAlreadyExists(str(path))
        pq.write_table(self.to_arrow(), path)


def _refs_to(view: FeatureView, feature_refs: list[str]) -> list[str]:
    return [ref for ref in feature_refs if ref.partition(":")[0] == view.projection.name_to_use()]


def _with_view(
    table: pa.Table, timestamp: str, current: Current, view: FeatureView, refs: list[str], full_names: bool
) -> pa.Table:
    wanted = [ref.partition(":")[2] for ref in _refs_to(view, refs)]
    columns = [f"{view.projection.name_to_use()}__{name}" if full_names else name for name in wanted]
    if (key := view.projection.join_key_map.get(ENTITY, ENTITY)) not in table.column_names:
        raise InputError(f"`entity_df` has no column `{key}`.")
    if taken := [name for name in columns if name in table.column_names]:
        raise InputError(f"`entity_df` already has a column `{taken[0]}`. Pass `full_feature_names=True`.")
    features, named = current.view(view.name, wanted)
    source, days = (
        OfflineStore(features.project, features.feature_version),
        to_days(table[timestamp].to_numpy()),
    )
    values = named.values(source, table[key].combine_chunks(), days, wanted)
    return pa.table([*table.columns, *values.columns], [*table.column_names, *columns])


def _pull(
    pull: Callable[..., RetrievalJob], config: RepoConfig, source: DataSource, **query: Any
) -> RetrievalJob:
    """`feast materialize` goes through every view. A refresh has loaded Spillover's, so they give it no rows."""
    if not isinstance(source, SpilloverSource):
        return pull(config, source, **query)
    columns = dict.fromkeys([*query["join_key_columns"], *query["feature_name_columns"]], pa.null())
    return Job(pa.schema(columns | {TIMESTAMP: pa.timestamp("us", "UTC")}).empty_table)
