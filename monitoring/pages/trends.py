"""A figure month by month, in which a promotion cannot pass for a recovery."""

from collections.abc import Callable, Sequence
from typing import Any

from spillover.core import charts
from spillover.monitoring import months

Point = dict[str, Any]
# The format of each of a record's figures that has a trend, and where its guide lies.
FIGURES: dict[str, tuple[str, float | None]] = {
    "alerts": (",d", None),
    "mean_pd": (".2~%", None),
    "score_psi": (".2f", None),
    "unlinked": (".1~%", None),
    "early_defaults": (".2~f", 1),
    "mature_defaults": (".2~f", 1),
    "auc": (".2f", None),
}


def figure_chart(
    records: Sequence[months.Month], name: str, href: Callable[[Point], str] | None = None
) -> charts.Spec | None:
    """The trend of one of the `FIGURES`."""
    format, guide = FIGURES[name]
    if name == "score_psi" and records:
        guide = records[-1]["thresholds"]["psi_alert"]
    points = months.trend(records, lambda record: months.figures_of(record)[name])
    return trend_chart(months.TRENDS[name], points, format, guide, href, zero=name != "auc")


def trend_chart(
    title: str,
    points: Sequence[Point],
    format: str,
    guide: float | None = None,
    href: Callable[[Point], str] | None = None,
    zero: bool = True,
) -> charts.Spec | None:
    """`points` are from `months.trend`. Each version has its own line and colour. None if no point has a value."""
    if all(point["value"] is None for point in points):
        return None
    rows = [point | {"name": f"Version {point['version']}", "href": href and href(point)} for point in points]
    x = charts.months([point["month"] for point in points])
    # Bands, so that a change of version can be drawn between two months.
    x["scale"]["type"] = "band"
    y = charts.number("value", format=format, scale={"zero": zero})
    if format == ",d":
        y["axis"]["tickMinStep"] = 1
    colour, several = charts.series("name"), len({row["name"] for row in rows}) > 1
    shared = {"x": x, "y": y, "color": colour | ({} if several else {"legend": None})}
    tooltip = charts.tooltip(x, charts.category("version"), y)
    starts = {row["line"]: row for row in reversed(rows) if row["line"] != rows[0]["line"]}
    changes = [{"month": row["month"], "label": f"to version {row['version']}"} for row in starts.values()]
    before = {"x": x | {"bandPosition": 0}}
    label = {"type": "text", "align": "right", "baseline": "bottom", "dy": -3, "y": 0, "fontSize": 10}
    marks = [
        charts.layer({"type": "rule", "color": charts.INK, "strokeDash": [2, 2]}, changes, **before),
        charts.layer(label | {"color": charts.INK}, changes, text={"field": "label"}, **before),
    ]
    return charts.chart(
        title,
        *marks * bool(changes),
        charts.layer({"type": "line", "tooltip": False}, rows, detail={"field": "line"}, **shared),
        *([] if guide is None else [charts.guide(y=guide)]),
        charts.layer(
            "point", rows, tooltip=tooltip, **shared, **({"href": {"field": "href"}} if href else {})
        ),
        width=280,
        height=130,
    )
