"""Columns that must not be features: those written after their row's date, and the names of people and firms."""

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name
from spillover.data.drafting import vocabulary
from spillover.data.drafting.decision import Decision
from spillover.data.drafting.tables.outcomes import Evidence, possible_outcomes
from spillover.data.drafting.tables.table_draft import TableDraft
from spillover.data.drafting.values.exports import PLAIN, Column
from spillover.data.parsing.column_kinds import look_of

# Up to this share of rows may be mistyped or odd without it meaning anything.
STRAYS = 0.02


def later_columns(draft: TableDraft, loans: TableDraft, decision: Decision | None) -> dict[Column, str]:
    """Each column that seems to be written later than the row is seen, and what shows it."""
    seen_on, free = _seen_on(draft, loans), draft.free()
    later = {
        column: "its dates are later than the "
        + ("row's own" if draft.has("date") else "firm's applications")
        for column in draft.dates
        if (column.figures > seen_on).sum() > STRAYS * (~np.isnan(column.figures + seen_on)).sum()
    }
    for date in [column for column in later if 0 < column.share_filled < 0.9]:
        together = (c for c in free if (c.filled != date.filled).sum() <= STRAYS * date.filled.sum())
        later = dict.fromkeys(together, f"it is filled in with {date.header}") | later
    # A feed with dates says what was known on them, and only an application or an undated extract is rewritten.
    if draft is not loans and not draft.settings.get("static"):
        return later
    if draft is loans and decision:
        later = (
            dict.fromkeys((c for c in free if _follows(c, decision)), "the decision says who has one") | later
        )
    plain = [found.source for found in possible_outcomes(draft.export) if found.evidence == Evidence.PLAIN]
    named = [column for column in free if column.is_named(vocabulary.AFTER_DECISION)]
    return (
        dict.fromkeys(named, "by its name")
        | dict.fromkeys(draft.free(plain), "it reads like an outcome")
        | later
    )


def _seen_on(draft: TableDraft, loans: TableDraft) -> np.ndarray:
    """By row, the first day number on which a score would read it."""
    if draft.has("date"):
        return draft.found["date"].figures
    if not (draft.settings.get("static") and draft.has("firm_id") and loans.has("firm_id", "date")):
        return np.full(len(draft.export.columns[0].cells) if draft.export.columns else 0, np.nan)
    first = pd.Series(loans.found["date"].figures).groupby(loans.found["firm_id"].series).min()
    return first.reindex(draft.found["firm_id"].series).to_numpy()


def _follows(column: Column, decision: Decision) -> bool:
    """Whether loans have a value where one kind of other application never has, or the reverse."""
    has = column.filled & (column.figures != 0) if column.kind == "number" else column.filled
    shares = [sorted((has[decision.booked].mean(), has[rows].mean())) for rows in decision.unbooked]
    return any(low < STRAYS / 4 and high > 0.25 for low, high in shares)


def identifying_columns(draft: TableDraft) -> list[Column]:
    """Names and further ids, which say who a row is about and nothing of its risk."""
    key = draft.found.get("firm_id") or draft.found.get("account_id")

    def is_id(column: Column) -> bool:
        firms = min(len(key.distinct if key else column.cells), len(column.cells))
        many = 2 * len(column.distinct) > firms and (column.kind == "text" or column.is_id)
        return (
            many and look_of(column_name(column.header), [column.cells], PLAIN, firms, True) == "identifier"
        )

    return [column for column in draft.codes if column.is_named(vocabulary.NAMES) or is_id(column)]
