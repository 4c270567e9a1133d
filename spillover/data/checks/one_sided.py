"""Values that only ever go with one outcome, whatever their column is called and in any language.

One that never defaults marks declined applications, and one that always does was written after the default.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from spillover.data.findings import Finding, count, setting, spelled
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.reading.headers import names_of

# So many of the other outcome were to be expected. To see none of them by chance is as likely as e^-20.
EXPECTED = 20
BLANK, ZERO, NOT_ZERO = "a blank", "zero", "a value other than zero"
MARKER_VALUES, MOST_VALUES, MOST_ROWS = 3, 12, 100_000
# Sums of money are typically at least this large, and ratios smaller.
TYPICAL_SUM = 100
# Names, with their underscores, of a ratio, and of what is settled only when a loan is made.
RATIO = re.compile("(^|_)(ratio|pct|percent(age)?|to|per)(_|$)|[/%]")
LOAN_TERMS = re.compile(
    "((loan|contract|offered|borrower|nominal)_?)?(int(erest)?_?)?(rate|apr|spread)(_?(pct|percent))?"
    "|.*(approved|granted|booked|drawn|funded|disburs).*"
)


def one_sided(
    applications: DeliveredTable, labelled: pd.DataFrame, stopped: Collection[str] = ()
) -> Iterator[Finding]:
    """`labelled` has the date and the outcome of each booked application, under its position in the table.

    The columns that are `stopped` have been reported already.
    """
    settings = applications.settings
    outcomes = (
        labelled["default"].dropna() == 1 if "default" in labelled else labelled["default_date"].notna()
    )
    at = outcomes.index.to_numpy()
    firms = (
        pd.factorize(applications.take(at, ["firm_id"])["firm_id"])[0]
        if "firm_id" in applications
        else np.arange(len(at))
    )
    sampled = firms % (len(at) // MOST_ROWS + 1) == 0
    at, firms, bad = at[sampled], firms[sampled], outcomes.to_numpy()[sampled]
    rows = applications.take(at)
    months = rows["date"].to_numpy().astype("datetime64[M]") if "date" in rows else np.zeros(len(at))
    # Young loans have had no time to default, so a row is compared with its own month.
    rates = pd.Series(bad).groupby(months).transform("mean").to_numpy()
    for name in sorted(set(applications.columns.features) - names_of(settings.allow) - set(stopped)):
        ignore = setting("ignore", [*settings.ignore, name], "applications")
        cells = rows[name]
        for value, has, is_marker in _values(cells):
            if bad[has].all() and (expected := _by_firm(1 - rates, firms, has)) >= EXPECTED:
                allow = setting("allow", [*settings.allow, name], "applications")
                yield Finding(
                    "applications",
                    "gives_outcome_away",
                    f"all {count(has.sum(), 'loan')} with {value} defaulted, where {expected:,.0f} good ones "
                    "were to be expected, so it was probably written after the outcome.",
                    f"Set {ignore} or, if it is truly known on the day of the application, {allow}.",
                    name,
                    # A firm in trouble does stop sending figures.
                    stops=value != BLANK,
                    rows=applications.cite(at[has], [name]),
                )
                break
            # Were these the only good rows, they could not be the declined ones.
            could_be_declined = "booked" not in rows and (~bad[~has]).sum() > bad[~has].sum() / 10
            if value in (ZERO, NOT_ZERO) and _is_ratio(name, cells):
                continue
            if could_be_declined and (spared := _spared(has, firms, bad, rates)).any():
                yield Finding(
                    "applications",
                    "decision_status",
                    f"none of {count(spared.sum(), 'application')} with {value} defaulted, where "
                    f"{rates[spared].sum():,.0f} were expected to. "
                    "If they were declined, they would count as good loans.",
                    'Say which applications became loans, as in `booked = { column = "status", values = ["drawn"] }` '
                    f"under [target]. If the column was written after the outcome, set {ignore}.",
                    name,
                    # The best of several grades may truly never default.
                    stops=is_marker,
                    rows=applications.cite(at[spared], [name]),
                    key=f"decision_status:{name}",
                )
                break


def _values(cells: pd.Series) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Each value in words, its rows, and whether it is like a marker: a blank, a zero or one of very few."""
    blank = cells.isna().to_numpy()
    if blank.any():
        yield from ((BLANK, blank, True), ("a value", ~blank, True))
    codes, distinct = pd.factorize(cells, sort=False)
    if len(distinct) <= MOST_VALUES:
        for code, word in enumerate(spelled(pd.DataFrame({"value": distinct}))["value"]):
            yield repr(word[:60]), codes == code, len(distinct) <= MARKER_VALUES
    elif cells.dtype.kind == "f" and (zero := cells.to_numpy() == 0).any():
        yield from ((ZERO, zero, True), (NOT_ZERO, ~zero & ~blank, True))


def _is_ratio(name: str, cells: pd.Series) -> bool:
    """Whether zero is a true figure of the firm, as for a firm with no debt, which may well never default.

    Zero stands for "no loan" only in a loan's own terms: a sum of money, a count of months or a price.
    """
    values = cells[cells != 0].dropna().to_numpy(float)
    if LOAN_TERMS.fullmatch(name) or not len(values):
        return False
    cents, whole = (np.allclose(values, values.round(places), rtol=1e-7, atol=0) for places in (2, 0))
    could_be_terms = values.min() >= 1 and (whole or (cents and np.median(values) >= TYPICAL_SUM))
    return bool(RATIO.search(name)) or not could_be_terms


def _spared(has: np.ndarray, firms: np.ndarray, bad: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The rows with the value, if too many of them never default. Otherwise none."""
    if not bad[has].any():
        return has & (_by_firm(rates, firms, has) >= EXPECTED)
    # A firm's default also labels its declined applications, so look at the firms that had nothing else.
    only = has & (np.bincount(firms, ~has)[firms] == 0)
    return only & (not bad[only].any() and _by_firm(rates, firms, only) >= EXPECTED)


def _by_firm(chances: np.ndarray, firms: np.ndarray, rows: np.ndarray) -> float:
    """How many of these rows' firms were expected to have an outcome. A firm's loans default together."""
    return float((chances[rows] / np.bincount(firms[rows])[firms[rows]]).sum())
