"""Loads versions and online stores, and keeps the latest few in memory."""

from contextlib import suppress
from functools import lru_cache

import torch

from spillover.core.errors import InputError
from spillover.core.files import read_json
from spillover.core.project import Project
from spillover.core.services import ServiceError
from spillover.data.tables import Schema
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.features.store.online import OnlineStore, online_source
from spillover.models.bundle import MANIFEST, Bundle
from spillover.models.registry.versions import Registry
from spillover.serving.scorer import Scorer


class ModelCache:
    def __init__(self, project: Project) -> None:
        self.project, self.registry = project, Registry(project)
        self.bundle = lru_cache(3)(self._bundle)
        self._online = lru_cache(2)(self._online)  # type: ignore[method-assign]
        # One thread is the fastest for a few rows, and sums in the same order in a replay on any machine.
        torch.set_num_threads(1)

    def scorer(self, version: str, feature_version: str) -> Scorer:
        bundle, online = self.bundle(version), self._online(feature_version)
        return Scorer(self.project, version, bundle, online.feature_version, online)

    def forget(self) -> None:
        """For when `erase` has rewritten the files."""
        self.bundle.cache_clear()
        self._online.cache_clear()  # type: ignore[attr-defined]

    def columns(self, feature_version: FeatureVersion) -> list[str]:
        """Every column of the book, or of any version's. So a caller's fields outlive a promotion or a rollback."""
        schemas = [feature_version.schema]
        for version in self.registry.versions():
            # A damaged version that is not in service must not stop the one that is.
            with suppress(OSError, ValueError, KeyError, TypeError, InputError, ServiceError):
                schemas.append(
                    Schema.from_json(read_json(self.registry.bundle_folder(version) / MANIFEST)["schema"])
                )
        found: set[str] = set()
        for schema in schemas:
            for table in schema.record_tables:
                of = schema.of(table)
                found |= {*(schema.name_of(table, name) for name in of.features), *of.protected, *of.ignored}
        return sorted(found)

    def _bundle(self, version: str) -> Bundle:
        return self.registry.load(self.registry.get(version))

    def _online(self, name: str) -> OnlineStore | OfflineStore:
        return online_source(self.project, FeatureVersion.open(self.project, name))
