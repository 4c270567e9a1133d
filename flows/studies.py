"""`compare` and `tune`. They register nothing and leave the online features alone."""

import json
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from spillover.core import charts, pages
from spillover.core.errors import InputError
from spillover.core.files import write_text
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.flows.monthly import Runner, directly, prepare_dataset
from spillover.flows.runtime import cluster, cluster_jobs
from spillover.flows.steps import services
from spillover.flows.steps.retraining import candidate_names
from spillover.models import explain
from spillover.models.own.importing import is_own
from spillover.models.training.comparison import Trial, run_trial, tabulate
from spillover.models.training.dataset import Dataset
from spillover.models.training.grid import REFERENCE, TABLES, Variant, twin_of, variants
from spillover.models.training.intervals import METRICS, RESAMPLES
from spillover.models.training.split import WINDOWS
from spillover.monitoring.validation.network_lift import judged


def compare(
    project: Project,
    as_of: date,
    models: Sequence[str] = (),
    tables: Sequence[str] = (),
    seeds: int = 1,
    run: Runner = directly,
) -> dict[str, Any]:
    candidate_names(project, models)
    for table in set(tables) - TABLES.keys():
        raise InputError(f"There is no table `{table}`. Tables: {', '.join(TABLES)}.")
    first = project.settings.training.seed
    with project.lock(), cluster.connected(project) as workers:
        dataset = prepare_dataset(project, as_of, run)
        chosen = _chosen(
            variants(dataset.spec, models or project.settings.training.candidates), models, tables
        )
        if workers:
            run(
                f"train {len(chosen)} variants on the cluster",
                cluster_jobs.trials,
                project,
                dataset,
                as_of,
                chosen,
                range(first, first + seeds),
            )
        results = []
        for number, variant in enumerate(chosen, 1):
            say(f"[{number}/{len(chosen)}] {variant.label}")
            trials = [
                run(f"train {variant.label} with seed {seed}", run_trial, project, dataset, variant, seed)
                for seed in range(first, first + seeds)
            ]
            results.append((variant, trials))
        return run(f"report on {len(chosen)} variants", _report, project, dataset, results, as_of)


def _chosen(every: list[Variant], models: Sequence[str], tables: Sequence[str]) -> list[Variant]:
    """Those asked for, and the reference. The table `network` needs both halves of each of its pairs."""
    labels = {variant.label for variant in every}
    asked = [variant for variant in every if not models or variant.model in models]
    wanted = {REFERENCE, *(variant.label for variant in asked if not tables or variant.table in tables)}
    if "network" in tables or not tables:
        pairs = [(variant.label, twin) for variant in asked if (twin := twin_of(variant)) and twin in labels]
        wanted = wanted.union(*pairs)
    return [variant for variant in every if variant.label in wanted]


def tune(
    project: Project,
    as_of: date,
    models: Sequence[str] = (),
    seconds: float = 600,
    trials: int | None = None,
    run: Runner = directly,
) -> dict[str, Any]:
    names = candidate_names(project, models)
    if theirs := [name for name in names if is_own(name)]:
        raise InputError(f"`tune` has no grid for your own `{theirs[0]}`. Name the others with --model.")
    with project.lock(), cluster.connected(project):
        services.check(project, "mlflow")
        dataset = prepare_dataset(project, as_of, run)
        found = {
            name: run(f"tune {name}", _tune, project, dataset, as_of, name, seconds / len(names), trials)
            for name in names
        }
    lines = [f"# Chosen on the validation window as of {as_of}. Put these sections in spillover.toml."]
    for name, result in found.items():
        lines += ["", f"[models.{name}]", *_toml(result["options"])]
    path = project.reports / "tuned.toml"
    write_text(path, "\n".join(lines) + "\n")
    return {"as_of": as_of.isoformat(), "models": found, "settings": str(path)}


def _tune(
    project: Project, dataset: Dataset, as_of: date, name: str, seconds: float, trials: int | None
) -> dict[str, Any]:
    from spillover.models.registry.tracking import Tracking
    from spillover.models.training.tuning import Attempt, search

    tracking, settings = Tracking(project), project.settings

    def report(attempt: Attempt) -> None:
        say(f"{name}: validation AUC {attempt.validation_auc:.4f} with {attempt.options or 'the defaults'}")
        parameters = {"model": name, "book": dataset.feature_version.book} | attempt.options
        tracking.log_run("tune", name, parameters, {"validation_auc": attempt.validation_auc})

    limits: dict[str, Any] = {"seed": settings.training.seed, "seconds": seconds, "trials": trials}
    limits["spread"] = cluster_jobs.attempts(project, dataset, as_of, name, settings.training.seed)
    attempts = search(name, settings.models.get(name, {}), *dataset.for_fitting(), report=report, **limits)
    best = max(attempts, key=lambda attempt: attempt.validation_auc)
    return {
        "options": best.options,
        "validation_auc": best.validation_auc,
        "validation_auc_before": attempts[0].validation_auc,
        "trials": len(attempts),
    }


def _toml(options: dict[str, Any], prefix: str = "") -> list[str]:
    """Options are numbers, words and lists of numbers, which TOML writes as JSON does."""
    lines = []
    for key, value in options.items():
        lines += (
            _toml(value, f"{key}.") if isinstance(value, dict) else [f"{prefix}{key} = {json.dumps(value)}"]
        )
    return lines


def _differences(table: pd.DataFrame) -> charts.Spec:
    main = table[table["table"].isin(["baselines", "graph", "own", "network", "control"])]
    main, model = main.filter(regex="^model$|^auc_difference"), charts.category("model")
    middle, low = (charts.number(f"auc_difference{end}", "Difference", "+.2f") for end in ("", "_low"))
    return charts.chart(
        "Test AUC less XGBoost's, with the paired 95% interval",
        charts.guide(x=0),
        charts.layer("rule", main, x=low, x2={"field": "auc_difference_high"}, y=model),
        charts.layer("point", main, x=middle, y=model),
        width=480,
        height={"step": 22},
    )


def _report(
    project: Project, dataset: Dataset, results: list[tuple[Variant, list[Trial]]], as_of: date
) -> dict[str, Any]:
    table = tabulate(dataset, results, project.settings.training.cutoff)
    defaults, counts = (
        dataset.outcomes[dataset.rows_of("test")],
        dataset.frame(explain.defaulted_neighbours, "test"),
    )
    graph = {variant.label: trials for variant, trials in results if variant.table == "graph"}
    exposure = {
        label: explain.contagion(
            dataset.spec,
            counts,
            np.mean([trial.test for trial in trials], axis=0),
            defaults,
            dataset.weights_of(dataset.rows_of("test")),
        )
        for label, trials in graph.items()
    }
    rows = {window: dataset.sample.reconciliation[window] for window in WINDOWS}
    paired = table.reindex(
        columns=["model", "without_network", "network_lift", "network_lift_low", "network_lift_high"]
    )
    network = [judged(*pair) for pair in paired.dropna().itertuples(index=False)]
    page = pages.render(
        project,
        "flows/compare.html",
        project.reports / "compare.html",
        as_of=as_of,
        rows=rows,
        defaults=int(defaults.sum()),
        out_of_time=dataset.feature_version.dated,
        cutoff=project.settings.training.cutoff,
        resamples=RESAMPLES,
        seeds=len(results[0][1]),
        metrics=METRICS,
        differences=_differences(table),
        network=network,
        has_network=bool(dataset.spec.relations or dataset.spec.groups),
        tables={TABLES[name]: part.to_dict("records") for name, part in table.groupby("table", sort=False)},
        exposure={label: found.to_dict("records") for label, found in exposure.items() if len(found)},
        attention={
            label: trials[0].notes["attention"]
            for label, trials in graph.items()
            if trials[0].notes.get("attention")
        },
    )
    write_csv(table.assign(simulated=project.settings.simulated), page.with_suffix(".csv"))
    models = json.loads(table.set_index("model").to_json(orient="index"))
    return {
        "as_of": as_of.isoformat(),
        "rows": rows,
        "models": models,
        "network": network,
        "report": str(page),
        "csv": str(page.with_suffix(".csv")),
    }
