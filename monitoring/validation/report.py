"""Writes a version's validation report and its rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from spillover.core.charts import Spec
from spillover.core.pages import render, static_tables
from spillover.core.project import Project
from spillover.data.storage import lineage
from spillover.features.history.labels import NOT_BOOKED
from spillover.models import explain
from spillover.models.bundle import Bundle
from spillover.models.libraries import library_versions
from spillover.models.registry.paths import PAGE
from spillover.models.registry.versions import Version
from spillover.models.training.dataset import Dataset
from spillover.models.training.split import WINDOWS
from spillover.monitoring.promotion import gate, verdicts
from spillover.monitoring.promotion.comparison import weights_of
from spillover.monitoring.validation import charts, performance, reliance, sensitivity
from spillover.monitoring.validation.curves import report_curves
from spillover.monitoring.validation.performance import Figures
from spillover.monitoring.validation.rows import ATTRIBUTIONS, MODEL, MOST_SHUFFLED, ROWS, reads_network
from spillover.monitoring.validation.weak_spots import weak_spots
from spillover.serving.reasons.wording import describe

POINTS = "points.parquet"
MOST_FLIPS = 10
# The four-fifths rule of thumb.
LEAST_RATIO = 0.8
SIGNIFICANCE = 0.05


def write_report(
    project: Project, dataset: Dataset, bundle: Bundle, version: Version, rows: pd.DataFrame, folder: Path
) -> None:
    """`folder` is the version's evidence. It holds the scorecard's points, if one was trained."""
    settings, results = project.settings, version.results
    test, explained = rows[rows["split"] == "test"], explain.evenly(dataset.rows_of("test"))
    examples = dataset.examples.take(explained)
    moves = reliance.attributions(bundle, examples, rows["application_id"].iloc[explained])
    rows.to_parquet(folder / ROWS, index=False)
    moves.reset_index().to_parquet(folder / ATTRIBUTIONS, index=False)
    models = performance.candidates(rows, bundle.name)
    cutoff = gate.cutoff(test["pd"], settings.promotion, weights_of(test))
    has_network = bool(bundle.spec.relations or bundle.spec.groups)
    relied_on = moves.abs().mean().sort_values(ascending=False, kind="stable").index.tolist()
    context = {
        "windows": {name: performance.outline(rows[rows["split"] == name]) for name in WINDOWS},
        "overlaps": performance.overlaps(rows, bundle.horizon_months),
        "whole": performance.discrimination(test),
        "new_firms": performance.discrimination(test[test["new_firm"]]),
        "purged": performance.discrimination(test[~test["purged"]]),
        "models": models,
        "lifts": performance.lifts(test, models, bundle.name) if has_network else [],
        "backtest": performance.backtest(test, bundle.calibration.grades),
        "curves": report_curves(bundle, test),
        "segments": performance.by_segment(test),
        "weak_spots": weak_spots(dataset, test, relied_on, settings.labels),
        "sensitivity": sensitivity.sensitivity(dataset, bundle, relied_on, settings.labels),
        "robustness": sensitivity.robustness(dataset, bundle, rows, cutoff),
        "suggestions": sensitivity.suggestions(dataset),
        "fairness": reliance.fairness(bundle, test, moves, cutoff),
        "importance": reliance.importance(bundle, moves, settings),
        "modalities": reliance.modalities(bundle, moves),
        "attention": reliance.attention(bundle, examples, settings),
        "contagion": explain.contagion(
            bundle.spec, test, test["pd"].to_numpy(), test["default"].to_numpy(), weights_of(test)
        ),
    }
    render(
        project,
        "monitoring/validation.html",
        folder / PAGE,
        **context,
        findings=_findings(context, results),
        version=version,
        bundle=bundle,
        verdict=results["gate"],
        flipped=flipped(test, results["gate"]),
        reconciliation=dataset.sample.reconciliation,
        not_booked=dataset.sample.reconciliation.get(NOT_BOOKED, 0),
        static_tables=results["static_tables"],
        weight=bundle.schema.of("applications").weight,
        has_firms="firm_id" in rows,
        has_network=has_network,
        reads_network=reads_network(bundle),
        charts=_charts(test, models, version),
        cutoff=cutoff,
        cutoff_is_set=settings.promotion.cutoff is not None,
        least_ratio=LEAST_RATIO,
        explained=len(moves),
        shuffled=min(len(test), MOST_SHUFFLED),
        points=_points(project, bundle, folder),
        libraries=library_versions(),
        sources=lineage.load(project, version.book),
    )


def write_gate_page(project: Project, version: Version, verdict: gate.Verdict, rows: pd.DataFrame) -> Path:
    """The page of a verdict that was reached after the version's report was written."""
    return render(
        project,
        "monitoring/validation-gate-page.html",
        verdicts.later_page(project, version, verdict["champion"]),
        version=version,
        verdict=verdict,
        flipped=flipped(rows, verdict),
        static_tables=sorted({*version.results["static_tables"], *static_tables(project)}),
    )


def flipped(rows: pd.DataFrame, verdict: gate.Verdict) -> list[Figures]:
    """The applications that cross the cut-off by the widest change of PD."""
    if "flips" not in verdict:
        return []
    met, limit = rows.dropna(subset=gate.CHAMPION_PD), verdict["flips"]["cutoff"]
    crossed = met[(met["pd"] >= limit) != (met[gate.CHAMPION_PD] >= limit)]
    widest = (crossed["pd"] - crossed[gate.CHAMPION_PD]).abs().nlargest(MOST_FLIPS).index
    return crossed.loc[widest].to_dict("records")


def _charts(test: pd.DataFrame, models: list[Figures], version: Version) -> list[Spec]:
    selected = {version.model: "pd"}
    every = selected | {model["name"]: MODEL + model["name"] for model in models}
    return [
        charts.roc(test, every, version.portfolio),
        charts.precision_recall(test, every),
        charts.calibration(test, selected),
    ]


def _findings(context: dict[str, Any], results: dict[str, Any]) -> list[str]:
    """What a validator should not have to search the page for."""
    found, whole, total = [], context["whole"], context["backtest"]["total"]
    if not results["out_of_time"]:
        found.append(
            "The applications have no dates, so this split is not out of time and may flatter the model."
        )
    if whole["defaults"] < 30:
        found.append(f"The test window has only {whole['defaults']} defaults, so every figure is uncertain.")
    if total["fit"].startswith("PD"):
        found.append(
            f"The PDs are {total['fit'].removeprefix('PD ')} in the back-test: {total['mean_pd']:.2%} on average, "
            f"against a default rate of {total['rate']:.2%}."
        )
    if (joint := context["backtest"]["hosmer_lemeshow"]).p < SIGNIFICANCE:
        found.append(
            f"The Hosmer-Lemeshow test fails (p {'< 0.001' if joint.p < 0.001 else f'= {joint.p:.3f}'}): "
            "taken together, the grades' default rates do not fit their PDs."
        )
    if low := [grade["name"] for grade in context["backtest"]["grades"] if grade["fit"] == "PD too low"]:
        found.append(f"Grades with significantly more defaults than their PD: {', '.join(low)}.")
    if low := [f"{s['by']}: {s['name']}" for s in context["segments"] if s["fit"] == "PD too low"]:
        found.append(f"Segments with significantly more defaults than their PD: {'; '.join(low)}.")
    weak = [s for s in context["segments"] if s["auc"] and s["auc"].upper() < whole["auc"].value]
    if weak:
        listed = "; ".join(f"{s['by']}: {s['name']} ({s['auc'].value:.3f})" for s in weak)
        found.append(f"Segments whose AUC interval lies below the overall AUC: {listed}.")
    if (benchmark := results["benchmark"]) and benchmark["verdict"] != "better":
        found.append(benchmark["summary"])
    if (network := results["network"]) and not network["helps"]:
        found.append(network["summary"])
    if spots := [
        f"{s['by']}: {s['name']} ({s['fault']})" for s in context["weak_spots"]["worst"] if s["flagged"]
    ]:
        found.append(f"Weak spots: {'; '.join(spots)}.")
    if broken := [
        f"{p['kind']}: {p['name']} ({p['against']:,} of {p['rows']:,})"
        for p in context["sensitivity"]
        if p["against"]
    ]:
        found.append(f"PDs move the wrong way. {'. '.join(broken)}.")
    if behind := [g for g in context["fairness"] if g["ratio"] is not None and g["ratio"] < LEAST_RATIO]:
        listed = "; ".join(f"{group['by']}: {group['name']}" for group in behind)
        found.append(f"Accepted at under four fifths of the best group's rate: {listed}.")
    return found


def _points(project: Project, bundle: Bundle, folder: Path) -> list[Figures]:
    if not (folder / POINTS).exists():
        return []
    points = pd.read_parquet(folder / POINTS)
    words = [describe(name, bundle.spec, project.settings.labels) for name in points["feature"]]
    return points.assign(words=words).to_dict("records")
