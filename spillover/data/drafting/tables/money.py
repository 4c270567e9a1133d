"""Finds the columns of files of money moved: payments between two parties, and lines of account statements."""

from itertools import combinations

import numpy as np

from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables.table_draft import TableDraft, listed, words_like
from spillover.data.drafting.values.exports import Column, Export
from spillover.data.drafting.values.ids import share_within
from spillover.data.reading.directions import MONEY_IN, MONEY_OUT

# Beside its amount, a statement's line may have a running balance and a fee. A feed about firms has more figures.
MOST_OTHER_FIGURES = 2


def as_payments(export: Export, parties: list[Column]) -> TableDraft | None:
    """`parties` are the columns of other exports that list firms or their accounts."""
    paid = TableDraft("payments", export)
    for name in ("payer_id", "payee_id", "payment_id"):
        paid.by_name(name, paid.codes)
    named = paid.has("payer_id", "payee_id")
    paid.by_name("amount", paid.numbers)
    _date(paid)
    if named:
        paid.by_value("amount", _amounts(paid))
        return paid if paid.has("amount", "date") or export.is_named("payments") else None
    if export.is_named("links") or any(words_like(column, vocabulary.ROLES) for column in paid.codes):
        return None
    ends = [c for c in paid.free(export.ids) if c.is_full and not c.is_unique and _names_parties(c, parties)]
    paid.by_value("payer_id", ends)
    paid.by_value("payee_id", ends)
    paid.by_value(
        "amount", [column for column in _amounts(paid) if column.is_full and column.known.max() > 100]
    )
    paid.by_value("payment_id", [column for column in export.ids if column.is_unique])
    if (
        export.panel
        or not paid.has("payer_id", "payee_id", "amount", "date")
        or _is_signed(paid.found["amount"])
    ):
        return None
    return paid


def as_transactions(export: Export, owner: Column | None, parties: list[Column]) -> TableDraft | None:
    """`owner` is the export's column of accounts or of firms, where its values have shown one."""
    lines = TableDraft("transactions", export)
    lines.by_name("counterparty_id", [column for column in lines.codes if column is not owner])
    lines.by_value("account_id", [owner] if owner and owner.is_full else [])
    lines.by_name("account_id", lines.codes)
    lines.by_name(
        "transaction_id", [column for column in lines.codes if column.is_full and column.repeats <= 2]
    )
    _date(lines)
    is_named = export.is_named("payments")
    if not lines.has("account_id", "date") or (export.panel and not is_named):
        return None
    _amount_and_direction(lines)
    if not (lines.has("amount") or lines.has("debit", "credit")):
        return None
    lines.by_value("transaction_id", [column for column in export.ids if column.is_unique])
    others = [c for c in export.ids if _names_parties(c, parties) or (c.kind == "text" and not c.is_full)]
    lines.by_value("counterparty_id", sorted(others, key=lambda column: not _names_parties(column, parties)))
    coded = [column for column in lines.codes if 1 < len(column.distinct) <= 1000 and column.repeats >= 10]
    lines.by_name("code", coded)
    # A currency or a branch says nothing of the line, and has fewer values than a code or is fixed by the account.
    lines.by_value("code", sorted((c for c in coded if len(c.words) > 2), key=lambda c: -len(c.words)))
    account, date = lines.found["account_id"], lines.found["date"]
    two_sided = lines.has("direction") or lines.has("debit") or _is_signed(lines.found["amount"])
    is_busy = (
        account.repeats > 1.2 * date.months
        or export.share_repeated(account, date.days.astype("datetime64[M]")) > 0.1
        or lines.has("counterparty_id")
    )
    few_figures = len(_amounts(lines)) <= MOST_OTHER_FIGURES
    return lines if is_named or (two_sided and is_busy and few_figures) else None


def _date(draft: TableDraft) -> None:
    dates = [column for column in draft.dates if column.is_full]
    # A value date may be earlier than the day on which the line was booked, and so known.
    draft.by_name("date", dates, [".*(book|buchung|boek|post|entry).*", *vocabulary.COLUMNS["date"]])
    draft.by_value("date", sorted(dates, key=lambda column: (column.months == 1, -column.quantile(0.5))))


def _amount_and_direction(lines: TableDraft) -> None:
    for name in ("debit", "credit"):
        lines.by_name(name, lines.numbers)
    if lines.has("debit", "credit"):
        return
    for name in ("debit", "credit"):
        lines.found.pop(name, None)
    lines.by_name("amount", lines.numbers)
    for one, other in () if lines.has("amount") else combinations(_amounts(lines), 2):
        if np.mean((np.nan_to_num(one.figures) != 0) != (np.nan_to_num(other.figures) != 0)) > 0.98:
            # Where debits carry a minus sign, it tells them from the credits.
            lines.by_value("debit", sorted([one, other], key=lambda column: column.known.sum() >= 0))
            lines.by_value("credit", [one, other])
            return
    lines.by_value("amount", [column for column in _amounts(lines) if column.is_full])
    if not lines.has("amount"):
        return
    flags = [column for column in lines.codes if len(column.words) == 2 and column.is_full]
    signed = _is_signed(lines.found["amount"])
    lines.by_value("direction", [c for c in flags if words_like(c, MONEY_OUT) and words_like(c, MONEY_IN)])
    lines.by_name("direction", [] if signed else flags)
    lines.by_value("direction", [] if signed else flags)
    if (flag := lines.found.get("direction")) and not words_like(flag, MONEY_OUT):
        lines.ask(f"which of {listed(flag.words)} in {flag.header} means money out? List it in `money_out`.")
    elif signed and not flag:
        lines.ask(
            f"is money that comes in positive in {lines.found['amount'].header}? It is drafted so. "
            "If not, turn the sign in a `query`."
        )


def _amounts(draft: TableDraft) -> list[Column]:
    """Those with both signs come first, and of those the smaller, since a running balance is larger."""
    figures = [
        column for column in draft.numbers if not column.words and not (column.is_id and column.is_unique)
    ]
    return sorted(figures, key=lambda column: (not _is_signed(column), np.median(np.abs(column.known))))


def _is_signed(column: Column) -> bool:
    return bool(len(column.known) and min((column.known > 0).mean(), (column.known < 0).mean()) > 0.05)


def _names_parties(column: Column, parties: list[Column]) -> bool:
    return any(max(share_within(column, party), share_within(party, column)) >= 0.1 for party in parties)
