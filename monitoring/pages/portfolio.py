"""The portfolio's page, and its tables as JSON can hold them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core import charts
from spillover.core.charts import Spec
from spillover.core.pages import render
from spillover.core.project import Project
from spillover.models.calibration import DEFAULT_GRADE
from spillover.monitoring.pages.home import PORTFOLIO, write_home_page
from spillover.monitoring.portfolio.concentration import CUSTOMER, OWNERS, SUPPLIER
from spillover.monitoring.portfolio.figures import Portfolio, portfolio
from spillover.serving.ratings.watchlist import records

MOST_LISTED, MOST_SECTORS, MOST_MONTHS, MOST_NAMED = 10, 20, 24, 4
# The red, green and blue of the best grade, a middle one and the worst.
GRADE_STOPS = np.array([(35, 134, 90), (232, 190, 60), (214, 72, 62)])
DEFAULT_COLOUR = "#5c1224"
SHORT_AMOUNTS = {"labelExpr": "replace(format(datum.value, '~s'), 'G', 'B')"}


def keep_current(project: Project) -> Path:
    """Write the latest month's page under its standing name, and the home page that links to it."""
    return write_page(project, portfolio(project), standing=True)


def write_page(project: Project, figures: Portfolio, standing: bool) -> Path:
    """Any page but the `standing` one is named after its month."""
    path = project.reports / (PORTFOLIO if standing else f"portfolio-{figures.rated.month}.html")
    render(
        project,
        "monitoring/portfolio.html",
        path,
        **summary(figures, MOST_LISTED),
        settings=project.settings.concentration,
        horizon=figures.rated.settings["target"]["horizon_months"],
        most={"sectors": MOST_SECTORS, "months": MOST_MONTHS, "named": MOST_NAMED},
        trends=trend_charts(figures.tables["months"]),
    )
    write_home_page(project)
    return path


def summary(figures: Portfolio, most: int) -> dict[str, Any]:
    """What `portfolio --json` prints. It has the `most` largest of each kind of group and counterparty."""
    tables, rated, start = figures.tables, figures.rated, figures.start
    groups, outside = tables["groups"].groupby("kind").head(most), tables["counterparties"]
    members = tables["members"][tables["members"]["party"].isin(groups["party"])]
    members = members.groupby(["kind", "party"])["firm_id"].agg(list)
    moves = start and {
        "from": start.month,
        "from_version": start.version,
        "borrowers": tables["migration"].set_index("from").to_dict("index"),
        "exposure": tables["migration_exposure"].set_index("from").to_dict("index"),
    }
    return {
        "month": rated.month,
        "as_of": rated.as_of,
        "version": rated.version,
        "total": records(tables["months"].tail(1))[0],
        "by": figures.by,
        **{name: records(tables.get(name, pd.DataFrame())) for name in ("months", "grades", "sectors")},
        "migration": moves,
        "largest": records(tables["largest"].head(most)),
        "groups": [row | {"members": members[row["kind"], row["party"]]} for row in records(groups)],
        "nominees": records(tables["nominees"].head(most)),
        "counterparties": records(outside.groupby("role").head(most)),
        "counts": {
            "groups": {kind: int((tables["groups"]["kind"] == kind).sum()) for kind in (OWNERS, CUSTOMER)},
            "counterparties": {role: int((outside["role"] == role).sum()) for role in (CUSTOMER, SUPPLIER)},
            "nominees": len(tables["nominees"]),
        },
    }


def trend_charts(months: pd.DataFrame) -> list[Spec]:
    """Of the table `months`. One month makes no trend."""
    if len(months) < 2:
        return []
    x, specs = charts.months(months["month"].tolist()), []
    for name, title in (("exposure", "Exposure"), ("expected_loss", "Expected loss")):
        performing = months[f"performing_{name}"]
        parts = {"Performing": performing, "In default": months[name] - performing}
        bars = charts.layer(
            "bar",
            pd.concat(months[["month"]].assign(borrowers=part, amount=of) for part, of in parts.items()),
            x=x | {"scale": x["scale"] | {"paddingInner": 0.3}},
            y=charts.number("amount", format=",.0f", axis=SHORT_AMOUNTS),
            color=charts.series("borrowers", dict(zip(parts, (charts.BLUE, DEFAULT_COLOUR), strict=True))),
            order={"field": "borrowers", "sort": "descending"},
        )
        specs.append(charts.chart(f"{title} by month", bars))
    return specs


def grades_chart(grades: pd.DataFrame) -> Spec:
    """Of the table `grades`."""
    bars = charts.layer(
        {"type": "bar", "cornerRadiusEnd": 2},
        grades[["grade", "share"]],
        x=charts.category("grade", scale={"paddingInner": 0.3}),
        y=charts.number("share", format=".1~%"),
        color=charts.series("grade", grade_colours(grades["grade"].tolist())) | {"legend": None},
    )
    return charts.chart("Share of exposure by grade", bars, height=204)


def grade_colours(grades: list[str]) -> dict[str, str]:
    """`grades` have the best first."""
    performing = [grade for grade in grades if grade != DEFAULT_GRADE]
    places = np.linspace(0, len(GRADE_STOPS) - 1, len(performing))
    mixed = np.transpose([np.interp(places, range(len(part)), part) for part in GRADE_STOPS.T]).astype(int)
    colours = ["#{:02x}{:02x}{:02x}".format(*colour) for colour in mixed]
    return dict(zip(performing, colours, strict=True)) | {DEFAULT_GRADE: DEFAULT_COLOUR}
