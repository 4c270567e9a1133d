"""Columns that give the outcome away, because they were written after it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.core.contracts import is_firm_feed
from spillover.data.checks.one_sided import one_sided
from spillover.data.checks.weights import looks_like_weight
from spillover.data.default_dates import default_dates
from spillover.data.findings import Finding, setting
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.lookup import Timeline, best_on_arrival
from spillover.data.parsing.own_dates import as_numbers, come_later
from spillover.data.parties import Parties
from spillover.data.reading.headers import names_of
from spillover.data.reading.own_columns import not_features
from spillover.data.tables import Book

# No honest column ranks borrowers this well alone; whole credit models reach about 0.8 to 0.9.
GIVES_AWAY, SUSPECT = 0.98, 0.9
# A column of so few values that does this well is the outcome by another name, with a few rows astray.
STATUS_VALUES, STATUS_GIVES_AWAY = 3, 0.95
FEWEST, MOST = 10, 5_000
BINS, FOLDS = 20, 5
LATER = "dates that are later than the application's"


def check_leaks(
    deliveries: dict[str, DeliveredTable], outcome_tables: Book, parties: Parties, horizon_months: int
) -> Iterator[Finding]:
    """`outcome_tables` are `Book.outcomes`, with the same rows hidden as in the `deliveries`."""
    applications = deliveries["applications"]
    parties = parties.head({name: len(delivery) for name, delivery in deliveries.items()})
    loans = applications.read(["date", "default", "default_date", "booked"])
    labelled = labelled_loans(loans, outcome_tables)
    outcomes = [
        (rows, bad) for rows, bad in map(sample_of, possible_outcomes(labelled, horizon_months)) if len(rows)
    ]
    stopped = set()
    applied = as_numbers(loans["date"].to_numpy("M8[D]")) if "date" in loans else np.zeros(len(loans))
    for delivery in (deliveries[name] for name in ("applications", *filter(is_firm_feed, deliveries))):
        allowed = names_of(delivery.settings.allow)
        samples, days = [], []
        for asking, bad in outcomes:
            rows = seen_by(loans, asking, delivery, parties)
            if min(bad[(found := rows >= 0)].sum(), (~bad)[found].sum()) >= FEWEST:
                samples.append((rows[found], bad[found]))
                days.append(applied[asking[found]])
        if not samples:
            continue
        sampled = np.unique(np.concatenate([rows for rows, _ in samples]))
        cells = delivery.take(sampled, delivery.columns.features).set_axis(sampled)
        for name in (name for name in delivery.columns.features if name not in allowed):
            values = [cells[name].loc[rows] for rows, _ in samples]
            if name in delivery.columns.dates:
                dated = list(zip(values, days, samples, strict=True))
                if any(come_later(of.to_numpy(), on, bad) for of, on, (_, bad) in dated):
                    yield from not_features(delivery.name, delivery.settings, {name: LATER})
                    continue
                values = [(on - of).where(of <= on) for of, on, _ in dated]
            aucs = [lone_auc(of, bad) for of, (_, bad) in zip(values, samples, strict=True)]
            if (auc := max(aucs)) >= SUSPECT:
                rows, bad = samples[aucs.index(auc)]
                is_status = cells[name].loc[rows].nunique() <= STATUS_VALUES
                stops = auc >= (STATUS_GIVES_AWAY if is_status else GIVES_AWAY)
                stopped |= {name} if stops else set()
                ignore, allow = (
                    setting(key, [*getattr(delivery.settings, key), name], delivery.name)
                    for key in ("ignore", "allow")
                )
                cause = f"{'was probably' if stops else 'may have been'} written after the outcome"
                remedy = f"Set {ignore} or, if it is truly known on the day of the application, {allow}."
                if delivery is applications and looks_like_weight(name, cells[name].loc[rows], bad):
                    cause = "looks like the weight of a sample that left out good loans"
                    remedy = (
                        f'If so, set `weight = "{name}"` under [target], or the PDs will be far too high. '
                        f"If not: {remedy}"
                    )
                yield Finding(
                    delivery.name,
                    "gives_outcome_away",
                    f"alone it tells defaults from good loans with an AUC of {auc:.3f}, so it {cause}.",
                    remedy,
                    name,
                    stops=stops,
                    rows=delivery.cite(
                        np.column_stack([rows[bad][:FEWEST], rows[~bad][:FEWEST]]).ravel(), [name]
                    ),
                )
    yield from one_sided(applications, labelled, stopped)


def lone_auc(cells: pd.Series, bad: np.ndarray) -> float:
    """How well one column ranks outcomes: by its order, or by the default rate of its bins in other rows."""
    ordered = 0.5
    if cells.dtype.kind == "f":
        if min(bad[cells.notna()].sum(), (~bad)[cells.notna()].sum()) and cells.notna().mean() >= 0.95:
            ordered = rank_auc(cells.fillna(cells.median()).to_numpy(), bad)
        # Ties share a rank, so a very common value such as zero gets a bin of its own.
        cells = (cells.rank(pct=True) * BINS).round()
    bins = pd.factorize(cells, use_na_sentinel=False)[0]
    folds, rates = np.arange(len(bad)) % FOLDS, np.zeros(len(bad))
    for fold in range(FOLDS):
        others = folds != fold
        bads, rows = (np.bincount(bins[others], weights, bins.max() + 1) for weights in (bad[others], None))
        rates[~others] = ((bads + bad.mean()) / (rows + 1))[bins[~others]]
    return max(ordered, 1 - ordered, rank_auc(rates, bad))


def rank_auc(scores: np.ndarray, bad: np.ndarray) -> float:
    ranks, bads = pd.Series(scores).rank().to_numpy(), bad.sum()
    return float((ranks[bad].sum() - bads * (bads + 1) / 2) / (bads * (len(bad) - bads)))


def labelled_loans(applications: pd.DataFrame, book: Book) -> pd.DataFrame:
    """The date and outcome of each booked application, under its position in the table."""
    rows = applications.filter(["date", "default", "default_date"])
    if "defaults" in book.tables:
        rows = rows.assign(default_date=default_dates(book).astype("datetime64[ns]"))
    return rows[applications["booked"] == 1] if "booked" in applications else rows


def possible_outcomes(rows: pd.DataFrame, horizon_months: int) -> list[pd.Series]:
    """A column may give away the default within the horizon, or a default at any time."""
    if "default" in rows:
        return [rows["default"].dropna() == 1]
    ends = rows["date"] + pd.DateOffset(months=horizon_months)
    return [rows["default_date"].notna(), (rows["default_date"] <= ends)[ends <= rows["default_date"].max()]]


def sample_of(bad: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced defaults, then good loans. The AUC does not depend on their proportion."""
    classes = [bad.index[bad == value].to_numpy() for value in (True, False)]
    bads, goods = (rows[:: len(rows) // MOST + 1] for rows in classes)
    return np.concatenate([bads, goods]), np.arange(len(bads) + len(goods)) < len(bads)


def seen_by(
    applications: pd.DataFrame, rows: np.ndarray, delivery: DeliveredTable, parties: Parties
) -> np.ndarray:
    """The row of the table that each of these applications reads, or -1."""
    if delivery.name == "applications":
        return rows
    if not ("date" in applications and parties.resolved["applications"]):
        return np.full(len(rows), -1)
    firms, known = parties.resolved["applications"]["firm_id"][rows], delivery.read(["date", "period_end"])
    day = known["date"].to_numpy("M8[D]").astype(int)
    period = known.get("period_end", known["date"]).fillna(known["date"])
    statements = pd.DataFrame(
        {**parties.resolved[delivery.name], "day": day, "revised": day, "period": period}
    )
    statements = statements.assign(position=np.arange(len(day)))[statements["firm_id"].isin(firms)]
    best = best_on_arrival(statements, ["firm_id"])
    asked = applications["date"].to_numpy("M8[D]").astype(int)[rows]
    at = Timeline(best["firm_id"].to_numpy(), best["day"].to_numpy()).latest(firms, asked)
    return np.append(best["position"], -1)[at]
