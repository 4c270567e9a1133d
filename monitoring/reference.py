"""What a version's rows looked like when it was trained. Every later month is compared with this."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.checksums import verified
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.dataset.stored_applications import OwnColumns, sample_weights
from spillover.features.days import DAYS_IN_MONTH, NEVER, month_of, to_days
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.keys import NO_KEY
from spillover.features.store.offline import SequentialStore
from spillover.models import predict
from spillover.models.bundle import Bundle
from spillover.models.explain import importance, spread
from spillover.models.metrics import effective_weights
from spillover.models.training.dataset import Dataset
from spillover.monitoring.drift.bins import Bins
from spillover.monitoring.promotion.comparison import auc_of, firm_codes

REFERENCE = "reference.json"
MOST_ROWS = 50_000
IMPORTANCE_ROWS = 500
# In capitals, since no column of the lender's is.
WEIGHT = "WEIGHT"


@dataclass(frozen=True)
class Reference:
    columns: dict[str, Bins]
    importance: dict[str, float]
    # These three are of the validation and test windows: PDs of the training rows are too sure of themselves.
    scores: Bins
    grades: list[int]
    # Applicants with no neighbour, and with some.
    unlinked: list[int]
    # Of the test rows, on grades as the ECB asks. The error takes a firm's loans for one cluster.
    auc: float
    auc_error: float
    # The firms that defaulted in the validation window. One default labels all of a firm's open loans.
    calibration_defaults: int
    # The last day of the rows that were fitted, tuned or calibrated on, and of the test rows.
    fitted_through: int
    tested_through: int
    # The share of loans known to have defaulted after 0, 1, ... months. Empty without default dates.
    default_curve: list[float]

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        stored = read_json(verified(folder / REFERENCE, "Restore it from a backup, or retrain."))
        columns = {name: Bins.from_json(bins) for name, bins in stored["columns"].items()}
        return cls(**stored | {"columns": columns, "scores": Bins.from_json(stored["scores"])})


def freeze(
    project: Project, dataset: Dataset, bundle: Bundle, pds: np.ndarray, folder: Path, refitted: bool = False
) -> None:
    """Write the reference of `bundle`, whose `pds` are one for each row of the dataset, into `folder`.

    If it was `refitted` on the validation window, only the test window shows how it spreads new applications.
    """
    train, validation, test = map(dataset.rows_of, ("train", "validation", "test"))
    held_out = np.concatenate([validation, test])
    declined = _declined(project, dataset)
    own = watched_values(_applicants(project, dataset, train, declined)[0], bundle)
    # The newest rows have the longest history behind them, so theirs is nearest to what later months will see.
    latest, loans = _applicants(project, dataset, held_out, declined)
    scored, loans = _applicants(project, dataset, test, declined) if refitted else (latest, loans)
    scores = np.append(pds[loans], predict.apply(bundle.pds, scored, np.arange(len(loans), len(scored))))
    values = watched_values(latest, bundle) | {name: own[name] for name in lenders_columns(bundle.spec)}
    ranks = grade_ranks(bundle, pds)
    # Should the book gain dates later, any of its rows may be one that this version learned from.
    days = dataset.days if dataset.feature_version.dated else np.full(len(pds), NEVER)
    firms = pd.Series(dataset.firms, dtype=object).where(dataset.firms != NO_KEY)
    graded = pd.DataFrame({"default": dataset.outcomes, "pd": ranks, "firm_id": firms}).assign(
        **dataset.sample.marks.filter(["weight"])
    )
    ranking, failed = auc_of(graded.iloc[test]), graded.iloc[validation].query("default == 1")
    reference = Reference(
        columns={name: Bins.fit(column) for name, column in values.items()},
        importance=importance(bundle, spread(latest, IMPORTANCE_ROWS)).astype(float).to_dict(),
        scores=Bins.fit(scores),
        grades=np.bincount(grade_ranks(bundle, scores), minlength=len(bundle.calibration.grades)).tolist(),
        unlinked=unlinked_counts(latest).tolist(),
        auc=ranking.value,
        # With a single default there is no estimate, and no AUC varies by more than a half.
        auc_error=float(np.nan_to_num(ranking.error, nan=0.5)),
        calibration_defaults=len(np.unique(firm_codes(failed))),
        fitted_through=int(days[np.concatenate([train, validation])].max()),
        tested_through=int(days.max()),
        default_curve=_default_curve(dataset, project.settings.target.horizon_months),
    )
    write_json(folder / REFERENCE, asdict(reference))


def representative(count: int, weights: np.ndarray | None) -> np.ndarray:
    """The places, in order, of at most `MOST_ROWS` of `count` rows that are spread as their population is.

    Sampled rows are drawn in proportion to their weights, and only as many as they are worth (Kish's size),
    so that the tests of drift can count them like any others.
    """
    if weights is None or not count:
        return np.arange(0, count, count // MOST_ROWS + 1)
    size = min(round(weights.sum() ** 2 / (weights**2).sum()), MOST_ROWS)
    return np.searchsorted(weights.cumsum(), (np.arange(size) + 0.5) / size * weights.sum())


def lenders_columns(spec: FeatureSpec) -> list[str]:
    return [column.name for column in (*spec.numbers, *spec.categories)]


def watched_values(examples: Examples, bundle: Bundle) -> dict[str, np.ndarray]:
    """All of the lender's columns, the degrees, and the other derived features that the model reads.

    A group's statistics are left out. All its applicants of a month share them, so a month is no sample of them.
    So are neighbours' figures of their related companies, which one nominee's holdings move for everyone at once.
    """
    spec = examples.spec
    wanted = {*lenders_columns(spec), *bundle.model.inputs} - {
        names.neighbours(family, figure)
        for family in spec.families
        for figure in spec.neighbour_figures
        if figure.startswith(names.NETWORK) and names.relation_of(figure) == names.CO_OWNED
    }
    numbers = {
        # Neighbours' means lose their rounding noise, and go back from the asinh scale to the lender's units.
        name: np.sinh(examples.column(name).round(4)) if role == "neighbours" else examples.column(name)
        for name, role in spec.roles.items()
        if (name in wanted or name.startswith(names.DEGREE)) and (role != "network" or name in spec.network)
    }
    return numbers | {column.name: examples.categories[:, at] for at, column in enumerate(spec.categories)}


def unlinked_counts(examples: Examples) -> np.ndarray:
    return np.bincount(examples.edges.lengths > 0, minlength=2)


def grade_ranks(bundle: Bundle, pds: np.ndarray) -> np.ndarray:
    """Each PD's place on the rating scale, from 0 for the best grade. The default grade comes after the last."""
    scale = list(bundle.calibration.grades)
    return np.where(pds < 1, pd.Index(scale).get_indexer(bundle.calibration.grade(pds)), len(scale))


def news_days(rows: pd.DataFrame, schema: Schema, episodes: DefaultEpisodes, firms: np.ndarray) -> np.ndarray:
    """When the lender learned of each loan's default, or `NEVER`. A young loan can show no default before that."""
    if "defaults" in schema.tables:
        return episodes.next_learned(firms, to_days(rows["date"]))
    return to_days(rows["default_date"])


def _declined(project: Project, dataset: Dataset) -> pd.DataFrame:
    rows = dataset.sample.rows
    if "booked" not in rows or not dataset.feature_version.dated:
        return rows.iloc[:0]
    book = versions.open_book(project, dataset.feature_version.book)
    rows = book.outcomes.applications
    if (weights := sample_weights(book)) is not None:
        rows = rows.assign(**{WEIGHT: weights})
    return rows[rows["booked"] != 1]


def _applicants(
    project: Project, dataset: Dataset, loans: np.ndarray, declined: pd.DataFrame
) -> tuple[Examples, np.ndarray]:
    """A sample of these loans, then of the applications declined beside them. Also gives the loans taken.

    A monitored month has both, and against the loans alone it would always look riskier.
    """
    if len(declined):
        days, theirs = dataset.days[loans], to_days(declined["date"])
        inside = (theirs >= days.min()) & (theirs <= days.max())
        declined = declined[inside & np.isin(month_of(theirs), month_of(days))]
    if (weights := dataset.weights_of(loans)) is not None:
        weights = np.append(weights, declined.get(WEIGHT, []))
    taken = representative(len(loans) + len(declined), weights)
    loans, declined = loans[taken[taken < len(loans)]], declined.iloc[taken[taken >= len(loans)] - len(loans)]
    examples, feature_version = dataset.examples.take(loans), dataset.feature_version
    if len(declined):
        asked = Applications.of(
            OwnColumns(versions.open_book(project, feature_version.book)).add_to(declined)
        )
        others = predict.examples_of(asked, SequentialStore(project, feature_version), dataset.spec)
        examples = Examples.concat([examples, others.take(np.flatnonzero(~others.in_default))])
    return examples, loans


def _default_curve(dataset: Dataset, horizon_months: int) -> list[float]:
    rows, feature_version = dataset.sample.rows, dataset.feature_version
    if "default_date" not in rows and "defaults" not in feature_version.schema.tables:
        return []
    learned = news_days(rows, feature_version.schema, feature_version.same_day.episodes, dataset.firms)
    waited = (learned - dataset.days)[dataset.outcomes == 1]
    months = np.ceil(waited / DAYS_IN_MONTH).clip(1, horizon_months).astype(int)
    weights = effective_weights(dataset.outcomes, dataset.weights_of(np.arange(len(rows))))
    counts = np.bincount(months, weights[dataset.outcomes == 1], horizon_months + 1)
    return (counts.cumsum() / weights.sum()).tolist()
