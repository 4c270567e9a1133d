"""The steps that take in a delivery and make its features current."""

from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from spillover.core.errors import Damaged, InputError
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.memory import release
from spillover.core.people import SYSTEM
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.checks.coverage import STALE_FEED
from spillover.data.coverage import describe
from spillover.data.intake import review_book
from spillover.data.pseudonymising import require_register
from spillover.data.storage.tables import StoredBook
from spillover.features.days import first_day, month_name, to_day
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.materialise import materialise
from spillover.flows.runtime import cluster_jobs
from spillover.models.registry.versions import Registry
from spillover.monitoring.promotion import holdout

REFRESH = "refresh"


def accept_book(project: Project, as_of: date, for_training: bool = True) -> StoredBook:
    """Validate the delivery and store it. It is not the current book until the ledger says so."""

    def accept(previous: str | None) -> StoredBook:
        with closing(review_book(project, previous, as_of=as_of, for_training=for_training)) as review:
            # A stalled feed only holds the snapshot back, so new statements and defaults need not wait for it.
            review.conclude(warn_only=() if for_training else [STALE_FEED])
            return review.keep()

    with step("Reading and validating the book"):
        previous = Ledger(project).state().book
        if previous and not versions.seems_whole(project, previous):
            require_register(project)
            # Storing a book writes its damaged months again, and most months are the same from one to the next.
            book = accept(None)
            if not versions.seems_whole(project, previous):
                say("Warning: the last accepted book is damaged, so this delivery was not compared with it.")
                return book
        return accept(previous)


def accept_for_refresh(project: Project, as_of: date) -> StoredBook:
    return accept_book(project, as_of, for_training=False)


def build_features(
    project: Project, book: StoredBook, as_of: date, portfolio: bool = False
) -> FeatureVersion:
    if not book.tables["applications"].sizes(as_of):
        raise InputError(f"No application is dated before {as_of}. Use a later --as-of.")
    with step("Building the monthly snapshots"):
        return materialise(
            project,
            book,
            as_of,
            partial(cluster_jobs.snapshots, project, book.version, as_of),
            every_month=portfolio,
        )


def supersedes(project: Project, state: State, feature_version: FeatureVersion, as_of: date) -> bool:
    """False for the current feature version, and for a backfill."""
    if not state.generation:
        return True
    try:
        current = FeatureVersion.open(project, state.generation)
    except Damaged:
        # The ledger still knows when the current one was made.
        return as_of.isoformat() >= Ledger(project).entries(REFRESH)[-1].details["as_of"]
    return current.id != feature_version.id and to_day(as_of) >= max(
        current.last_day + 1, first_day(current.month)
    )


def refresh_entries(
    project: Project, state: State, feature_version: FeatureVersion, as_of: date
) -> list[Entry]:
    """Ready a feature version for service, and give the entry that starts it: none if it is current, or a backfill."""
    from spillover.features.store.publishing import publish

    if not supersedes(project, state, feature_version, as_of):
        # The current one's online store may have been flushed, or the settings may name another.
        publish(project, FeatureVersion.open(project, str(state.generation)))
        return []
    with step("Loading Feast's online store"):
        release()
        publish(project, feature_version)
    details = {"as_of": as_of, "month": month_name(feature_version.month)}
    details |= describe(feature_version.coverage, feature_version.outcomes)
    return [
        Entry(
            REFRESH,
            SYSTEM,
            replace(state, book=feature_version.book, generation=feature_version.id),
            details,
        )
    ]


def breaks_champion(project: Project, feature_version: FeatureVersion) -> str | None:
    """Something that the champion reads and these features lack."""
    registry = Registry(project)
    try:
        return holdout.missing_input(registry.load(registry.get()), feature_version.schema)
    except InputError:
        # No champion, or none that can be loaded, so there is nothing to break.
        return None


def publish_features(project: Project, feature_version: FeatureVersion, as_of: date) -> dict[str, Any]:
    def plan(state: State) -> list[Entry]:
        if supersedes(project, state, feature_version, as_of) and (
            missing := breaks_champion(project, feature_version)
        ):
            raise InputError(
                f"The champion reads {missing}, which this book lacks, so the features stay as they were. "
                "Restore it, or run `spillover retrain` and promote the new version."
            )
        return refresh_entries(project, state, feature_version, as_of)

    ledger = Ledger(project)
    ledger.commit(plan)
    online = FeatureVersion.open(project, str(ledger.state().generation))
    return {
        "as_of": as_of.isoformat(),
        "book": feature_version.book,
        "snapshots": len(feature_version.files["snapshots"]),
        "online_month": month_name(online.month),
        "waits_for": online.coverage.waits_for if online.coverage else [],
        "backfill": online.id != feature_version.id,
    }
