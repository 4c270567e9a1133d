"""The lender's files as they are now. What would stop a retrain is, for the monitor, something to report."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date

import numpy as np

from spillover.core.project import Project
from spillover.data import versions
from spillover.data.findings import Finding, stop_on
from spillover.data.intake import review_book
from spillover.data.storage.months import to_arrow
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import TEXT, Schema
from spillover.monitoring.alerts import Alert, Check

# Findings that would stop a retrain but leave the rows readable, so the monitor only reports them.
REPORTED = {
    *("stale_feed", "month_missing", "month_repeated", "past_rows_changed"),
    *("column_gone", "column_empty", "units_changed", "ids_respelt", "ids_unmatched", "gives_outcome_away"),
    *("decision_status", "expectation", "broken_suite"),
}
# If one of these columns is lost, the rows would be judged as another kind of book.
KEYS = ("application_id", "firm_id", "date")
KINDS = {"stale_feed": "feed_stopped", "column_gone": "column_gone"}
# An alert goes to viewers and to the webhook, so it quotes no party's id. The data-quality page has the examples.
WITHOUT_IDS = {
    "ids_respelt": "ids that differ from others only in leading zeros or case.",
    "ids_unmatched": "too few of its rows name a known firm.",
}


def read_as_it_is(
    project: Project, previous: str | None, as_of: date
) -> tuple[StoredBook, list[Finding], str]:
    """Stores the book, and gives it with its findings and their page.

    Rows that cannot be read, or that break their table's contract, are still refused.
    """
    review = review_book(project, previous, as_of=as_of)

    def only_gone(finding: Finding) -> bool:
        # The settings still name a column that the last accepted book did have.
        had = review.previous.schema.of(finding.table).features if review.previous else {}
        return finding.rule == "unknown_column" and finding.column in had

    gone = [finding for finding in review.findings if finding.stops and only_gone(finding)]
    review.findings = [finding for finding in review.findings if finding not in gone]
    if gone and review.passed:
        review.check_whole(as_of)
    page = review.write_page()
    refused = [
        finding
        for finding in review.findings
        if finding.rule not in REPORTED or (finding.rule == "column_gone" and finding.column in KEYS)
    ]
    with closing(review):
        stop_on(refused, f"Nothing was changed. All findings are in {page}")
        return review.keep(), review.findings, review.page


def with_columns_of(project: Project, schema: Schema, book: StoredBook) -> StoredBook:
    """Put back, as all missing, each column that a model was trained on and the book no longer has."""
    tables, columns = dict(book.tables), dict(book.schema.tables)
    for name in set(schema.record_tables) & set(tables):
        was, now, table = schema.of(name), columns[name], tables[name]
        if gone := {column: kind for column, kind in was.features.items() if column not in now.features}:
            types = {column: float if kind == "number" else TEXT for column, kind in gone.items()}
            blanks = (
                (month, table.read(months=[month]).assign(**dict.fromkeys(gone, np.nan)))
                for month in table.months
            )
            tables[name] = table.with_months(
                {month: to_arrow(name, rows.astype(types)) for month, rows in blanks}
            )
            groups = sorted({*now.groups, *(set(was.groups) & set(gone))})
            dates = sorted({*now.dates, *(set(was.dates) & set(gone))})
            features = dict(sorted((now.features | gone).items()))
            columns[name] = replace(now, features=features, groups=groups, dates=dates)
    if columns == book.schema.tables:
        return book
    return versions.keep(project, replace(book, tables=tables, schema=replace(book.schema, tables=columns)))


def check_delivery(findings: Sequence[Finding]) -> Check:
    alerts = [
        Alert(
            KINDS.get(finding.rule, "data_quality"),
            finding.column if finding.column and finding.rule != "stale_feed" else finding.table,
            None,
            replace(finding, problem=WITHOUT_IDS.get(finding.rule, finding.problem)).headline
            + " A retrain would refuse this delivery." * finding.stops,
        )
        for finding in findings
        if finding.stops or finding.rule == "stale_feed"
    ]
    return Check({"findings": len(findings)}, alerts)
