"""The distributions that a record has judged, by name."""

from typing import Any

from spillover.monitoring.months import Month

# In capitals, since no column of the lender's is.
PD, LOGGED_PD = "PD", "LOGGED_PD"
_SCORES = {PD: ("scores", "probability of default"), LOGGED_PD: ("requests", "PD that the endpoint gave")}
_KINDS = (
    "feature_drift",
    "network_drift",
    "missing_values",
    "new_category",
    "column_gone",
    "request_mismatch",
)


def watched(month: Month) -> dict[str, dict[str, Any]]:
    """Each is a `ColumnDrift` with its `words`. The PDs come first, then the columns in order of importance."""
    checks = month["checks"]
    scores = {
        name: drift | {"column": name, "words": words}
        for name, (check, words) in _SCORES.items()
        if (drift := checks.get(check, {}).get("drift"))
    }
    return scores | {drift["column"]: drift for drift in checks["columns"]["columns"]}


def subject(kind: str, column: str | None) -> str | None:
    """The name of the distribution that an alert is about. Other alerts name a table, or nothing."""
    if kind in ("score_drift", "concentration"):
        return PD if column == "pd" else LOGGED_PD
    return column if kind in _KINDS else None
