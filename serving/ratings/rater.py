"""Rates a month from what its `RatedMonth` names and from nothing else, so that it can be done again."""

from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from spillover.core.errors import Damaged, InputError
from spillover.core.project import Project
from spillover.core.settings import Settings
from spillover.core.threads import side_by_side
from spillover.data import versions
from spillover.data.tables import TEXT
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.borrowers import Borrowers, ids_known_on
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.days import add_months, month_number, to_day
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.models.bundle import Bundle
from spillover.models.predict import chunks, predict
from spillover.models.registry.versions import Registry
from spillover.serving.ratings import origination, watch_rules
from spillover.serving.ratings.counterparties import NewDefaults
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.reasons.analyst import for_analyst
from spillover.serving.reasons.applicant import Disclosure
from spillover.serving.reasons.findings import IN_DEFAULT
from spillover.serving.reasons.ranking import MOST_REASONS, Ranking
from spillover.serving.scorer import BATCH

# The sections of the settings that a rating depends on.
SECTIONS: dict[str, Any] = {
    name: Settings.model_fields[name].annotation
    for name in ("portfolio", "watchlist", "borrowers", "labels", "reasons")
}
FIRST_ROWS, CHUNK = 64, 4 * BATCH[False]
# The analyst's, which name other parties, and those that the borrower may be told.
REASONS, LETTER = (
    [f"{name}_{number + 1}" for number in range(MOST_REASONS)] for name in ("reason", "letter")
)
PREVIOUS = {"pd": float, "grade": TEXT, "expected_loss": float}
# What a month reads of the one before it.
READ_BACK: dict[str, Any] = (
    {"firm_id": TEXT, **PREVIOUS}
    | dict.fromkeys(watch_rules.CARRIED, TEXT)
    | {"watch": "boolean"}
    | dict(zip(origination.COLUMNS, (TEXT, "datetime64[ns]", float), strict=True))
)


def settings_to_store(settings: Settings) -> dict[str, Any]:
    horizon = {"horizon_months": settings.target.horizon_months}
    return settings.model_dump(mode="json", include=set(SECTIONS)) | {"target": horizon}


def months_to_read(stored: dict[str, RatedMonth], as_of: date, recent_months: int) -> list[str]:
    """The ids of the latest month before that of `as_of`, and of any other recent ones."""
    month = month_number(f"{as_of:%Y-%m}")
    earlier = [rated for name, rated in stored.items() if month_number(name) < month]
    return [r.id for r in earlier if month_number(r.month) >= month - recent_months or r is earlier[-1]]


class Rater:
    def __init__(self, project: Project, rated: RatedMonth) -> None:
        self.project, self.rated, self.day = project, rated, to_day(rated.day)
        stored = rated.settings
        self.settings = project.settings.model_copy(
            update={
                name: TypeAdapter(kind).validate_python(stored.get(name, {}))
                for name, kind in SECTIONS.items()
            }
            | {"target": project.settings.target.model_copy(update=stored["target"])}
        )
        self.book = versions.open_book(project, rated.book)
        self.source = OfflineStore(project, FeatureVersion.open(project, rated.generation))
        self._loans = LatestLoans(self.book)

    @cached_property
    def bundle(self) -> Bundle:
        return self._load(self.rated.version)

    def table(self) -> pd.DataFrame:
        """One row for each borrower, in order of `firm_id`."""
        rows = self._borrowers()
        before, rows["best_pd"], previous_month = self._earlier(rows["firm_id"])
        rows = rows.assign(**{f"previous_{name}": before[name] for name in PREVIOUS})
        version = self.rated.origination_version
        # First, so that the earlier months' snapshots have gone before this one's is read.
        at_origination = origination.origination(
            self.project,
            self.book,
            self.source.feature_version,
            self._load(version) if version else None,
            self._loans.of(self._on_the_day(rows["firm_id"])),
            before,
        )
        applications, rules = self._applications(rows["firm_id"]), self.settings.watchlist
        since = int(add_months(np.array(self.day), -rules.recent_months))
        failed = NewDefaults(self.source, since, self.day)
        for_all = len(rows) <= self.settings.portfolio.reasons_up_to

        def rate(at: np.ndarray) -> pd.DataFrame:
            return self._rate(applications.take(at), rows.iloc[at], before.iloc[at], failed, for_all)

        # A few rows go first and alone, so that the month's files are read once.
        first, others = np.split(np.arange(len(rows)), [FIRST_ROWS])
        rated = pd.concat([rate(first), *side_by_side(rate, chunks(others, CHUNK))])
        loss = rated["pd"] * rows["lgd"] * rows["exposure"]
        parts = [
            rows[["firm_id"]].assign(as_of=pd.Timestamp(self.rated.as_of).as_unit("ns")),
            rows[["exposure", "lgd", "days_past_due"]],
            rated[["pd", "grade"]].assign(expected_loss=loss, previous_month=previous_month),
            rows[[f"previous_{name}" for name in PREVIOUS]],
            (loss - before["expected_loss"].fillna(0)).rename("expected_loss_rise"),
            at_origination.assign(model_version=self.rated.version),
            rated.drop(columns=["pd", "grade"]),
        ]
        table = pd.concat(parts, axis=1)
        return table.astype(dict.fromkeys(table.select_dtypes(object), TEXT))

    def _borrowers(self) -> pd.DataFrame:
        rows = Borrowers(self.book, self.settings).on(self.day)
        if rows.empty:
            raise InputError(f"No firm owed anything on {self.rated.as_of}. Use another --as-of.")
        return rows.fillna({"lgd": self.settings.portfolio.lgd}).round({"exposure": 6})

    def _earlier(self, firms: pd.Series) -> tuple[pd.DataFrame, np.ndarray, pd.Series]:
        """The firms' rows of the previous month, their lowest recent PDs, and that month's name if it has them."""
        ratings = Ratings(self.project)
        stored = {rated.id: rated for rated in ratings.ever_stored()}
        before = pd.DataFrame(columns=list(READ_BACK)).astype(READ_BACK).reindex(firms.index)
        best, name = np.full(len(firms), np.nan), None
        for rated in (stored[earlier] for earlier in self.rated.earlier):
            table = ratings.read(rated, list(READ_BACK)).astype(READ_BACK)
            table["comparable_pd"] = self._by_this_model(rated, table)
            table["firm_id"] = ids_known_on(self.book.outcomes, table["firm_id"], self.day)
            # Of ids that have become one firm, the one that was watched or else the riskiest stands for it.
            table = table.sort_values(["watch", "pd"]).drop_duplicates(
                "firm_id", keep="last", ignore_index=True
            )
            before = table.reindex(find_ids(firms, table["firm_id"])).set_axis(firms.index)
            best, name = np.fmin(best, before["comparable_pd"].to_numpy()), rated.month
        return before, best, pd.Series(name, firms.index, TEXT).where(before["pd"].notna())

    def _by_this_model(self, earlier: RatedMonth, table: pd.DataFrame) -> np.ndarray:
        """An earlier month's PDs as this month's version gives them, so that a new champion lowers no grade."""
        pds = table["pd"].to_numpy(float)
        if earlier.version == self.rated.version:
            return pds
        then = Rater(self.project, earlier)
        try:
            return np.where(
                pds < 1, predict(self.bundle, then._applications(table["firm_id"]), then.source), 1
            )
        except Damaged:
            raise
        except InputError:
            # The version reads a column that the month lacks.
            return np.full(len(pds), np.nan)

    def _rate(
        self,
        applications: Applications,
        rows: pd.DataFrame,
        before: pd.DataFrame,
        failed: NewDefaults,
        for_all: bool,
    ) -> pd.DataFrame:
        bundle, examples = self.bundle, self._assembled(applications, self.bundle.spec)
        # `Examples` know nothing of defaults that only the loans' own rows carry.
        examples = replace(examples, in_default=examples.in_default | rows["in_default"].to_numpy(bool))
        batches = chunks(np.arange(len(rows)), BATCH[False])
        pds = np.concatenate([bundle.pds(examples.take(at)) for at in batches])
        watched = watch_rules.watch(
            rows.assign(pd=pds),
            before,
            failed.around(applications.firms),
            bundle.calibration.grades,
            self.settings.watchlist,
            month_number(self.rated.month),
        )
        texts = np.full((len(rows), 2, MOST_REASONS), None)
        texts[examples.in_default, :, 0] = IN_DEFAULT.wording
        wanted = np.flatnonzero((for_all | watched["watch"].to_numpy()) & ~examples.in_default)
        for at in chunks(wanted, BATCH[True]):
            ranking, disclosure = self._reasons
            causes = ranking(some := examples.take(at))[1]
            for row, of_row, whole in zip(
                at, causes, for_analyst(ranking, disclosure, some, causes), strict=True
            ):
                told = disclosure.reasons(of_row)
                texts[row, 0, : len(whole)] = [reason.text for reason in whole]
                texts[row, 1, : len(told)] = [reason.text for reason in told]
        worded = pd.DataFrame(texts.reshape(len(rows), -1), rows.index, REASONS + LETTER, TEXT)
        table = pd.DataFrame({"pd": pds, "grade": bundle.calibration.grade(pds)}, rows.index)
        return pd.concat([table, watched, worded], axis=1)

    @cached_property
    def _reasons(self) -> tuple[Ranking, Disclosure]:
        return Ranking(self.bundle, self.settings.labels), Disclosure(self.bundle, self.settings.reasons)

    def _on_the_day(self, firms: pd.Series) -> pd.DataFrame:
        return firms.to_frame("firm_id").assign(date=pd.Timestamp(self.rated.as_of).as_unit("ns"))

    def _applications(self, firms: pd.Series) -> Applications:
        return Applications.of(self._loans.add_to(self._on_the_day(firms)))

    def _assembled(self, applications: Applications, spec: FeatureSpec) -> Examples:
        return assemble(applications, self.source, self.source.feature_version, spec)

    def _load(self, version: str) -> Bundle:
        registry = Registry.of(self.project, version)
        return registry.load(registry.get(version))
