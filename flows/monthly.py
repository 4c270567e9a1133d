"""The order of the monthly steps, as plain functions. A runner makes a Prefect task of each."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from spillover.core.ledger import Ledger
from spillover.core.memory import release
from spillover.core.people import SYSTEM, signed
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.flows.runtime import cluster, cluster_jobs
from spillover.flows.steps import refreshing, retraining, services
from spillover.models.registry import mlflow_process
from spillover.models.training.candidates import Candidate
from spillover.models.training.dataset import Dataset
from spillover.models.training.sample import draw_sample

# Takes a step's name, its function and the function's arguments. The name is a verb, then what the step works on.
Runner = Callable[..., Any]


def directly(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def delivery(project: Project) -> str:
    """The lender's tables, for a step's name."""
    return ", ".join(project.settings.tables.given)


def refresh(project: Project, as_of: date, run: Runner = directly) -> dict[str, Any]:
    with project.lock():
        services.check(project, "redis")
        book = run(f"validate {delivery(project)}", refreshing.accept_for_refresh, project, as_of)
        feature_version = run(
            f"materialise the snapshots up to {as_of}", refreshing.build_features, project, book, as_of
        )
        return run(
            f"publish feature version {feature_version.id}",
            refreshing.publish_features,
            project,
            feature_version,
            as_of,
        )


def retrain(
    project: Project,
    as_of: date,
    models: Sequence[str] = (),
    seed: int | None = None,
    run: Runner = directly,
    portfolio: bool = False,
    by: str | None = None,
) -> dict[str, Any]:
    """`by` is who runs it. A scheduled run is nobody's."""
    by = SYSTEM if by is None else signed(by)
    names = retraining.candidate_names(project, models)
    seed = project.settings.training.seed if seed is None else seed
    with project.lock(), cluster.connected(project) as workers:
        services.check(project, "redis")
        await_mlflow = mlflow_process.check(project)
        began = Ledger(project).state()
        dataset = prepare_dataset(project, as_of, run, portfolio)
        await_mlflow()
        key = retraining.run_key(project, dataset, names, seed, as_of)
        if version := retraining.repeated(project, dataset, as_of, key):
            return retraining.summary(project, version, promoted=False)
        if workers:
            run(
                f"train {', '.join(names)} on the cluster",
                cluster_jobs.candidates,
                project,
                dataset,
                as_of,
                names,
                seed,
            )
        with step("Joining the training rows in Feast"):
            run(
                f"join {len(dataset.sample.rows):,} {_rows(portfolio)} to their features",
                lambda: dataset.examples,
            )
        candidates: dict[str, Candidate] = {}
        for name in names:
            earlier = list(candidates.values())
            candidates[name] = run(
                f"train {name} with seed {seed}",
                retraining.train_candidate,
                project,
                dataset,
                name,
                seed,
                earlier,
            )
        version, promoted = run(
            f"register the best of {', '.join(names)}",
            retraining.register,
            project,
            dataset,
            candidates,
            seed,
            as_of,
            key,
            began,
            by,
        )
        return retraining.summary(project, version, promoted)


def prepare_dataset(
    project: Project, as_of: date, run: Runner = directly, portfolio: bool = False
) -> Dataset:
    book = run(f"validate {delivery(project)}", refreshing.accept_book, project, as_of)
    sample = run(f"split the {_rows(portfolio)} before {as_of}", draw_sample, project, book, as_of, portfolio)
    release()
    feature_version = run(
        f"materialise the snapshots up to {as_of}", refreshing.build_features, project, book, as_of, portfolio
    )
    del book
    release()
    return Dataset(project, feature_version, sample)


def _rows(portfolio: bool) -> str:
    return "borrower-months" if portfolio else "applications"
