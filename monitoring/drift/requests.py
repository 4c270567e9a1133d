"""What the endpoint was asked, against what the book later said of the same applications."""

from dataclasses import asdict
from datetime import date

import numpy as np
import pandas as pd

from spillover.data.parsing.own_dates import as_numbers
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.days import month_name
from spillover.monitoring.alerts import ALERT, WARNING, Alert, Check
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.inputs import score_drift
from spillover.serving.decision_log.decisions import read_decisions

LOGGED_SCORE = "logged pd"
# An export may round a figure.
TOLERANCE = 0.005
FEWEST_ALTERED = 5


def check_requests(context: MonthContext) -> Check:
    start, stop = (date.fromisoformat(f"{month_name(context.month + later)}-01") for later in (0, 1))
    logged = read_decisions(context.project, start, stop)
    # An application may be sent again as its form is corrected, and the last answer stands.
    logged = logged[logged["application_id"].isna() | ~logged.duplicated("application_id", keep="last")]
    fewest, alerts = context.policy.fewest_applications, []
    matched, altered = _altered(context, logged)
    for column, count in altered.items():
        if count >= max(FEWEST_ALTERED, context.policy.share_rise * matched):
            message = (
                f"{count:,} of {matched:,} logged requests gave a different {context.words(column)} "
                "than the book now has, so the model is trained on other values than it is asked about."
            )
            level = ALERT if matched >= fewest else WARNING
            alerts.append(Alert("request_mismatch", column, count / matched, message, level))
    pds = logged["pd"][(logged["model_version"] == context.version) & (logged["pd"] < 1)].to_numpy()
    drift = score_drift(context, LOGGED_SCORE, pds) if len(pds) else None
    if drift and (alert := drift.alert("score_drift", "the PD that the endpoint gave")):
        alerts.append(alert)
    figures = {
        "logged": len(logged),
        "matched": matched,
        "altered": altered,
        "drift": drift and asdict(drift),
    }
    lacking = f"The endpoint logged {len(logged)} applications of this month, and a verdict needs {fewest}."
    return Check(figures, alerts, lacking if len(logged) < fewest else "")


def _altered(context: MonthContext, logged: pd.DataFrame) -> tuple[int, dict[str, int]]:
    """How many requests have a row in the book, and how many of those differ in each column, most important first."""
    if not context.book.schema.has_application_ids or logged.empty:
        return 0, {}
    at = find_ids(logged["application_id"], context.book.applications["application_id"])
    requests, rows = logged["request"][at >= 0].tolist(), context.whole_rows(at[at >= 0])
    spec, altered = context.bundle.spec.underived, {}
    for column in (*spec.numbers, *spec.categories):
        if column.table != "applications":
            continue
        given = np.array([column.name in request for request in requests], bool)
        kind = context.bundle.inputs.types[column.name]
        sent = np.array([request.get(column.name) for request in requests], object)
        if kind == "day":
            # A version that did not read the field has logged it as it came.
            days = pd.to_datetime(pd.Series(sent).astype(str).str[:10], errors="coerce", format="ISO8601")
            same = np.isclose(as_numbers(days.to_numpy("M8[D]")), rows[column.name], rtol=0, equal_nan=True)
        elif column in spec.numbers:
            same = np.isclose(sent.astype(float), rows[column.name], rtol=TOLERANCE, atol=0, equal_nan=True)
        else:
            same = sent == rows[column.name].to_numpy(object, na_value=None)
        if count := int((given & ~same).sum()):
            altered[column.name] = count
    ranked = sorted(altered, key=lambda name: -context.reference.importance.get(name, 0))
    return len(requests), {name: altered[name] for name in ranked}
