"""The data source that marks a view as Spillover's."""

from collections.abc import Callable

from feast import FeatureView, RepoConfig, ValueType
from feast.data_source import DataSource
from feast.protos.feast.core.DataSource_pb2 import DataSource as DataSourceProto
from feast.type_map import pa_to_feast_value_type

ENTITY, TIMESTAMP = "firm_id", "event_timestamp"


class SpilloverSource(DataSource):
    """It holds no path, so a project that was moved or copied reads its own files."""

    def __init__(self) -> None:
        description = "The current feature version: the stored `firms` rows and the monthly snapshots."
        super().__init__(name="feature_version", timestamp_field=TIMESTAMP, description=description)

    @staticmethod
    def from_proto(data_source: DataSourceProto) -> "SpilloverSource":
        return SpilloverSource()

    def _to_proto_impl(self) -> DataSourceProto:
        return DataSourceProto(
            name=self.name,
            type=self.source_type(),
            data_source_class_type=f"{__name__}.{type(self).__name__}",
            description=self.description,
            timestamp_field=self.timestamp_field,
        )

    def source_type(self) -> DataSourceProto.SourceType.ValueType:
        return DataSourceProto.CUSTOM_SOURCE

    def validate(self, config: RepoConfig) -> None:
        """Its files are checked as they are read."""

    @staticmethod
    def source_datatype_to_feast_value_type() -> Callable[[str], ValueType]:
        return pa_to_feast_value_type


def is_spillovers(view: FeatureView) -> bool:
    return isinstance(getattr(view, "batch_source", None), SpilloverSource)
