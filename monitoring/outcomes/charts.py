"""The charts of outcomes, which the monthly report and the Performance screen share."""

from typing import Any

from spillover.core import charts
from spillover.core.charts import Spec
from spillover.monitoring.months import Month
from spillover.monitoring.statistics import jeffreys_interval

EXPECTED, OBSERVED, OUTSIDE = "Expected", "Observed", "Outside the band"
ESTIMATED = {"default_rate": ("Default rate", ".1%"), "auc": ("AUC", ".2f")}


def outcome_charts(month: Month) -> dict[str, list[Spec]]:
    """Those that the record has the figures for. Release 0.1.0 stored no estimates and no vintages."""
    early, cohorts = (month["checks"].get(name, {}) for name in ("early", "cohorts"))
    estimates, vintages = month.get("estimates"), month.get("vintages")
    return {
        "estimates": [_estimate(estimates, figure) for figure in ESTIMATED] if estimates else [],
        "vintages": [_vintages(vintages)] if vintages else [],
        "early": [_early(early)] if "curves" in early else [],
        "cohorts": [_calibration(cohorts["grades"])] if "grades" in cohorts else [],
    }


def _estimate(estimates: list[dict[str, Any]], figure: str) -> Spec:
    words, format = ESTIMATED[figure]
    rows = [{"month": of["month"], **of[figure]} for of in estimates]
    seen = [
        row | {"figure": OUTSIDE if row["outside"] else OBSERVED}
        for row in rows
        if row["observed"] is not None
    ]
    x, scale = charts.months([row["month"] for row in rows]), {"zero": figure != "auc"}
    colours = {EXPECTED: charts.BLUE, OBSERVED: charts.INK, OUTSIDE: charts.RED}
    colour = charts.series("figure", colours, symbolOpacity=1)
    return charts.chart(
        f"{words} of each month's cohort",
        charts.layer(
            {"type": "area", "opacity": 0.13},
            rows,
            x=x,
            y=charts.number("low", None, format, scale=scale),
            y2={"field": "high"},
        ),
        charts.layer(
            {"type": "line", "point": {"size": 14}},
            [row | {"figure": EXPECTED} for row in rows],
            x=x,
            y=charts.number("expected", None, format),
            color=colour,
        ),
        charts.layer("point", seen, x=x, y=charts.number("observed", None, format), color=colour),
        height=220,
    )


def _curves(curves: list[dict[str, Any]], colour: Spec) -> Spec:
    rows = [
        {"cohort": curve["cohort"], "loans": curve["loans"], "age": age, "defaulted": rate}
        for curve in curves
        for age, rate in enumerate(curve["rates"])
    ]
    return charts.layer(
        {"type": "line", "point": {"size": 14}},
        rows,
        x=charts.number("age", "Months on book", "d", axis={"tickMinStep": 1}, scale={"nice": False}),
        y=charts.number("defaulted", None, ".1%"),
        color=colour,
        detail={"field": "loans", "title": "Size"},
    )


def _vintages(vintages: list[dict[str, Any]]) -> Spec:
    """The four newest cohorts stand out against the older ones, which fade with age."""
    shades = [charts.RED, charts.ORANGE, charts.GREEN, charts.BLUE]
    shades += [f"hsl(215, 14%, {min(48 + 5 * age, 85)}%)" for age in range(len(vintages))]
    colours = dict(zip((curve["cohort"] for curve in reversed(vintages)), shades, strict=False))
    curves = _curves(vintages, charts.series("cohort", colours, columns=4))
    return charts.chart("Cumulative default rate of each cohort", curves, width=520, height=240)


def _early(early: dict[str, Any]) -> Spec:
    expected = {"cohort": "Expected from the PDs", "loans": early["loans"], "rates": early["expected_curve"]}
    curves = [expected, *early["curves"]]
    colours = dict(zip((curve["cohort"] for curve in curves), [charts.INK, *charts.COLOURS], strict=False))
    colour = charts.series("cohort", colours, columns=2)
    dashed = _curves([expected], colour)
    dashed["mark"] |= {"strokeDash": [5, 4], "point": False}
    title = "Share of each young cohort known to have defaulted"
    return charts.chart(title, dashed, _curves(early["curves"], colour), width=520, height=240)


def _calibration(grades: list[dict[str, Any]]) -> Spec:
    rows = []
    for grade in grades:
        rate = grade["default_rate"]
        # A sampled book's rows stand for more loans, and it is their defaults that set the interval's width.
        low, high = jeffreys_interval(grade["defaults"] / rate if rate else grade["loans"], grade["defaults"])
        rows.append({**grade, "low": float(low), "high": float(high)})
    x, observed = charts.category("grade", "Grade"), "Default rate, with its 95% interval"
    colour = charts.series("figure", {"Mean PD": "#a9c4ea", observed: charts.INK}, columns=1)
    return charts.chart(
        "Mature cohorts by grade",
        charts.layer(
            {"type": "bar", "width": {"band": 0.6}},
            [row | {"figure": "Mean PD"} for row in rows],
            x=x,
            y=charts.number("mean_pd", None, ".1%"),
            color=colour,
        ),
        charts.layer(
            {"type": "rule", "color": charts.INK},
            rows,
            x=x,
            y=charts.number("low", None, ".1%"),
            y2={"field": "high"},
        ),
        charts.layer(
            "point",
            [row | {"figure": observed} for row in rows],
            x=x,
            y=charts.number("default_rate", None, ".1%"),
            color=colour,
        ),
        height=220,
    )
