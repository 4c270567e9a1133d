"""Which rows a model may learn from, with their outcomes and windows."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.derived import derived_features
from spillover.features.dataset.monotone import asked_directions
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.days import month_of, to_days
from spillover.features.history.labels import (
    exclusions,
    firm_keys,
    mature_outcomes,
    shares_a_default,
)
from spillover.features.keys import NO_KEY, row_keys
from spillover.models.training.borrower_split import split_borrowers
from spillover.models.training.split import UNUSED, WINDOWS, check_windows, split_by_content, split_by_time

# Why an application that could have an outcome is in no window.
LATER = "dated on or after the as-of date"
IMMATURE = "outcome unknown or not mature"
IN_GAP = "in a gap between windows"
PURGED = "kept apart from the test window"


@dataclass(frozen=True)
class Sample:
    """The applications that were used, in an order that depends only on their content."""

    # Without the lender's own columns, which `Dataset.applications` reads.
    rows: pd.DataFrame
    # For each row: `split`, `outcome`, `new_firm` (never seen before the test window) and `purged` (its default also
    # labels a loan of its firm in an earlier window). In a sampled book, also `weight`.
    marks: pd.DataFrame
    # Every application of the book, counted once under its window or the reason that it was left out.
    reconciliation: dict[str, int]
    # As `Book.decimals`.
    decimals: dict[str, dict[str, str]] = field(default_factory=dict)
    # Whether the rows are borrowers at month starts, in the place of applications.
    portfolio: bool = False


def draw_sample(project: Project, book: StoredBook, as_of: date, portfolio: bool = False) -> Sample:
    """Split the book, or say why it cannot be. It needs no features, so a run can fail early."""
    asked_directions(book.schema, project.settings.features, derived_features(book, project.settings))
    if portfolio:
        return _draw_borrowers(project, book, as_of)
    settings, table, visible = project.settings, book.tables["applications"], book.outcomes.before(as_of)
    rows = visible.applications
    outcomes = mature_outcomes(visible, settings.target, as_of)
    keys = _content_keys(book)[: len(rows)]
    days = Applications.of(rows[["date"] if book.dated else []]).days
    firms = firm_keys(visible)
    if book.dated:
        windows = split_by_time(days, outcomes, settings.split)
    elif settings.split.test_from:
        raise InputError(
            "[split] has dates, but the applications have no `date` column. Map it, or remove [split]."
        )
    else:
        windows = split_by_content(keys, outcomes, firms)
    check_windows(windows, outcomes, days if book.dated else None)
    excluded = exclusions(visible)
    reconciliation = {window: int((windows == window).sum()) for window in WINDOWS} | {
        LATER: table.size - len(rows),
        **{reason: int((excluded == reason).sum()) for reason in sorted(set(excluded) - {""})},
        IMMATURE: int((np.isnan(outcomes) & (excluded == "")).sum()),
        IN_GAP: int(((windows == UNUSED) & ~np.isnan(outcomes)).sum()),
    }
    order = np.lexsort((outcomes, keys, days))
    order = order[windows[order] != UNUSED]
    train, fitted = windows == "train", np.isin(windows, ("train", "validation"))
    seen = fitted | ((firms != NO_KEY) & np.isin(firms, firms[fitted]))
    shared = partial(shares_a_default, visible, settings.target.horizon_months, outcomes)
    purged = shared(train) | shared(fitted)
    marks = pd.DataFrame({"split": windows, "outcome": outcomes, "new_firm": ~seen, "purged": purged})
    if weight := book.schema.of("applications").weight:
        marks["weight"] = table.read([weight])[weight].to_numpy()[: len(rows)]
    return Sample(
        rows.iloc[order].reset_index(drop=True),
        marks.iloc[order].reset_index(drop=True),
        reconciliation,
        book.decimals,
    )


def _draw_borrowers(project: Project, book: StoredBook, as_of: date) -> Sample:
    horizon = project.settings.target.horizon_months
    scored = ScoredRows.of(book, project.settings, as_of, horizon, portfolio=True)
    rows, outcomes, firms = scored.book.applications, scored.outcomes, firm_keys(scored.book)
    days, excluded = to_days(rows["date"]), exclusions(scored.book)
    windows = split_borrowers(month_of(days), outcomes, firms, horizon)
    check_windows(windows, outcomes, days, portfolio=True)
    reconciliation = {window: int((windows == window).sum()) for window in WINDOWS} | {
        **{reason: int((excluded == reason).sum()) for reason in sorted(set(excluded) - {""})},
        IMMATURE: int((np.isnan(outcomes) & (excluded == "")).sum()),
        PURGED: int(((windows == UNUSED) & ~np.isnan(outcomes)).sum()),
    }
    seen, used = np.isin(firms, firms[np.isin(windows, ("train", "validation"))]), windows != UNUSED
    marks = pd.DataFrame({"split": windows, "outcome": outcomes, "new_firm": ~seen, "purged": False})
    if scored.weights is not None:
        marks["weight"] = scored.weights
    rows, marks = (table[used].reset_index(drop=True) for table in (rows, marks))
    return Sample(rows, marks, reconciliation, book.decimals, portfolio=True)


def _content_keys(book: StoredBook) -> np.ndarray:
    """A hash of each application, without its id and outcome."""
    table, own = book.tables["applications"], book.schema.of("applications")
    # Setting a column aside must not move the test window.
    features = sorted({*own.features, own.weight, own.benchmark})
    content = [name for name in ("firm_id", "date", *features) if name in table.layout] or ["application_id"]
    return np.concatenate([row_keys(table.read(content, months)[content]) for months in table.batches()])
