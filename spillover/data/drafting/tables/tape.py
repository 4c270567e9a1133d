"""Tells a loan tape from other monthly files, finds its columns, and drafts the definition of default."""

from typing import Any

import numpy as np

from spillover.core.settings.target import DefaultRule
from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables.table_draft import TableDraft, listed, words_like
from spillover.data.drafting.values.exports import Column, Export
from spillover.data.drafting.values.ids import SharedIds
from spillover.data.reading import statuses

# A tape comes at least once a quarter.
MOST_DAYS_APART = 95
RULE = DefaultRule()


def as_tape(export: Export, ids: SharedIds) -> TableDraft | None:
    """It lacks its `firm_id`, which shows only beside the applications."""
    tape = TableDraft("exposures", export)
    if not export.panel or export.days_apart > MOST_DAYS_APART:
        return None
    for name in ("days_past_due", "arrears", "limit", "lgd", "balance"):
        tape.by_name(name, tape.numbers)
    tape.by_name("status", [column for column in tape.codes if column.words])
    tape.by_name("status", [c for c in tape.codes if len(c.words) == 2], [vocabulary.OUTCOME_FLAG])
    tape.by_name("facility_id", tape.codes)
    named_late = tape.has("days_past_due") or tape.has("arrears")
    key, date = export.panel
    named = tape.has("facility_id") or (named_late and tape.has("balance"))
    tape.by_value("facility_id", [key])
    tape.by_value("date", [date])
    _by_figures(tape)
    if not tape.has("facility_id", "balance") or not (
        tape.has("days_past_due") or tape.has("status") or named
    ):
        return None
    # Deposit accounts too have a balance each month, but it is overdrawn for some and in credit for others.
    balances = tape.found["balance"].figures
    one_sign = min((balances > 0).mean(), (balances < 0).mean()) < 0.02
    # A facility belongs to a firm, here or in the file that lists each facility once.
    homes = [key, *(other for other in ids.others(key) if other.is_unique)]
    has_owner = any(
        len(column.distinct) < len(home.distinct) or column.is_named(*vocabulary.COLUMNS["firm_id"])
        for home in homes
        for column in ids.export_of[home].ids
        if column is not home and ids.others(column)
    )
    is_account = key.is_named(*vocabulary.COLUMNS["account_id"]) and not tape.has("days_past_due")
    return tape if named or (one_sign and has_owner and not is_account) else None


def _by_figures(tape: TableDraft) -> None:
    figures = [
        column
        for column in tape.numbers
        if not (column.is_id and column.repeats >= 2 and _fixed(tape, column))
    ]
    # Most facilities are not late, and those that are have whole days, up to some years of them.
    seldom = sorted((c for c in figures if np.mean(np.nan_to_num(c.figures) == 0) > 0.5), key=_usual_size)
    days = [c for c in seldom if not (c.known % 1).any() and c.known.min() >= 0 and 45 < c.known.max() < 7300]
    tape.by_value("days_past_due", days)
    if tape.has("days_past_due"):
        late = tape.found["days_past_due"].figures > 0
        owed = {c: np.nan_to_num(c.figures) != 0 for c in reversed(seldom) if not c.words}
        tape.by_value(
            "arrears", [c for c, owes in owed.items() if (owes & late).sum() > 0.8 * (owes | late).sum()]
        )
    amounts = sorted((c for c in figures if c not in seldom and not c.words), key=lambda c: -_usual_size(c))
    tape.by_value("balance", sorted(amounts, key=lambda column: _fixed(tape, column)))
    if tape.has("balance"):
        drawn = np.abs(tape.found["balance"].figures)
        tape.by_value("limit", [c for c in reversed(amounts) if np.mean(c.figures >= drawn) > 0.9])
    worded = [column for column in tape.codes if len(column.words) > 1]
    tape.by_value(
        "status", [c for c in worded if words_like(c, statuses.CLOSED) or words_like(c, statuses.LOST)]
    )
    tape.by_value("status", [c for c in worded if not _fixed(tape, c) and _with_nothing_owed(tape, c)])


def _usual_size(column: Column) -> float:
    sizes = np.abs(column.known[column.known != 0])
    return float(np.median(sizes)) if len(sizes) else 0.0


def _fixed(tape: TableDraft, column: Column) -> bool:
    """Whether a facility keeps its value from month to month, as it does its product and mostly its limit."""
    values = column.series.groupby(tape.found["facility_id"].series).agg(["nunique", "count"])
    return bool((values["nunique"][values["count"] > 1] == 1).mean() > (0.999 if column.words else 0.6))


def _with_nothing_owed(tape: TableDraft, column: Column) -> list[str]:
    repaid = np.abs(tape.found["balance"].figures) < 1 if tape.has("balance") else np.zeros(len(column.cells))
    return [word for word in column.words if repaid[column.rows_with(word)].mean() > 0.95]


def draft_statuses(tape: TableDraft) -> list[str]:
    """Sets `closed`, and gives the statuses that seem to be a default in themselves."""
    if not (status := tape.found.get("status")):
        return []
    lost = words_like(status, "1|y|yes|true" if status.is_named(vocabulary.OUTCOME_FLAG) else statuses.LOST)
    if not lost and (days := tape.found.get("days_past_due")):
        late = days.figures > RULE.days_past_due
        lost = [word for word in status.words if late[status.rows_with(word)].mean() > 0.95]
    closed = {*words_like(status, statuses.CLOSED), *_with_nothing_owed(tape, status)}
    tape.settings["closed"] = sorted(closed)
    return lost


def draft_rule(tape: TableDraft, lost: list[str]) -> dict[str, Any]:
    """`[target.default]`, with a question about each part of it, since it decides every label."""
    if days := tape.found.get("days_past_due"):
        tape.ask(
            f"is this your definition of default? Drafted under [target.default]: {days.header} above "
            f"{RULE.days_past_due}, with arrears above {RULE.absolute:g} in the tape's currency and "
            f"{RULE.relative:.0%} of the firm's balance, and a cure after {RULE.probation_months} months."
        )
    if status := tape.found.get("status"):
        tape.ask(
            f"which values of {status.header} ({listed(status.words, 30)}) are a default in themselves, and which "
            f"close a facility? Drafted: `statuses` has {listed(lost) or 'none'}, and `closed` has "
            f"{listed(tape.settings['closed']) or 'none'}."
        )
    return RULE.model_dump(mode="json") | {"absolute": int(RULE.absolute), "statuses": lost}
