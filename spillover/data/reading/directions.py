"""Which way a transaction's money went, where debit and credit columns or a flag say so in place of a sign."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.core.contracts import bare
from spillover.core.settings.tables import TransactionSettings
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count

# Matched against `bare` words, and from the account holder's side, as on a statement.
MONEY_OUT = re.compile(
    "d|dr|db|dbt|dbit|deb(it[oe]?|et)?|out(going|flow|ward|bound)?|withdrawal|sent|s|soll|af|cargo|dare|借"
)
MONEY_IN = re.compile(
    "c|cr|crd|crdt|cred(it[oe]?)?|in(coming|flow|ward|bound)?|deposit|received|h|haben|bij|abono|avere|贷"
)


def signed_amounts(
    lines: Delivery, settings: TransactionSettings, months: np.ndarray, findings: list[Finding]
) -> Delivery:
    """The same rows with one `amount`, in which money in is positive. `months` has each row's month."""
    rows = lines.rows
    if {"debit", "credit"} <= set(rows):
        debit, credit = (_as_sizes(rows[side], months) for side in ("debit", "credit"))
        amounts = credit.sub(debit, fill_value=0)
    elif "direction" in rows:
        out = _goes_out(lines, settings, findings)
        debit, credit = (_as_sizes(rows["amount"].where(side), months) for side in (out, ~out))
        amounts = credit.sub(debit, fill_value=0)
    else:
        return lines
    rows = rows.drop(columns=["debit", "credit", "direction"], errors="ignore").assign(amount=amounts + 0.0)
    return replace(lines, rows=rows)


def _as_sizes(amounts: pd.Series, months: np.ndarray) -> pd.Series:
    """One side's amounts, positive where they have that month's usual sign. The others are reversals."""
    usual = np.sign(amounts).groupby(months, dropna=False).transform("sum")
    return amounts.where(usual >= 0, -amounts)


def _goes_out(lines: Delivery, settings: TransactionSettings, findings: list[Finding]) -> pd.Series:
    flags = lines.rows["direction"]
    words, listed = flags.dropna().unique(), set(map(str.casefold, settings.money_out))
    out = [
        word for word in words if (word.casefold() in listed if listed else MONEY_OUT.fullmatch(bare(word)))
    ]
    known = words if listed else [*out, *(word for word in words if MONEY_IN.fullmatch(bare(word)))]
    if (unknown := ~flags.isin(known).to_numpy()).any():
        findings.append(
            Finding(
                lines.name,
                "unknown_direction",
                f"a blank, or a word that is neither debit nor credit, in {count(unknown.sum())}.",
                'Fill it in, or list the words for money that leaves the account, as in `money_out = ["1"]` '
                "under [tables.transactions].",
                "direction",
                rows=lines.cite(unknown, ["direction"]),
            )
        )
    return flags.isin(out)
