"""Loads a feature version's latest month into its online store. Feast, which is slow to import, only reads it."""

from spillover.core.checksums import sealed
from spillover.core.files import remove
from spillover.core.memory import uncollected
from spillover.core.project import Project
from spillover.features.store.feature_repo import write_feature_repo
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.locations import OnlineLocation
from spillover.features.store.offline import OfflineStore
from spillover.features.store.packed_rows import node_rows, statement_rows


def publish(project: Project, feature_version: FeatureVersion) -> None:
    """Load the feature version's latest month into an online store of its own, unless it is all there."""
    location = OnlineLocation(project, feature_version)
    if not location.is_whole():
        offline = OfflineStore(project, feature_version)
        with sealed(location.folder) as draft, uncollected():
            draft.mkdir()
            feeds = {feed: statement_rows(offline, feed) for feed in feature_version.schema.firm_feeds}
            location.write(draft, {"snapshots": node_rows(offline), **feeds})
            remove(location.folder)
    write_feature_repo(project)
