"""The charts of drift, which the month's report and the Drift screen share."""

from collections.abc import Callable, Sequence
from typing import Any

from spillover.core import charts
from spillover.core.charts import chart_label
from spillover.monitoring.alerts import ALERT, WARNING
from spillover.monitoring.months import Month
from spillover.monitoring.outcomes.charts import outcome_charts
from spillover.monitoring.pages.trends import figure_chart

THIS_MONTH = "this month"
MOST_EFFECTS = 8
# For an alert that is about no column: the figure whose trend bears on it, and its group of `outcome_charts`.
EVIDENCE = {
    "unlinked_firms": ("unlinked", ""),
    "early_defaults": ("early_defaults", "early"),
    "calibration": ("mature_defaults", "cohorts"),
    "auc_fall": ("auc", "cohorts"),
}


def bins_chart(title: str, drift: dict[str, Any]) -> charts.Spec:
    """A `ColumnDrift`'s shares in the bins that were frozen at training."""
    used = [
        bin for bin in zip(drift["bins"], drift["expected"], drift["actual"], strict=True) if any(bin[1:])
    ]
    labels, before, now = zip(*used, strict=True)
    return _paired(title, labels, {drift["baseline"]: before, THIS_MONTH: now})


def grades_chart(scores: dict[str, Any]) -> charts.Spec:
    sides = {
        "validation and test windows": scores["initial_grades"],
        THIS_MONTH: list(scores["grades"].values()),
    }
    return _paired("Share of each grade", list(scores["grades"]), sides)


def series_chart(months: list[str], series: dict[str, Any]) -> charts.Spec:
    """A feed's total by month, over the band of its usual range."""
    rows = [{"month": month, "value": value} for month, value in zip(months, series["values"], strict=True)]
    format = ".1%" if series["kind"] == "edge_churn" else ",.0f"
    large = (series["high"] or 0) >= 100_000
    y = charts.number("value", format=format, axis={"format": "~s"} if large else {})
    shared = {"x": charts.months(months), "y": y}
    band = charts.layer(
        {"type": "rect", "color": charts.GREY, "opacity": 0.25, "tooltip": False},
        [{"value": series["low"], "high": series["high"]}],
        y=y,
        y2={"field": "high"},
    )
    moved = charts.layer({"type": "point", "color": charts.RED, "size": 80}, rows[-1:], **shared)
    return charts.chart(
        heading(series["words"].split(" (")[0]),
        *[band] * (series["low"] is not None),
        charts.layer({"type": "line", "point": {"size": 14}}, rows, **shared),
        *[moved] * (series["status"] in (ALERT, WARNING)),
        width=290,
        height=110,
    )


def effects_chart(
    columns: Sequence[dict[str, Any]], href: Callable[[dict[str, Any]], str] | None = None
) -> charts.Spec | None:
    """The columns that moved the mean PD most. None for a record that has no effects."""
    moved = sorted(
        (drift for drift in columns if drift.get("effect")), key=lambda drift: -abs(drift["effect"])
    )
    rows = [
        {
            "column": drift["column"],
            "meaning": drift["words"],
            "effect": 100 * drift["effect"],
            "href": href and href(drift),
        }
        for drift in moved[:MOST_EFFECTS]
    ]
    if not rows:
        return None
    effect = charts.number("effect", "Percentage points", "+.2f")
    bars = charts.effect_bars(
        rows,
        charts.category("column", axis={"labelLimit": 200}),
        effect,
        tooltip=charts.tooltip(charts.category("meaning"), effect),
        **({"href": {"field": "href"}} if href else {}),
    )
    return charts.chart("What moved the mean PD", bars, height={"step": 26})


def evidence(records: Sequence[Month], month: Month, kind: str, table: str | None) -> list[charts.Spec]:
    """The charts behind an alert about outcomes, links or a feed."""
    if kind in EVIDENCE:
        figure, group = EVIDENCE[kind]
        return [*filter(None, [figure_chart(records, figure)]), *outcome_charts(month).get(group, [])]
    network = month["checks"].get("network", {})
    feeds = [series for series in network.get("series", []) if series["table"] == table]
    return [series_chart(network["months"], series) | {"height": 180} for series in feeds]


def heading(words: str) -> str:
    """Short enough for a chart's title."""
    return chart_label(words[:1].upper() + words[1:], 52)


def _paired(title: str, labels: Sequence[str], sides: dict[str, Sequence[int]]) -> charts.Spec:
    # Two bins may round to one label, so each has its place in front, which the axis leaves out.
    rows = [
        {"place": f"{at:02}{label}", "bin": label, "side": side, "share": count / sum(counts), "rows": count}
        for side, counts in sides.items()
        for at, (label, count) in enumerate(zip(labels, counts, strict=True))
    ]
    bars = charts.layer(
        "bar",
        rows,
        y=charts.category("place", axis={"labelExpr": "slice(datum.label, 2)", "labelLimit": 130}),
        yOffset={"field": "side", "sort": None},
        x=charts.number("share", format=".0%"),
        color=charts.series("side", dict(zip(sides, (charts.GREY, charts.BLUE), strict=True))),
        tooltip=charts.tooltip(
            charts.category("bin"),
            charts.category("side", "Rows of"),
            charts.number("share", format=".1%"),
            charts.number("rows"),
        ),
    )
    return charts.chart(title, bars, width=230, height=max(22 * len(labels), 90))
