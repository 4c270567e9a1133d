"""A stress test's figures, as JSON can hold them."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.days import month_name
from spillover.monitoring.stress import SHARE, Stress
from spillover.monitoring.validation.rows import reads_network

CAVEAT = (
    "These changes are the model's association between neighbours' defaults and risk, not a causal estimate."
)
MOST_LISTED, MOST_NAMED = 25, 3
# A PD that changes by less has only been rounded differently.
MOVED = 1e-6
# A smaller share of a firm's related companies comes from a nominee.
LEAST_RELATED = 0.01
# The share of its receipts that makes a firm depend on the defaulted ones.
DEPENDENT = 0.5
RECEIPTS, RELATED = SHARE + names.PAYER, SHARE + names.CO_OWNED
FIELDS = (
    "firm_id",
    "exposure",
    "pd_before",
    "pd_after",
    "change",
    "grade_before",
    "grade_after",
    "added_loss",
)


def summary(stress: Stress) -> dict[str, Any]:
    borrowers = stress.borrowers
    shocked, near = borrowers[borrowers["shocked"]], borrowers[borrowers["neighbour"]]
    failed, tied, rounds = stress.in_default, most_exposed(stress), _rounds(stress)
    standing = float((failed["exposure"] * failed["lgd"]).sum())
    receipts = stress.outsiders.get(RECEIPTS, pd.Series(dtype=float))
    return {
        "version": stress.version.version,
        "month": month_name(stress.month),
        "defaulted": len(stress.defaulted),
        "already_in_default": int(stress.earlier["in_default"].sum()),
        "reads_network": reads_network(stress.bundle),
        "warning": _warning(stress),
        "remarks": _remarks(stress),
        "note": CAVEAT,
        "loss": {
            "exposure": float(borrowers["exposure"].sum() + failed["exposure"].sum()),
            "before": float(borrowers["loss_before"].sum()) + standing,
            "after": float(borrowers["loss_after"].sum()) + standing,
            "added": float(borrowers["added_loss"].sum()),
            "direct": float(shocked["added_loss"].sum()),
            "contagion": float(borrowers["added_loss"][~borrowers["shocked"]].sum()),
            "error": _standard_error(stress.losses[-1]),
        },
        "rounds": rounds,
        "draws": stress.losses.shape[1],
        "seed": stress.seed,
        "shocked": totals(shocked),
        "neighbours": totals(near),
        "dependents": totals(near[near[RECEIPTS] >= DEPENDENT] if RECEIPTS in near else near.head(0)),
        "others": totals(borrowers[~borrowers["neighbour"] & ~borrowers["shocked"]]),
        "in_default": {
            "borrowers": len(failed),
            "exposure": float(failed["exposure"].sum()),
            "loss": standing,
        },
        "unscored_neighbours": stress.unscored,
        "unscored_dependents": [
            {"firm_id": firm, "share": share, "in_default": bool((failed["firm_id"] == firm).any())}
            for firm, share in receipts[receipts >= DEPENDENT].nlargest(MOST_LISTED).items()
        ],
        "tied": len(tied),
        "most_exposed": _listed(tied),
        "largest_losses": _listed(tied[tied["change"] > MOVED].sort_values("added_loss", ascending=False)),
        "largest_shocked": _listed(shocked.sort_values("added_loss", ascending=False)),
    }


def most_exposed(stress: Stress) -> pd.DataFrame:
    """The borrowers with a tie to the shock, whatever the model makes of it.

    Those that lose most of their receipts come first, since a firm's only known supplier or owner is often a small tie.
    """
    near = stress.borrowers[stress.borrowers["neighbour"]]
    shares = near[[name for name in near if name.startswith(SHARE)]]
    shares = shares.reindex(columns=shares.columns.union([RECEIPTS, RELATED]), fill_value=0.0).round(6)
    shares[RELATED] = shares[RELATED].where(shares[RELATED] >= LEAST_RELATED, 0.0)
    keys = pd.DataFrame(
        {
            "receipts": shares[RECEIPTS].where(shares[RECEIPTS] >= DEPENDENT, 0.0),
            "share": shares.max(axis=1),
            "exposure": near["exposure"],
        }
    )
    return near.loc[keys[keys["share"] > 0].sort_values(list(keys), ascending=False).index]


def totals(rows: pd.DataFrame) -> dict[str, Any]:
    means = {name: float(rows[name].mean()) if len(rows) else None for name in ("pd_before", "pd_after")}
    return {
        "borrowers": len(rows),
        **means,
        "downgraded": int(((rows["grade_after"] != rows["grade_before"]) & (rows["change"] > 0)).sum()),
        "extra_defaults": float(rows["change"].sum()),
        **{name: float(rows[name].sum()) for name in ("exposure", "loss_before", "loss_after", "added_loss")},
    }


def _listed(rows: pd.DataFrame) -> list[dict[str, Any]]:
    shares = [column for column in rows if column.startswith(SHARE)]
    return [
        {key: row[key] for key in FIELDS}
        | {"shares": {name.removeprefix(SHARE): row[name] for name in shares if row[name] > 0}}
        for row in rows.head(MOST_LISTED).to_dict("records")
    ]


def _rounds(stress: Stress) -> list[dict[str, Any]]:
    """What each round adds. Round 0 is the shocked borrowers' own default."""
    rows, count = stress.borrowers, len(stress.losses)
    pds = [rows["pd_before"], rows["pd_before"].mask(rows["shocked"], 1.0)]
    pds += [rows[f"pd_round_{number + 1}"] for number in range(count)]
    errors = [0.0, 0.0, *map(_standard_error, np.diff(stress.losses, axis=0))]
    return [
        {
            "round": number,
            "extra_defaults": float(rise.sum()),
            "added_loss": float(rise @ (rows["exposure"] * rows["lgd"]).to_numpy(float)),
            "error": errors[number],
        }
        for number, rise in enumerate(np.diff(np.array(pds, float), axis=0))
    ]


def _standard_error(draws: np.ndarray) -> float:
    return float((draws - draws[0]).std(ddof=1) / np.sqrt(len(draws))) if len(draws) > 1 else 0.0


def _remarks(stress: Stress) -> list[str]:
    earlier, found = stress.earlier, []

    def some(rows: pd.DataFrame) -> str:
        listed = ", ".join(
            row.firm_id + f" ({row.date})" * pd.notna(row.date) for row in rows.head(MOST_NAMED).itertuples()
        )
        return listed + f" and {len(rows) - MOST_NAMED:,} more" * (len(rows) > MOST_NAMED)

    if 0 < earlier["in_default"].sum() < len(stress.defaulted):
        found.append(f"In default already, which adds nothing: {some(earlier[earlier['in_default']])}.")
    if not earlier["in_default"].all():
        found.append(
            f"Defaulted before and recovered: {some(earlier[~earlier['in_default']])}. "
            "The model counts those defaults already, so to the neighbours they only become recent."
        )
    if not stress.in_money:
        found.append("The book has no amounts, so each loan counts as 1. Set `amount` under [borrowers].")
    if not stress.version.portfolio:
        found.append(
            f"Version {stress.version.version} is an application model, so each borrower is scored "
            "as if it applied for its latest loan again."
        )
    return found


def _warning(stress: Stress) -> str | None:
    earlier, rows = stress.earlier, stress.borrowers[~stress.borrowers["shocked"]]
    if earlier["in_default"].sum() == len(stress.defaulted):
        firm, since = earlier.iloc[0][["firm_id", "date"]]
        who = (
            f"{firm} has been in default since {since}"
            if pd.notna(since)
            else f"{firm} is in default already"
        )
        if len(earlier) > 1:
            who = f"All {len(earlier):,} firms are in default already"
        return f"{who}, so nothing changes: today's PDs allow for that."
    start = f"At the start of {month_name(stress.month)}"
    if stress.borrowers.empty:
        return f"{start}, no firm that was not in default owed anything."
    model = f"Version {stress.version.version} ({stress.version.model})"
    unmoved = "That is a limit of the model, and no sign that the neighbours are safe."
    if not reads_network(stress.bundle):
        return (
            f"{model} reads no network, so no other borrower's PD changes. {unmoved} "
            "Name a version that reads it with --version."
        )
    spec = stress.bundle.spec
    if names.DEFAULTED not in spec.neighbour_figures and "defaults" not in map(
        names.measure_of, spec.network
    ):
        return (
            f"{model} reads the network, but too few neighbours' defaults were known in its training window "
            f"for it to learn from them. {unmoved}"
        )
    if not rows["neighbour"].any():
        return f"{start}, no other borrower traded with these firms or was linked to them."
    if not (rows["change"].abs() > MOVED).any():
        return f"{model} reads the network, but has learned nothing from these defaults. {unmoved}"
    if rows.loc[rows["neighbour"], "change"].mean() < 0:
        return f"{model} lowers the neighbours' PDs on average, so it has not learned contagion. {unmoved}"
    if rows["added_loss"].sum() < 0:
        return f"{model} lowers some PDs after these defaults, so the loss through contagion is negative. {unmoved}"
    return None
