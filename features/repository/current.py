"""The features that a project's ledger names as current, for a client that may outlive a refresh."""

from collections.abc import Collection
from functools import cached_property, lru_cache, partial
from pathlib import Path

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.features.repository.named_views import NamedView, named_views
from spillover.features.rows import FeatureSource
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import lease
from spillover.features.store.online import online_source


class Features:
    """One feature version's views. No clean-up removes its files while this object lives."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.feature_version = project, FeatureVersion.open(project, name)
        lease(self.feature_version, self)
        self.views = named_views(self.feature_version)

    @cached_property
    def online(self) -> FeatureSource:
        return online_source(self.project, self.feature_version)


class Current:
    def __init__(self, repo_path: Path | str) -> None:
        self.project = Project.open(Path(repo_path).absolute().parent)
        self._ledger, self._features = Ledger(self.project), lru_cache(1)(partial(Features, self.project))

    def features(self) -> Features | None:
        name = self._ledger.state().generation
        return self._features(name) if name else None

    def view(self, name: str, wanted: Collection[str]) -> tuple[Features, NamedView]:
        """A client keeps its copy of the registry for a minute, so it may ask for what has just gone."""
        features = self.features()
        view = features.views.get(name) if features else None
        if not features or not view or not {*view.numbers, *view.categories}.issuperset(wanted):
            raise InputError(f"The view `{name}` has changed. Call `refresh_registry()` on Feast's client.")
        return features, view
