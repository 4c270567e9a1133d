"""Reads a loan's status together with its date, which is often the day on which any loan was closed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from spillover.core.contracts import bare
from spillover.core.settings.target import Target
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, as_toml, count, setting
from spillover.data.parsing.conversion import Part
from spillover.data.parsing.text import each_distinct, read_text
from spillover.data.reading import statuses

# A `default_date` is a closing date if this many repaid loans have one, and they are this share of the repaid.
FEWEST_REPAID, REPAID_WITH_DATE = 10, 0.8


def date_bad_loans(loans: Delivery, findings: list[Finding]) -> Delivery:
    """Of `default` and `default_date`, keep only the date, and only where the status is bad."""
    status, dated = loans.rows["default"].to_numpy(), loans.rows["default_date"].notna().to_numpy()
    closed = dated & (status == 0)
    header = loans.settings.columns.get("default_date", "default_date")
    is_closing_date = statuses.CLOSING.search(bare(header)) or 2 * closed.sum() > dated.sum()

    def without(column: str) -> str:
        ignored = [*loans.settings.ignore, loans.settings.columns.get(column, column)]
        return f"set {setting('ignore', ignored, loans.name)} and leave `{column}` out of `columns`"

    faults = {
        "default_undated": (
            (status == 1) & ~dated,
            "a bad loan with no date",
            "Fill in the date. If the status says what happened within the horizon, "
            f"you may instead {without('default_date')}.",
        ),
        "status_unknown": (
            np.isnan(status) & dated,
            "a date beside a blank status",
            f"Fill in the status. If every date is a default, you may instead {without('default')}.",
        ),
        "default_disputed": (
            closed & (not is_closing_date),
            "a default date on a loan whose status is good, and which would count as good",
            f"If these loans defaulted and then recovered, {without('default')}.",
        ),
    }
    # A cell that could not be read is blank by now, and has been reported once.
    if not any(
        finding.stops and finding.column in ("default", "default_date") and not finding.key
        for finding in findings
    ):
        for rule, (faulty, problem, remedy) in faults.items():
            if faulty.any():
                problem, rows = f"{problem}, in {count(faulty.sum())}.", loans.cite(faulty)
                key = rule if rule == "default_disputed" else ""
                findings.append(
                    Finding(loans.name, rule, problem, remedy, "default_date", rows=rows, key=key)
                )
    rows = loans.rows.drop(columns="default")
    rows["default_date"] = rows["default_date"].mask(closed)
    return replace(loans, rows=rows)


def repaid_loans(parts: Sequence[Part], columns: Collection[str], target: Target) -> dict[str, np.ndarray]:
    """For each of these columns, marks the rows that it calls repaid or good."""
    good = set(map(bare, target.good))

    def is_repaid(word: str) -> bool:
        return bare(word) in good or bool(statuses.REPAID.fullmatch(bare(word)))

    def marks(cells: pa.Array) -> np.ndarray:
        return each_distinct(read_text(cells), is_repaid, pa.bool_()).fill_null(False).to_numpy(False)

    return {
        column: np.concatenate([marks(part.column(column)) for part in parts]) for column in sorted(columns)
    }


def closing_dates(loans: Delivery, repaid: dict[str, np.ndarray]) -> Iterator[Finding]:
    """Stops a `default_date` that nearly every repaid loan has. `repaid` is what `repaid_loans` gave."""
    for column, marks in repaid.items():
        closed = marks & loans.rows["default_date"].notna().to_numpy()
        if closed.sum() >= max(FEWEST_REPAID, REPAID_WITH_DATE * marks.sum()):
            header = as_toml(loans.settings.columns.get(column, column))
            yield Finding(
                loans.name,
                "closing_date",
                f"{count(closed.sum(), 'repaid loan')} have a date in it, and would count as defaults.",
                f"Keep it, and add `default = {header}` to `columns` under [tables.applications], with its words in "
                "`bad` and `good` under [target]. The date then counts only where the status is bad.",
                "default_date",
                rows=loans.cite(closed),
                key="closing_date",
            )
