"""Feast's registry. Spillover's views are drawn from the current features on each read, so they never lag."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from feast import Entity, FeatureView, Field, Project, ValueType
from feast.data_source import DataSource
from feast.infra.registry.file import FileRegistryStore
from feast.infra.registry.registry import REGISTRY_SCHEMA_VERSION
from feast.infra.registry.registry_store import RegistryStore
from feast.protos.feast.core.Registry_pb2 import Registry
from feast.repo_config import RegistryConfig
from feast.types import Float32, String

from spillover.features.days import month_name
from spillover.features.repository.current import Current, Features
from spillover.features.repository.descriptions import VIEWS, describe
from spillover.features.repository.source import ENTITY, SpilloverSource
from spillover.features.store.feature_repo import DESCRIPTION, PROJECT
from spillover.features.store.feature_version import MANIFEST

Definitions = dict[str, Entity | DataSource | FeatureView]


class SpilloverRegistryStore(RegistryStore):
    """Its file holds only what users have applied of their own."""

    def __init__(self, registry_config: RegistryConfig, repo_path: Path) -> None:
        self._current = Current(repo_path)
        self._file = FileRegistryStore(registry_config, repo_path.absolute())

    def get_registry_proto(self) -> Registry:
        registry = Registry(registry_schema_version=REGISTRY_SCHEMA_VERSION)
        with suppress(FileNotFoundError):
            registry = self._file.get_registry_proto()
        if not any(project.spec.name == PROJECT for project in registry.projects):
            registry.projects.append(Project(name=PROJECT, description=DESCRIPTION).to_proto())
        for definition in _definitions(self._current.features()).values():
            proto = definition.to_proto()
            if isinstance(definition, DataSource):
                proto.project = PROJECT
                registry.data_sources.append(proto)
            else:
                proto.spec.project = PROJECT
                (registry.entities if isinstance(definition, Entity) else registry.feature_views).append(
                    proto
                )
        return registry

    def update_registry_proto(self, registry_proto: Registry) -> None:
        own, source = Registry(), SpilloverSource().name
        own.CopyFrom(registry_proto)
        for protos, is_drawn in (
            (own.feature_views, lambda view: view.spec.name in VIEWS),
            (own.entities, lambda entity: entity.spec.name == ENTITY),
            (own.data_sources, lambda found: found.name == source),
        ):
            for proto in list(filter(is_drawn, protos)):
                protos.remove(proto)
        self._file.update_registry_proto(own)

    def teardown(self) -> None:
        self._file.teardown()


def current_definitions(repo_path: Path) -> Definitions:
    """By name, for `definitions.py`."""
    return _definitions(Current(repo_path).features())


def _definitions(features: Features | None) -> Definitions:
    if features is None:
        return {}
    feature_version, source = features.feature_version, SpilloverSource()
    description = "A firm, or another party. An account or register number stands for its firm."
    entity = Entity(name=ENTITY, join_keys=[ENTITY], value_type=ValueType.STRING, description=description)
    definitions: Definitions = {ENTITY: entity, source.name: source}
    for name, view in features.views.items():
        types = dict.fromkeys(view.numbers, Float32) | dict.fromkeys(view.categories, String)
        fields = [Field(name=of, dtype=dtype, description=describe(name, of)) for of, dtype in types.items()]
        definitions[name] = FeatureView(
            name=name,
            entities=[entity],
            schema=[Field(name=ENTITY, dtype=String), *fields],
            source=source,
            ttl=timedelta(0),
            description=VIEWS[name],
            tags={"feature_version": feature_version.id, "online_month": month_name(feature_version.month)},
        )
    built = datetime.fromtimestamp((feature_version.folder / MANIFEST).stat().st_mtime, UTC)
    for definition in definitions.values():
        definition.created_timestamp = definition.last_updated_timestamp = built
    return definitions
