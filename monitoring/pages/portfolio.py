"""The portfolio's page, and its tables as JSON can hold them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.pages import COLOURS, chart, render
from spillover.core.project import Project
from spillover.monitoring.pages.home import PORTFOLIO, write_home_page
from spillover.monitoring.pages.month import month_axis
from spillover.monitoring.portfolio.concentration import CUSTOMER, OWNERS, SUPPLIER
from spillover.monitoring.portfolio.figures import Portfolio, portfolio
from spillover.serving.ratings.watchlist import records

MOST_LISTED, MOST_SECTORS, MOST_MONTHS, MOST_NAMED = 10, 20, 24, 4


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
        pictures=_pictures(figures.tables["months"]),
    )
    write_home_page(project)
    return path


def summary(figures: Portfolio, most: int) -> dict[str, Any]:
    """What `portfolio --json` prints. It has the `most` largest of each kind of group and counterparty."""
    tables, rated, start = figures.tables, figures.rated, figures.start
    groups, outside = tables["groups"].groupby("kind").head(most), tables["counterparties"]
    members = (
        tables["members"].merge(groups[["kind", "party"]]).groupby(["kind", "party"])["firm_id"].agg(list)
    )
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


def _pictures(months: pd.DataFrame) -> list[tuple[str, str]]:
    if len(months) < 2:
        return []
    every = list(pd.period_range(months["month"].iloc[0], months["month"].iloc[-1], freq="M").astype(str))
    months, at, pictures = months.set_index("month").reindex(every), np.arange(len(every)), []
    for name, title in (("exposure", "Exposure"), ("expected_loss", "Expected loss")):
        performing = months[f"performing_{name}"]
        with chart(4.6, 2.4) as drawn:
            axes = drawn.axes
            axes.bar(at, performing, 0.7, color=COLOURS[0], label="Performing")
            axes.bar(at, months[name] - performing, 0.7, performing, color=COLOURS[3], label="In default")
            axes.set_title(title, loc="left")
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params(axis="y", nbins=4)
            month_axis(axes, every)
            axes.figure.legend(loc="outside upper right", ncols=2)
        pictures.append((f"{title} by month", drawn.source))
    return pictures
