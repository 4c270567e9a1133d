"""What a version's rows looked like when it was trained. Every later month is compared with this."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from book.errors import InputError
from book.files import read_json, write_json
from book.project import Project
from features import names
from features.days import DAYS_IN_MONTH, NEVER, to_days
from features.examples import Examples
from features.layout import Layout
from models.bundle import Bundle
from models.dataset import Dataset
from models.explain import importance, spread
from models.metrics import auc, auc_error
from monitoring.drift.bins import Bins

REFERENCE = "reference.json"
MOST_ROWS = 50_000
IMPORTANCE_ROWS = 500


@dataclass(frozen=True)
class Reference:
    columns: dict[str, Bins]
    importance: dict[str, float]
    # These three are of the validation and test rows: PDs of the training rows are too sure of themselves.
    scores: Bins
    grades: list[int]
    # Applicants with no neighbour, and with some.
    unlinked: list[int]
    # Of the test rows, on grades as the ECB asks.
    auc: float
    auc_error: float
    calibration_defaults: int
    # The last day of the rows that were fitted, tuned or calibrated on, and of the test rows.
    fitted_through: int
    tested_through: int
    # The share of loans that had defaulted after 0, 1, ... months. Empty without default dates.
    default_curve: list[float]

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        if not (folder / REFERENCE).exists():
            raise InputError(f"{folder / REFERENCE} is missing. Restore it from a backup, or retrain.")
        stored = read_json(folder / REFERENCE)
        columns = {name: Bins(**bins) for name, bins in stored["columns"].items()}
        return cls(**stored | {"columns": columns, "scores": Bins(**stored["scores"])})


def freeze(project: Project, dataset: Dataset, bundle: Bundle, pds: np.ndarray, folder: Path) -> None:
    """Write the reference of `bundle`, whose `pds` are one for each row of the dataset, into `folder`."""
    train, validation, test = map(dataset.rows_of, ("train", "validation", "test"))
    held_out = np.concatenate([validation, test])
    own = watched_values(_sample(dataset, train), bundle)
    # The newest rows have the longest history behind them, so theirs is nearest to what later months will see.
    latest = _sample(dataset, held_out)
    values = watched_values(latest, bundle) | {name: own[name] for name in lenders_columns(bundle.layout)}
    ranks = grade_ranks(bundle, pds)
    # Should the book gain dates later, any of its rows may be one that this version learned from.
    days = dataset.applications.days if dataset.generation.dated else np.full(len(pds), NEVER)
    reference = Reference(
        columns={name: Bins.fit(column) for name, column in values.items()},
        importance=importance(bundle, spread(latest, IMPORTANCE_ROWS)).astype(float).to_dict(),
        scores=Bins.fit(pds[held_out]),
        grades=np.bincount(ranks[held_out], minlength=len(bundle.calibration.grades)).tolist(),
        unlinked=unlinked_counts(latest).tolist(),
        auc=auc(dataset.outcomes[test], ranks[test]),
        # With a single default there is no estimate, and no AUC varies by more than a half.
        auc_error=float(np.nan_to_num(auc_error(dataset.outcomes[test], ranks[test]), nan=0.5)),
        calibration_defaults=int(dataset.outcomes[validation].sum()),
        fitted_through=int(days[np.concatenate([train, validation])].max()),
        tested_through=int(days.max()),
        default_curve=_default_curve(dataset, project.settings.target.horizon_months),
    )
    write_json(folder / REFERENCE, asdict(reference))


def lenders_columns(layout: Layout) -> list[str]:
    return [column.name for column in (*layout.numbers, *layout.categories)]


def watched_values(examples: Examples, bundle: Bundle) -> dict[str, np.ndarray]:
    """All of the lender's columns, the degrees, and the other derived features that the model reads.

    A group's statistics are left out. All its applicants of a month share them, so a month is no sample of them.
    """
    layout = examples.layout
    wanted = {*lenders_columns(layout), *bundle.model.inputs}
    numbers = {
        # Neighbours' means lose their rounding noise, and go back from the asinh scale to the lender's units.
        name: np.sinh(examples.column(name).round(4)) if role == "neighbours" else examples.column(name)
        for name, role in layout.roles.items()
        if (name in wanted or name.startswith(names.DEGREE)) and (role != "network" or name in layout.network)
    }
    return numbers | {column.name: examples.categories[:, at] for at, column in enumerate(layout.categories)}


def unlinked_counts(examples: Examples) -> np.ndarray:
    return np.bincount(examples.edges.lengths > 0, minlength=2)


def grade_ranks(bundle: Bundle, pds: np.ndarray) -> np.ndarray:
    """Each PD's place on the rating scale, from 0 for the best grade."""
    return pd.Index(list(bundle.calibration.grades)).get_indexer(bundle.calibration.grade(pds))


def _sample(dataset: Dataset, rows: np.ndarray) -> Examples:
    return dataset.examples.take(rows[:: len(rows) // MOST_ROWS + 1])


def _default_curve(dataset: Dataset, horizon_months: int) -> list[float]:
    rows = dataset.sample.rows
    if "default_date" not in rows:
        return []
    waited = (to_days(rows["default_date"]) - dataset.applications.days)[dataset.outcomes == 1]
    months = np.ceil(waited / DAYS_IN_MONTH).clip(1, horizon_months).astype(int)
    return (np.bincount(months, minlength=horizon_months + 1).cumsum() / len(rows)).tolist()
