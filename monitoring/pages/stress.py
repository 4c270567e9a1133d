"""A stress test's figures, page and rows."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.core.files import digest
from spillover.core.pages import COLOURS, chart, chart_label, render, static_tables
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.features import names
from spillover.features.days import month_name
from spillover.monitoring.stress import SHARE, Stress
from spillover.monitoring.validation.rows import reads_network
from spillover.serving.reasons.wording import PARTIES, parties

CAVEAT = (
    "These changes are the model's association between neighbours' defaults and risk, not a causal estimate."
)
MOST_LISTED, MOST_DRAWN, MOST_NAMED = 25, 12, 12
# A PD that changes by less has only been rounded differently.
MOVED = 1e-6


def publish(project: Project, stress: Stress, scenario: str) -> dict[str, Any]:
    """Write the page and the rows under reports/. Gives what `stress --json` prints."""
    borrowers, labels = stress.borrowers, project.settings.labels
    near = borrowers[borrowers["neighbour"]]
    touched = borrowers[borrowers["neighbour"] | (borrowers["change"].abs() > MOVED)]
    shares = [column for column in borrowers if column.startswith(SHARE)]
    # Borrowers whose PD does not move are ranked by their exposure to the defaulted firms.
    listed = touched.assign(most=touched[shares].max(axis=1)).sort_values(
        ["neighbour", "change", "most"], ascending=False
    )
    stem = f"stress-{month_name(stress.month)}-{digest([stress.version.version, stress.defaulted])[:8]}"
    result = {
        "version": stress.version.version,
        "month": month_name(stress.month),
        "defaulted": len(stress.defaulted),
        "reads_network": reads_network(stress.bundle),
        "warning": _warning(stress),
        "note": CAVEAT,
        "static_tables": sorted({*stress.bundle.schema.static, *static_tables(project)}),
        "neighbours": _totals(near),
        "others": _totals(borrowers[~borrowers["neighbour"]]),
        "unscored_neighbours": stress.unscored,
        "most_exposed": [
            {
                key: row[key]
                for key in ("firm_id", "pd_before", "pd_after", "change", "grade_before", "grade_after")
            }
            | {"shares": {name.removeprefix(SHARE): row[name] for name in shares if row[name] > 0}}
            for row in listed.head(MOST_LISTED).to_dict("records")
        ],
        "report": str(project.reports / f"{stem}.html"),
        "rows": str(project.reports / f"{stem}.csv"),
    }
    relations = {name.removeprefix(SHARE): near[near[name] > 0] for name in shares}
    render(
        project,
        "monitoring/stress.html",
        project.reports / f"{stem}.html",
        **result | {"rows": f"{stem}.csv"},
        scenario=scenario,
        model=stress.version.model,
        named=stress.defaulted[:MOST_NAMED],
        words={relation: parties(relation, labels) for relation in relations},
        by_relation={relation: _totals(rows) for relation, rows in relations.items() if len(rows)},
        picture=_picture(
            stress.ties, listed[listed["firm_id"].isin(stress.ties["firm_id"])].head(MOST_DRAWN)
        ),
    )
    write_csv(borrowers, project.reports / f"{stem}.csv")
    return result


def _totals(rows: pd.DataFrame) -> dict[str, Any]:
    means = {name: float(rows[name].mean()) if len(rows) else None for name in ("pd_before", "pd_after")}
    return {
        "borrowers": len(rows),
        **means,
        "downgraded": int(((rows["grade_after"] != rows["grade_before"]) & (rows["change"] > 0)).sum()),
        "extra_defaults": float(rows["change"].sum()),
    }


def _warning(stress: Stress) -> str | None:
    model = f"Version {stress.version.version} ({stress.version.model})"
    unmoved = "That is a limit of the model, and no sign that the neighbours are safe."
    if not reads_network(stress.bundle):
        return f"{model} reads no network, so no PD changes. {unmoved}"
    spec = stress.bundle.spec
    if names.DEFAULTED not in spec.neighbour_figures and "defaults" not in map(
        names.measure_of, spec.network
    ):
        return (
            f"{model} reads the network, but too few neighbours' defaults were known in its training window "
            f"for it to learn from them. {unmoved}"
        )
    if not stress.borrowers["neighbour"].any():
        return f"At the start of {month_name(stress.month)}, no borrower traded with these firms or was linked to them."
    if not (stress.borrowers["change"].abs() > MOVED).any():
        return f"{model} reads the network, but has learned nothing from these defaults, so no PD changes. {unmoved}"
    if stress.borrowers.loc[stress.borrowers["neighbour"], "change"].mean() < 0:
        return f"{model} lowers the neighbours' PDs on average, so it has not learned contagion. {unmoved}"
    return None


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
