"""A stress test's page and rows."""

import re
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.files import digest
from spillover.core.pages import COLOURS, chart, chart_label, render, static_tables
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.features import names
from spillover.features.days import month_name
from spillover.monitoring.pages.home import HOME, write_home_page
from spillover.monitoring.stress import SHARE, Stress
from spillover.monitoring.stress_summary import most_exposed, summary, totals
from spillover.serving.reasons.wording import PARTIES, parties

MOST_DRAWN, MOST_NAMED = 12, 12
# In bytes, well within any file system's limit.
LONGEST_NAME = 120


def publish(project: Project, stress: Stress, scenario: str) -> dict[str, Any]:
    """Write the page and the rows under reports/. Gives what `stress --json` prints."""
    borrowers, mark = stress.borrowers, digest(stress.defaulted)
    stem, tied = _stem(project, stress, scenario, mark), most_exposed(stress)
    result = summary(stress) | {
        "scenario": scenario,
        "static_tables": sorted({*stress.bundle.schema.static, *static_tables(project)}),
        "report": str(project.reports / f"{stem}.html"),
        "rows": str(project.reports / f"{stem}.csv"),
    }
    relations = {
        name.removeprefix(SHARE): borrowers[borrowers[name] > 0]
        for name in borrowers
        if name.startswith(SHARE)
    }
    render(
        project,
        "monitoring/stress.html",
        project.reports / f"{stem}.html",
        **result | {"rows": f"{stem}.csv"},
        mark=mark,
        model=stress.version.model,
        horizon=project.settings.target.horizon_months,
        named=stress.defaulted[:MOST_NAMED],
        words={relation: parties(relation, project.settings.labels) for relation in relations},
        by_relation={relation: totals(rows) for relation, rows in relations.items() if len(rows)},
        picture=_picture(stress.ties, tied[tied["firm_id"].isin(stress.ties["firm_id"])].head(MOST_DRAWN)),
    )
    write_csv(borrowers, project.reports / f"{stem}.csv")
    if (project.reports / HOME).exists():
        write_home_page(project)
    return result


def _stem(project: Project, stress: Stress, scenario: str, mark: str) -> str:
    """The same firms replace their earlier page. Other firms under the same name get a number."""
    words = (
        "-".join(re.findall(r"\w+", scenario)).encode()[:LONGEST_NAME].decode(errors="ignore") or "scenario"
    )
    stem = f"stress-{month_name(stress.month)}-{words}-version-{stress.version.version}"
    pages = (project.reports / f"{stem}{f'-({number})' * (number > 1)}.html" for number in count(1))
    return next(page.stem for page in pages if not page.exists() or mark.encode() in page.read_bytes())


def _picture(ties: pd.DataFrame, firms: pd.DataFrame) -> str | None:
    """Defaulted firms on the left, their most exposed borrowers on the right."""
    if not len(firms):
        return None
    right = {firm: at for at, firm in enumerate(firms["firm_id"])}
    ties = ties[ties["firm_id"].isin(right)].assign(to=lambda rows: rows["firm_id"].map(right))
    # Each borrower keeps its strongest tie, and the other places go to the next strongest.
    ties = ties.sort_values("share", ascending=False, kind="stable")
    wanted = pd.concat([ties.drop_duplicates("firm_id"), ties])["defaulted"].unique()[: 3 * MOST_DRAWN]
    ties = ties[ties["defaulted"].isin(wanted)]
    order = ties.groupby("defaulted")["to"].mean().sort_values().index
    left = dict(zip(order, (np.arange(len(order)) + 0.5) * len(right) / len(order) - 0.5, strict=True))
    colours = dict(zip(names.FAMILIES, COLOURS, strict=False))
    along = np.linspace(0, 1, 30)
    with chart(9.5, 1.4 + max(0.36 * len(right), 0.2 * len(left))) as drawn:
        axes = drawn.axes
        for tie in ties.itertuples():
            path = left[tie.defaulted] + (tie.to - left[tie.defaulted]) * along**2 * (3 - 2 * along)
            axes.plot(
                along,
                path,
                color=colours[names.family_of(tie.relation)],
                linewidth=0.6 + 4 * tie.share,
                alpha=0.7,
            )
        for family in names.FAMILIES:
            if (ties["relation"].map(names.family_of) == family).any():
                axes.plot([], [], color=colours[family], linewidth=2.5, label=PARTIES[family])
        axes.scatter([0] * len(left), list(left.values()), 70, "#9b1c1c", "s", zorder=3)
        axes.scatter([1] * len(right), list(right.values()), 45, "#1c2430", zorder=3)
        for firm, at in left.items():
            axes.text(-0.03, at, chart_label(firm, 20), ha="right", va="center")
        for at, row in enumerate(firms.itertuples()):
            axes.text(
                1.03,
                at,
                f"{chart_label(row.firm_id, 20)}: {row.pd_before:.1%} → {row.pd_after:.1%}",
                va="center",
            )
        axes.text(0, -1.2, "Supposed to default", ha="center", weight="bold")
        axes.text(1, -1.2, "Borrowers and their PDs", ha="left", weight="bold")
        axes.set(xlim=(-0.3, 1.5), ylim=(len(right) - 0.4, -1.8))
        axes.axis("off")
        axes.figure.legend(
            loc="outside lower center", ncols=3, title="The defaulted firm is among the borrower's"
        )
    return drawn.source
