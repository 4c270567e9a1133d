"""Checks everything that a project has stored, and rebuilds what can be rebuilt."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any

from spillover.core.checksums import is_intact, verified
from spillover.core.errors import Damaged, InputError
from spillover.core.files import remove
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.store import version_files
from spillover.features.store.feature_version import FeatureVersion, feature_versions_folder
from spillover.features.store.materialise import materialise, recompute_months
from spillover.flows.steps import rating
from spillover.flows.steps.refreshing import REFRESH
from spillover.flows.steps.registering import mend
from spillover.models.registry.versions import RESTORE_VERSION, Registry
from spillover.serving.decision_log.decisions import feature_versions_in_use
from spillover.serving.ratings.stored import Ratings

NOT_REBUILT = (
    "The stored book no longer gives this file, so restore it from a backup. "
    "New scores do not need it once you have run `spillover refresh`."
)


def repair(project: Project) -> dict[str, Any]:
    """Gives `repaired`, what was rebuilt, and `damaged`, what only a backup or the lender's files can bring back."""
    from spillover.features.store.publishing import publish

    registry = Registry(project)
    with project.lock(), step("Checking the stored files"):
        repaired = ["the ledger"] * bool(registry.ledger.restore())
        origins, damaged = _needed_features(registry), []
        for name, (book, as_of) in origins.items():
            if not _damage(partial(_verify_features, project, name)):
                continue
            _rebuild_features(project, name, book, as_of)
            if found := _damage(partial(_verify_features, project, name)):
                damaged.append(Damaged(found.place, found.problem, NOT_REBUILT))
            else:
                repaired.append(f"the features as of {as_of}")
        for online in feature_versions_folder(project).glob("[!.]*/online"):
            if not is_intact(online):
                remove(online)
                repaired.append("an online store")
        if current := registry.ledger.state().generation:
            # Whatever stops it is among the damage already.
            with suppress(Damaged):
                publish(project, FeatureVersion.open(project, current))
        checks: list[Callable[[], object]] = [
            partial(versions.verify, project, book) for book in {book for book, _ in origins.values()}
        ]
        for version in registry.all_versions():
            folders = (registry.bundle_folder(version), registry.evidence(version))
            checks += [partial(verified, folder, RESTORE_VERSION) for folder in folders]
        damaged += filter(None, map(_damage, checks))
        ratings = Ratings(project)
        # In the order in which they were stored, since each reads earlier ones.
        for rated in ratings.ever_stored():
            if found := _damage(partial(verified, ratings.path(rated))):
                if rating.rebuild(project, rated):
                    repaired.append(f"the ratings of {rated.month}")
                else:
                    damaged.append(found)
        mend(project)
    return {"repaired": repaired, "damaged": sorted(set(map(str, damaged)))}


def _needed_features(registry: Registry) -> dict[str, tuple[str, date]]:
    """The book and as-of date of each feature version that the endpoint, a version, a rated month or a replay reads."""
    refreshed = {
        str(entry.state.generation): (str(entry.state.book), date.fromisoformat(entry.details["as_of"]))
        for entry in registry.ledger.entries(REFRESH)
    }
    rated = {of.generation: (of.book, of.day) for of in Ratings(registry.project).ever_stored()}
    in_use = {registry.ledger.state().generation, *feature_versions_in_use(registry.project)}
    trained = {of.generation: (of.book, date.fromisoformat(of.as_of)) for of in registry.all_versions()}
    return rated | {name: origin for name, origin in refreshed.items() if name in in_use} | trained


def _rebuild_features(project: Project, name: str, book: str, as_of: date) -> None:
    with suppress(InputError):
        with suppress(Damaged):
            recompute_months(project, FeatureVersion.open(project, name), as_of)
        for every_month in (False, True):
            if _damage(partial(_verify_features, project, name)):
                # A feature version is named after its inputs, so this mends it only if it comes out the same.
                materialise(project, versions.open_book(project, book), as_of, every_month=every_month)


def _verify_features(project: Project, name: str) -> None:
    version_files.verify(FeatureVersion.open(project, name))


def _damage(check: Callable[[], object]) -> Damaged | None:
    try:
        check()
    except Damaged as damage:
        return damage
    return None
