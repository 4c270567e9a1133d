"""Whether the feeds still flow, and the network keeps its shape."""

import numpy as np

from spillover.data.coverage import Coverage, feed_coverage
from spillover.features import names
from spillover.features.days import first_day, month_name, to_day
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Alert, Check
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.psi import share_rose
from spillover.monitoring.drift.series import MONTHS, Series, monthly_series
from spillover.monitoring.reference import unlinked_counts

UNLINKED = 0


def check_network(context: MonthContext) -> Check:
    every = list(monthly_series(context.stored, context.as_of, context.month))
    chance = context.policy.significance / (len(every) + 1)
    feeds = feed_coverage(context.stored, context.as_of).feeds
    rows, alerts = [], []
    for series in every:
        side, low, high = series.verdict(context.policy, chance)
        alert = _alert(series, side, low, high)
        feed = feeds.get(series.table)
        covered = feed is None or to_day(feed.complete_through) + 1 >= first_day(context.month + 1)
        if feed and not covered and feed.basis != "sparse":
            # Its totals fall short because it stopped, which is reported once.
            alert = _stopped(series.table, feed, series.values[-1]) if series.kind == "feed" else None
        alerts += [alert] if alert else []
        status = alert.level if alert else INSUFFICIENT if np.isnan(low) or not high or not covered else OK
        shown = {name: getattr(series, name) for name in ("kind", "table", "words", "values")}
        rows.append(shown | {"low": low, "high": high, "status": status})
    months = [month_name(month) for month in range(context.month - MONTHS + 1, context.month + 1)]
    figures: dict = {
        "months": months,
        "series": rows,
        "unlinked": None,
        "initial_unlinked": None,
        "degrees": [],
    }
    if context.bundle.spec.relations and len(context.rows):
        before, now = np.array(context.reference.unlinked), unlinked_counts(context.current)
        initial, share = before[UNLINKED] / before.sum(), now[UNLINKED] / now.sum()
        if share_rose(before, now, UNLINKED, context.policy.share_rise, chance) and not context.too_few:
            firms = "borrowers" if context.portfolio else "applicants"
            message = f"{share:.0%} of {firms} have no known link, against {initial:.0%} at training."
            alerts.insert(0, Alert("unlinked_firms", None, share, message))
        degrees = [
            {"column": name, "words": context.words(name), "mean": context.current.column(name).mean()}
            for name in context.bundle.spec.network
            if name.startswith(names.DEGREE)
        ]
        figures |= {"unlinked": share, "initial_unlinked": initial, "degrees": degrees}
    judged = any(row["status"] != INSUFFICIENT for row in rows)
    return Check(figures, alerts, "" if judged else "No feed covers this month and enough earlier ones.")


def _stopped(table: str, feed: Coverage, rows: float) -> Alert:
    message = f"The {table} feed has stopped: it is complete only through {feed.complete_through}."
    return Alert("feed_stopped", table, rows, message)


def _alert(series: Series, side: int, low: float, high: float) -> Alert | None:
    value, spec = series.values[-1], ".1%" if series.kind == "edge_churn" else ",.0f"
    usual = f"{low:{spec}} to {high:{spec}}"
    if series.kind == "feed" and side < 0 and not value:
        message = f"The {series.table} feed has stopped: no rows this month, against {usual} a month before."
        return Alert("feed_stopped", series.table, 0, message)
    # More rows, or fewer changes of partner, harm no score. A stopped feed is reported once.
    if not side or not value or (series.kind, side) in (("feed", 1), ("edge_churn", -1)):
        return None
    # Fewer defaults are good news, and the latest month's are still coming in.
    if series.table == "defaults":
        return None
    message = f"{series.words.capitalize()}: {value:{spec}} this month, against {usual} in the past year."
    # Fewer applications or new accounts may be just a slow month's business.
    level = WARNING if series.table in ("applications", "aliases") else ALERT
    return Alert("feed_fell" if series.kind == "feed" else series.kind, series.table, value, message, level)
