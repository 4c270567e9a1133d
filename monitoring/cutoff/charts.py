"""The bad rate and the profit against the approval rate."""

from spillover.core import charts
from spillover.core.charts import Spec
from spillover.monitoring.cutoff.totals import Figures

OBSERVED, BOOKED, ALL = "Observed, booked", "Expected, booked", "Expected, booked or not"


def curve_charts(analysis: Figures) -> list[Spec]:
    profit = "Profit" if analysis["has_amounts"] else "Profit, with each loan as 1,"
    return [
        _curve(analysis, "bad_rate", "Bad rate of the approved", ".1%"),
        _curve(analysis, "profit", f"{profit} over {analysis['horizon_months']} months", ".3~s"),
    ]


def _curve(analysis: Figures, figure: str, title: str, format: str) -> Spec:
    """The screen's slider moves the dashed line, through the parameter `approved`."""
    colours = {OBSERVED: charts.INK, BOOKED: charts.BLUE} | (
        {ALL: charts.ORANGE} if analysis["not_booked"] else {}
    )
    rows = [
        {
            "approval_rate": point["approval_rate"],
            "cutoff": point["cutoff"],
            "basis": basis,
            figure: of[figure],
        }
        for point in analysis["curve"]
        for basis, of in zip(
            colours, (point["observed"], point["expected"]["booked"], point["expected"]["all"]), strict=False
        )
    ]
    lines = charts.layer(
        {"type": "line", "point": {"opacity": 0}},
        rows,
        x=charts.number("approval_rate", "Approval rate", ".0%"),
        y=charts.number(figure, None, format),
        color=charts.series("basis", colours, columns=2, symbolOpacity=1),
        tooltip=[
            {"field": "basis", "title": "Basis"},
            {"field": "cutoff", "title": "Cut-off", "format": ".2%"},
            {"field": "approval_rate", "title": "Approval rate", "format": ".1%"},
            {"field": figure, "title": title, "format": format},
        ],
    )
    marker = charts.guide(x=0) | {"encoding": {"x": {"datum": {"expr": "approved"}, "type": "quantitative"}}}
    approved = {"name": "approved", "value": analysis["at"]["approval_rate"]}
    return charts.chart(title, lines, marker, height=220, params=[approved])
