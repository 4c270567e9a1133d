"""Plans a month's ratings, and stores them through the ledger."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date, timedelta
from typing import Any

import pandas as pd

from spillover.core.checksums import checksum_file
from spillover.core.errors import InputError
from spillover.core.files import PARTIAL, digest, remove
from spillover.core.ledger import Entry, Overtaken, State
from spillover.core.people import SYSTEM
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.data.coverage import feed_coverage
from spillover.data.storage.tables import StoredBook
from spillover.features.days import day_name, to_day
from spillover.features.keys import row_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.promotion.holdout import missing_input
from spillover.serving.ratings.rater import Rater, months_to_read, settings_to_store
from spillover.serving.ratings.reproducing import differences
from spillover.serving.ratings.stored import RATE, RatedMonth, Ratings


def day_to_rate(book: StoredBook, as_of: date | None) -> date:
    """A month is stored for good, so none is rated on the snapshot of an earlier one."""
    day = as_of or date.today()
    coverage = feed_coverage(book, day)
    if (covered := coverage.snapshot_month) is None:
        raise InputError(f"The book has no dated row before {day}, so it has no month to rate.")
    if covered == day.replace(day=1):
        return day
    if as_of is None:
        return covered
    late = f"`{'`, `'.join(coverage.waits_for)}`" if coverage.waits_for else "the book"
    raise InputError(
        f"{day:%Y-%m} cannot be rated, since {late} is not complete through {day.replace(day=1) - timedelta(1)}. "
        f"Deliver the rest, or set `complete_through` if nothing is missing. The last day that can be rated "
        f"is in {covered:%Y-%m}: use --as-of {covered}."
    )


def plan(project: Project, champion: Version, feature_version: FeatureVersion, day: date) -> RatedMonth:
    bundle = Registry(project, portfolio=True).load(champion)
    if missing := missing_input(bundle, feature_version.schema):
        raise InputError(
            f"Version {champion.version} reads {missing}, which this book lacks. "
            "Restore it, or run `spillover retrain --portfolio` and promote the new version."
        )
    return RatedMonth(
        day.isoformat(),
        champion.version,
        _origination_version(project, feature_version),
        feature_version.book,
        feature_version.id,
        months_to_read(Ratings(project).months(), day, project.settings.watchlist.recent_months),
        settings_to_store(project.settings),
    )


def store(project: Project, planned: RatedMonth, by: str | None) -> RatedMonth:
    ratings, registry = Ratings(project), Registry(project, portfolio=True)
    with step("Rating the borrowers"):
        table = Rater(project, planned).table()
    rated = replace(planned, id=_name(planned, table), totals=_totals(ratings, planned, table))
    ratings.write(rated, table)

    def entries(state: State) -> list[Entry]:
        if registry.champion(state) != rated.version:
            raise Overtaken(f"Version {rated.version} was rolled back meanwhile. Run `spillover rate` again.")
        return [Entry(RATE, by or SYSTEM, state, asdict(rated))]

    ratings.ledger.commit(entries)
    return rated


def rebuild(project: Project, rated: RatedMonth) -> bool:
    """Write a month's file again, if its ratings come out exactly as they were."""
    ratings, draft = Ratings(project), replace(rated, id=f"{PARTIAL}{rated.id}")
    path, drafted = ratings.path(rated), ratings.path(draft)
    with suppress(InputError, FileNotFoundError):
        ratings.write(draft, table := Rater(project, rated).table())
        written = checksum_file(drafted).read_bytes()
        remove(drafted)
        remove(checksum_file(drafted))
        # A month that `erase` rewrote has kept its name, so only its checksum shows what it held.
        if _name(rated, table) == rated.id or written == checksum_file(path).read_bytes():
            ratings.write(rated, table)
            return True
    return False


def compare(project: Project, stored: RatedMonth, planned: RatedMonth) -> dict[str, int]:
    """How many firms' ratings would now differ from the stored ones, by column."""
    table = Ratings(project).read(stored)
    if _inputs(stored) == planned:
        return {}
    with step("Comparing with the stored month"):
        return differences(table, Rater(project, planned).table())


def warnings(project: Project, rated: RatedMonth, changed: dict[str, int]) -> list[str]:
    found = []
    if changed:
        counts = ", ".join(f"`{name}` for {count:,}" for name, count in list(changed.items())[:4])
        found.append(
            f"{rated.month} is stored already, as of {rated.as_of} and by version {rated.version}, and stays as it "
            f"was. Rating it now would change {counts}. To do so, add --replace --by NAME --reason TEXT."
        )
    trained = FeatureVersion.open(project, Registry(project, portfolio=True).get(rated.version).generation)
    if trained.last_day >= to_day(rated.day):
        found.append(
            f"Version {rated.version} was trained on rows up to {day_name(trained.last_day)}, "
            f"so it may know of defaults after {rated.as_of}. Do not back-test on this month."
        )
    later = [other for name, other in Ratings(project).months().items() if name > rated.month]
    if later and rated.id not in later[0].earlier:
        found.append(
            f"{later[0].month} was stored before this month, and keeps its previous PDs and its watchlist."
        )
    return found


def _name(rated: RatedMonth, table: pd.DataFrame) -> str:
    return digest([asdict(_inputs(rated)), int(row_keys(table).sum())])


def _inputs(rated: RatedMonth) -> RatedMonth:
    return replace(rated, id="", totals={}, replaces=None)


def _origination_version(project: Project, feature_version: FeatureVersion) -> str | None:
    registry = Registry(project)
    if (version := registry.champion()) is None:
        return None
    if missing := missing_input(registry.load(registry.get(version)), feature_version.schema):
        say(f"Warning: new loans get no PD at origination, since version {version} reads {missing}.")
        return None
    return version


def _totals(ratings: Ratings, rated: RatedMonth, table: pd.DataFrame) -> dict[str, Any]:
    listed, previous = (
        table[table["watch"]],
        [r for r in ratings.ever_stored() if [r.id] == rated.earlier[-1:]],
    )
    entered = listed.loc[listed["watch_since"] == rated.month, "entered_by"]
    return {
        "borrowers": len(table),
        "in_default": int((table["pd"] == 1).sum()),
        "exposure": float(table["exposure"].sum()),
        "expected_loss": float(table["expected_loss"].sum()),
        "previous_month": previous[0].month if previous else None,
        "watchlist": len(listed),
        "entered": len(entered),
        "left": previous[0].totals["watchlist"] - (len(listed) - len(entered)) if previous else 0,
        "entered_by": dict(Counter(rule for rules in entered for rule in rules.split(";")).most_common()),
    }
