"""Who enters the watchlist, stays on it and leaves it. It warns of defaults, so no firm in default is on it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.core.settings.portfolio import Watchlist
from spillover.data.tables import TEXT
from spillover.features.days import month_name, month_number
from spillover.models.calibration import DEFAULT_GRADE
from spillover.serving.ratings.counterparties import CUSTOMER, RELATED, SUPPLIER

# What `watch` reads of the previous month.
CARRIED = ["watch", "watch_since", "entered_by", "last_trigger"]
# Firms that share only a nominee with a hundred others are no sisters.
LEAST_RELATED_SHARE = 0.01
MOST_NAMED = 3
PARTY_WORDS = {
    CUSTOMER: "customer {party} ({share:.0%} of receipts)",
    SUPPLIER: "supplier {party} ({share:.0%} of payments)",
    RELATED: "related party {party}",
}


def watch(
    now: pd.DataFrame,
    before: pd.DataFrame,
    failed: pd.DataFrame,
    grades: dict[str, float],
    rules: Watchlist,
    month: int,
) -> pd.DataFrame:
    """The watchlist's columns, for the rows of `now`.

    `now` has `pd`, `days_past_due`, `previous_grade`, and `best_pd`: the lowest of the recent months.
    `before` has the same firms' `CARRIED` columns, and `failed` is as `NewDefaults.around` gives it.
    """
    performing = now["pd"].to_numpy() < 1
    met: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for row, rule, note in _triggers(now, failed, grades, rules):
        if performing[row]:
            met[row].append((rule, note))
    table = pd.DataFrame(
        [(";".join(dict(found)), "; ".join(note for _, note in found)) for found in met.values()],
        index=now.index[list(met)],
        columns=["watch_rules", "watch_note"],
        dtype=TEXT,
    ).reindex(now.index)

    triggered, this_month = table["watch_rules"].notna(), month_name(month)
    before = before.astype({"watch": "boolean"} | dict.fromkeys(CARRIED[1:], TEXT))
    was_on = before["watch"].fillna(False).astype(bool)
    held = was_on & before["last_trigger"].gt(month_name(month - rules.clear_months)).fillna(False).astype(
        bool
    )
    on = (triggered | held) & performing
    waiting = before["last_trigger"][on & ~triggered]
    table.loc[waiting.index, "watch_note"] = [
        f"no rule met since {last}; leaves in {month_name(month_number(last) + rules.clear_months)}"
        for last in waiting
    ]
    columns = {
        "watch_since": before["watch_since"].where(was_on, this_month),
        "entered_by": before["entered_by"].where(was_on, table["watch_rules"]),
        "watch_rules": table["watch_rules"],
        "last_trigger": before["last_trigger"].mask(triggered, this_month),
        "watch_note": table["watch_note"],
    }
    return pd.DataFrame({"watch": on} | {name: values.where(on) for name, values in columns.items()})


def _triggers(
    now: pd.DataFrame, failed: pd.DataFrame, grades: dict[str, float], rules: Watchlist
) -> Iterator[tuple[int, str, str]]:
    """A row's number, a rule that it meets, and the facts in words."""
    pds, scale = now["pd"].to_numpy(), list(grades)
    if rules.grades_fallen:
        # Both PDs go on today's scale, so that a new scale moves no firm. A blank sorts last, and so never falls.
        grade, best = (np.searchsorted(list(grades.values()), of) for of in (pds, now["best_pd"]))
        for row in np.flatnonzero(grade - best >= rules.grades_fallen).tolist():
            yield row, "grades_fallen", f"grade fell from {scale[best[row]]} to {scale[grade[row]]}"
    if rules.pd:
        for row in np.flatnonzero(pds >= rules.pd).tolist():
            yield row, "pd", f"PD of {pds[row]:.1%}"
    if rules.days_past_due:
        late = now["days_past_due"].to_numpy()
        for row in np.flatnonzero(late >= rules.days_past_due).tolist():
            yield row, "days_past_due", f"{late[row]:.0f} days past due"
    for rule, role, least in (
        ("customer_default", CUSTOMER, rules.customer_share),
        ("supplier_default", SUPPLIER, rules.supplier_share),
        ("related_default", RELATED, rules.related and LEAST_RELATED_SHARE),
    ):
        # Shares are stored in single precision.
        large = failed[(failed["role"] == role) & (failed["share"] >= (least or np.inf) - 1e-6)]
        for found in large.groupby("row").head(MOST_NAMED).to_dict("records"):
            words = PARTY_WORDS[role].format_map(found)
            yield found["row"], rule, f"{words} defaulted on {found['default_date']:%Y-%m-%d}"
    if rules.cured:
        for row in np.flatnonzero(now["previous_grade"].isin([DEFAULT_GRADE])).tolist():
            yield row, "cured", "just out of default"
