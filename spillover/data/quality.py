"""The data-quality page, and the offending rows as a file."""

import base64
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.pages import fill
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.spreadsheets import defused, write_csv
from spillover.data.expectations.data_docs import index_path
from spillover.data.findings import Finding, spelled
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.incremental.summaries import ColumnSummary
from spillover.data.sources.files import check_apart
from spillover.data.tables import STATIC_DATE, RowCounts

ROWS_SHOWN = 8
ROWS_IN_PAGE = 1000
MONTHS_SHOWN = 120
AGE = "date, read as an age"


def quality_page(
    project: Project,
    as_of: date,
    deliveries: dict[str, DeliveredTable],
    findings: Sequence[Finding],
    expectations: int,
    counts: dict[str, RowCounts],
    match_rates: dict[str, dict[str, float]],
    covered: dict[str, Any],
) -> str:
    """`covered` is as `coverage.describe` gives it."""
    return fill(
        project,
        "data/quality.html",
        at=datetime.now(UTC),
        as_of=as_of,
        findings=[_finding(finding) for finding in sorted(findings, key=lambda finding: not finding.stops)],
        stops=sum(finding.stops for finding in findings),
        tables=[
            _table(delivery) | {"counts": counts[name], "matched": match_rates.get(name)}
            for name, delivery in deliveries.items()
        ],
        covered=covered,
        has_aliases="aliases" in deliveries,
        expectations=expectations,
        has_data_docs=index_path(project).exists(),
        rows_in_page=ROWS_IN_PAGE,
    )


def offending_rows(findings: Sequence[Finding], most: int | None = None) -> pd.DataFrame:
    """One line for each row of each finding. Dates and numbers keep their type, so that minus signs stay."""
    about = ["table", "rule", "stops", "column"]
    found = [
        finding.rows.iloc[:most]
        .rename(columns={name: f"{name}_" for name in about})
        .assign(table=finding.table, rule=finding.rule, stops=finding.stops, column=finding.column)
        for finding in findings
        if len(finding.rows)
    ]
    rows = pd.concat(
        [pd.DataFrame(columns=[*about, "file", "row"]), *found][bool(found) :], ignore_index=True
    )
    return rows[[*about, *rows.columns.drop(about)]]


def export_rows(project: Project, findings: Sequence[Finding], path: Path) -> None:
    """Write every offending row, but never over anything other than an earlier export."""
    if path.exists() and not (path.is_file() and _is_export(path)):
        raise InputError(f"{path} exists and is not an earlier export. Choose another name for --export.")
    check_apart(project, path, "--export")
    write_csv(offending_rows(findings), path)
    say(f"Wrote the offending rows to {path}")


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(24) == b"table,rule,stops,column,"


def _finding(finding: Finding) -> dict[str, Any]:
    download = defused(offending_rows([finding], ROWS_IN_PAGE)).to_csv(index=False).encode("utf-8-sig")
    return {
        "about": finding,
        "count": len(finding.rows),
        "rows": spelled(finding.rows.head(ROWS_SHOWN)),
        "download": base64.b64encode(download).decode(),
    }


def _table(delivery: DeliveredTable) -> dict[str, Any]:
    summaries, columns = delivery.statistics, delivery.columns
    uses = (
        {name: str(kind) for name, kind in delivery.contract.columns.items() if name in summaries}
        | columns.features
        | dict.fromkeys(columns.yes_no, "yes or no")
        | dict.fromkeys(columns.dates, AGE)
        | dict.fromkeys(columns.groups, "group")
        | dict.fromkeys(columns.protected, "protected")
        | {
            name: use
            for name, use in ((columns.weight, "sample weight"), (columns.benchmark, "benchmark"))
            if name
        }
    )
    if delivery.numbered:
        uses["application_id"] = "numbered here"
    return {
        "about": delivery,
        "months": _months(summaries.get("date", ColumnSummary(0))),
        "columns": [
            {
                "name": name,
                "use": use,
                "blank": 1 - summaries[name].filled / max(delivery.delivered, 1),
                "values": _values(summaries[name], use),
            }
            for name, use in uses.items()
        ],
    }


def _months(dates: ColumnSummary) -> list[tuple[str, int]]:
    """The rows in each of the latest months, empty ones included."""
    daily = pd.Series(list(dates.days.values()), pd.DatetimeIndex(list(dates.days)), int)
    monthly = daily.drop(STATIC_DATE, errors="ignore").sort_index().resample("MS").sum().tail(MONTHS_SHOWN)
    return [(f"{month:%Y-%m}", int(number)) for month, number in monthly.items()]


def _values(column: ColumnSummary, use: str) -> str:
    if column.days:
        first, last = min(column.days), max(column.days)
        return "taken to have always held" if first == STATIC_DATE.date() else f"{first} to {last}"
    if column.percentiles and use == AGE:
        return " to ".join(str(np.datetime64(int(day), "D")) for day in column.percentiles[::100])
    if column.percentiles and use in ("yes or no", "outcome", "status"):
        return f"{column.total / column.filled:.1%} are 1"
    if column.percentiles:
        low, middle, high = (
            f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" for value in column.percentiles[::50]
        )
        return f"{low} to {high}, median {'about ' * (not column.exact)}{middle}"
    if codes := column.commonest:
        return f"{len(codes):,} different: {', '.join(code[:30] for code in codes[:3])}{', ...' * (len(codes) > 3)}"
    return ""
