"""A stress test's page and rows."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from spillover.core import charts
from spillover.core.charts import Spec, chart_label
from spillover.core.pages import render, static_tables
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.features import names
from spillover.features.days import month_name
from spillover.monitoring import stress_runs
from spillover.monitoring.pages import network
from spillover.monitoring.pages.home import HOME, write_home_page
from spillover.monitoring.stress import SHARE, Stress, run_stress
from spillover.monitoring.stress_limits import ROUNDS
from spillover.monitoring.stress_summary import most_exposed, summary, totals
from spillover.serving.reasons.wording import PARTIES, parties

MOST_DRAWN, MOST_NAMED = 12, 12
# In bytes, well within any file system's limit.
LONGEST_NAME = 120


def stress_test(
    project: Project,
    firms: Sequence[str],
    where: Sequence[str] = (),
    version: str | None = None,
    rounds: int = ROUNDS,
    draws: int | None = None,
    seed: int = 0,
    name: str | None = None,
) -> dict[str, Any]:
    """Run it and `publish` it. Without a `name`, it is called after those that default."""
    listed = firms if len(firms) <= 3 else [*firms[:2], f"{len(firms) - 2} more firms"]
    found = run_stress(project, firms, where, version, rounds, draws, seed)
    return publish(project, found, name or ", ".join([*where, *listed]))


def publish(project: Project, stress: Stress, scenario: str) -> dict[str, Any]:
    """Write the page, the rows and the run's record under reports/. Gives what `stress --json` prints."""
    borrowers, stem, tied = stress.borrowers, _stem(project, stress, scenario), most_exposed(stress)
    result = summary(stress) | {
        "scenario": scenario,
        "static_tables": sorted({*stress.bundle.schema.static, *static_tables(project)}),
    }
    relations = {
        name.removeprefix(SHARE): borrowers[borrowers[name] > 0]
        for name in borrowers
        if name.startswith(SHARE)
    }
    words = {relation: parties(relation, project.settings.labels) for relation in relations}
    ties = _strongest(stress.ties, tied[tied["firm_id"].isin(stress.ties["firm_id"])].head(MOST_DRAWN))
    render(
        project,
        "monitoring/stress.html",
        project.reports / f"{stem}.html",
        **result,
        rows=f"{stem}.csv",
        model=stress.version.model,
        horizon=project.settings.target.horizon_months,
        named=stress.defaulted[:MOST_NAMED],
        words=words,
        by_relation={relation: totals(rows) for relation, rows in relations.items() if len(rows)},
        picture=ties_chart(ties),
    )
    write_csv(borrowers, project.reports / f"{stem}.csv")
    named = [{"firm_id": firm} for firm in stress.defaulted[:MOST_NAMED]]
    stress_runs.record(
        project.reports / f"{stem}.html",
        result | {"named": named, "parties": stress.defaulted, "words": words, "ties": ties},
    )
    if (project.reports / HOME).exists():
        write_home_page(project)
    # Not in the record, since `erase` renames the files.
    return result | {
        "report": str(project.reports / f"{stem}.html"),
        "rows": str(project.reports / f"{stem}.csv"),
    }


def _stem(project: Project, stress: Stress, scenario: str) -> str:
    """The same firms replace their earlier page. Other firms under the same name get a number."""
    words = (
        "-".join(re.findall(r"\w+", scenario)).encode()[:LONGEST_NAME].decode(errors="ignore") or "scenario"
    )
    stem = f"stress-{month_name(stress.month)}-{words}-version-{stress.version.version}"
    pages = (project.reports / f"{stem}{f'-({number})' * (number > 1)}.html" for number in count(1))
    same = [
        run["page"]
        for run in stress_runs.stored(project)
        if sorted(run.get("parties", ())) == stress.defaulted
    ]
    return next(page.stem for page in pages if not page.exists() or page.name in same)


def _strongest(ties: pd.DataFrame, firms: pd.DataFrame) -> list[dict[str, Any]]:
    """The ties to draw of these borrowers, in their order."""
    ties = firms[["firm_id", "pd_before", "pd_after"]].merge(ties.rename(columns={"defaulted": "party"}))
    # Each borrower keeps its strongest tie, and the other places go to the next strongest.
    strongest = ties.sort_values("share", ascending=False, kind="stable")
    wanted = pd.concat([strongest.drop_duplicates("firm_id"), strongest])["party"].unique()[: 2 * MOST_DRAWN]
    return ties[ties["party"].isin(wanted)].astype({"share": float}).to_dict("records")


def ties_chart(strongest: list[dict[str, Any]], address: Callable[[str], str] | None = None) -> Spec | None:
    """Defaulted firms on the left, their most exposed borrowers on the right. `address` makes each a link."""
    if not strongest:
        return None
    ties = pd.DataFrame(strongest)
    place = pd.Series(pd.factorize(ties["firm_id"])[0])
    order, borrowers = place.groupby(ties["party"]).mean().sort_values().index, place.max() + 1
    rows = max(len(order), borrowers)
    left = pd.DataFrame(
        {"firm_id": order, "x": -0.55, "y": (np.arange(len(order)) + 0.5) * rows / len(order)}
    )
    ties = ties.assign(
        from_x=-0.55,
        from_y=ties["party"].map(left.set_index("firm_id")["y"]),
        x=0.1,
        y=(place + 0.5) * rows / borrowers,
        among=ties["relation"].map(names.family_of).map(PARTIES),
    )
    right = ties.drop_duplicates("firm_id")
    left = left.assign(label=[chart_label(firm, 14) for firm in left["firm_id"]])
    right = right.assign(
        label=[
            f"{chart_label(of.firm_id, 14)}: {of.pd_before:.1%} → {of.pd_after:.1%}"
            for of in right.itertuples()
        ]
    )
    link: Spec = {"href": {"field": "href"}} if address else {}
    left, right = (of.assign(href=of["firm_id"].map(address or str)) for of in (left, right))
    colours = dict(zip((PARTIES[family] for family in names.FAMILIES), charts.COLOURS, strict=False))
    drawn = {among: colour for among, colour in colours.items() if (ties["among"] == among).any()}
    point = {"type": "point", "size": 90, "tooltip": False}
    return network.picture(
        "Supposed defaults, and the PDs around them",
        rows,
        network.curves(ties, color=charts.series("among", drawn, title="Among the borrower's", columns=2)),
        charts.layer(point | {"shape": "square", "color": charts.RED}, left, **link),
        charts.layer(point | {"color": charts.INK}, right, **link),
        network.labels(left, "right", 9, **link),
        network.labels(right, "left", 9, **link),
        width=680,
    )
