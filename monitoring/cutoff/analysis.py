"""What the `cutoff` command prints and the Cut-off screen shows. It is plain JSON."""

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.cutoff.applicants import OTHER_PD, applicants
from spillover.monitoring.cutoff.totals import Figures, Totals
from spillover.monitoring.promotion import gate
from spillover.monitoring.validation.rows import BENCHMARK

STEPS = 100


def analyse(
    project: Project,
    version: str | None = None,
    against: str | None = None,
    cutoff: float | None = None,
    margin: float | None = None,
    lgd: float | None = None,
    score: bool = True,
) -> Figures:
    """`curve` has a point for about each percent of approvals, and `at` is the one of `cutoff`.

    What is not given comes from the settings. `score` is as in `applicants`.
    """
    settings, registry = project.settings, Registry(project)
    margin = settings.pricing.margin if margin is None else margin
    lgd = settings.portfolio.lgd if lgd is None else lgd
    for name, value in (("cut-off", cutoff), ("margin", margin), ("LGD", lgd)):
        if value is not None and not 0 <= value <= 1:
            raise InputError(
                f"The {name} must lie between 0 and 100%, and is {value * 100:g}%. Write 4% as 0.04."
            )
    own, named = registry.get(version), against or registry.champion()
    other = found if named and (found := registry.get(named)).version != own.version else None
    rows = applicants(project, own, other, score)
    pds, weights, booked = (
        rows["pd"].to_numpy(),
        rows["weight"].to_numpy(),
        rows["default"].notna().to_numpy(),
    )
    income, total = margin * rows.attrs["horizon_months"] / 12, float(weights.sum())
    if cutoff is None:
        cutoff = gate.cutoff(rows["pd"], settings.promotion, weights if rows.attrs["weighted"] else None)
    booked_share = float(weights[booked].sum()) / total
    *steps, matching = np.quantile(
        pds, [*np.arange(1, STEPS) / STEPS, booked_share], method="inverted_cdf", weights=weights
    )
    marks = {
        "cutoff": cutoff,
        "break_even": income / (income + lgd) if income else 0.0,
        "lenders_cutoff": None if booked.all() else float(np.nextafter(matching, 1)),
    }
    given = [value for value in marks.values() if value is not None]
    cutoffs = np.unique([*(float(f"{step:.3g}") for step in steps), *given, 1.0])
    totals, rivals, swaps = Totals(rows, cutoffs, income, lgd), {}, {}
    for name, (column, title, lacking) in _scores(rows, own, other).items():
        met = rows.dropna(subset=column)
        rivals[name] = {"title": title, "left_out": total - float(met["weight"].sum()), "lacking": lacking}
        if len(met):
            within = totals if len(met) == len(rows) else Totals(met, cutoffs, income, lgd)
            swaps[name] = within.against_score(met[column].to_numpy())
    if not booked.all():
        rivals["decisions"] = {"title": "the lender's decisions", "left_out": 0.0, "lacking": ""}
        swaps["decisions"] = totals.against_decisions()
    curve = [
        {"cutoff": float(cutoffs[at]), "approval_rate": point["applications"] / total, **point}
        | {"swaps": {name: sets[at] for name, sets in swaps.items()}}
        for at, point in enumerate(totals.approved())
    ]
    return {
        "version": own.version,
        "other_version": other and other.version,
        "simulated": settings.simulated,
        **{name: rows.attrs[name] for name in ("from", "to", "horizon_months", "has_amounts", "weighted")},
        "margin": margin,
        "lgd": lgd,
        "applications": total,
        "not_booked": float(weights[~booked].sum()),
        **marks,
        "against": rivals,
        "at": curve[int(np.searchsorted(cutoffs, cutoff))],
        "curve": curve,
    }


def as_table(analysis: Figures) -> pd.DataFrame:
    """A row for each cut-off, with columns such as `observed.bad_rate` and `swaps.benchmark.swap_in.booked`."""
    return pd.json_normalize(analysis["curve"])


def _scores(rows: pd.DataFrame, own: Version, other: Version | None) -> dict[str, tuple[str, str, str]]:
    """The other scores: each one's column, its title, and why it has no swap sets, if so."""
    scores = {}
    if other:
        scores["version"] = OTHER_PD, f"version {other.version}", rows.attrs["other_lacking"]
    if BENCHMARK in rows:
        lacking = "" if rows[BENCHMARK].notna().any() else "None of these applications has the score."
        scores["benchmark"] = BENCHMARK, f"the benchmark, {own.results['benchmark']['column']}", lacking
    return scores
