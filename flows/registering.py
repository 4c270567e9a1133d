"""Making a version. Nothing of it shows until one ledger entry names it, and `mend` redoes all that follows."""

import filecmp
import logging
import shutil
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from book.files import PARTIAL, atomic, flush_tree, write_json
from book.ledger import Entry, State
from book.memory import release
from book.progress import say, step
from book.project import Project
from features.generation import Generation
from flows.refreshing import SYSTEM, breaks_champion, refresh_entries
from models.bundle import Bundle, folder_checksum
from models.dataset import Dataset
from models.metrics import auc
from models.registry import PAGE, PREDICTIONS, PROMOTE, REGISTER, Registry, Version
from models.split import WINDOWS
from monitoring import gate, holdout, reference
from monitoring.home_page import HOME, write_home_page
from monitoring.validation.performance import windows
from monitoring.validation.reconciliation import SETTINGS, reconcile
from monitoring.validation.report import POINTS, write_report
from monitoring.validation.rows import report_rows

# The settings that a version's figures depend on. Others may hold addresses and keys.
KEPT_SETTINGS = {
    "tables",
    "target",
    "split",
    "training",
    "models",
    "rating",
    "promotion",
    "segments",
    "labels",
}


@dataclass(frozen=True)
class Draft:
    """A model on its way to becoming a version."""

    bundle: Bundle
    dataset: Dataset
    as_of: date
    key: str
    # By candidate, the bundle's among them: a PD for each row of the dataset.
    pds: dict[str, np.ndarray]
    fit_seconds: dict[str, float]
    # The scorecard's, if one was among the candidates.
    points: pd.DataFrame | None
    # More for `Version.results`, and for MLflow's parameters.
    results: dict[str, Any]
    parameters: dict[str, Any]


def register(
    project: Project, draft: Draft, actor: str = SYSTEM, refresh: bool = True
) -> tuple[Version, bool]:
    """Judge, report and commit. Gives the version, and whether it became champion. Hold the project's lock.

    With `refresh`, the features that it was trained on become current in the same commit.
    """
    registry, generation = Registry(project), draft.dataset.generation
    state = registry.ledger.state()
    champion = registry.get() if state.champion else None
    with step("Running the gate"):
        rows, results = _judge(project, draft, champion)
    entries = refresh_entries(project, state, generation, draft.as_of) if refresh else []
    current = entries[-1].state if entries else state
    promoted = _takes_over(project, draft, results["gate"], champion, current)
    if entries and not promoted and breaks_champion(project, generation):
        # The champion keeps the features that it can read, and `promote` switches both together.
        entries, current, results = [], state, results | {"features_wait_on": state.generation}
    version = _store(project, draft, rows, results)
    entries.append(Entry(REGISTER, actor, replace(current, challenger=version.version), asdict(version)))
    if promoted:
        details = {"version": version.version, "previous": state.champion, "approved": False}
        after = replace(current, champion=version.version, challenger=None)
        entries.append(Entry(PROMOTE, SYSTEM, after, details | {"gate": results["gate"]}))
    registry.ledger.append(*entries)
    mend(project)
    return version, promoted


def mend(project: Project) -> None:
    """Bring the pages and MLflow up to the ledger.

    The change has been made by now. Failing here would say otherwise, and a retried rollback would go too far.
    """
    from models.tracking import Tracking

    try:
        _copy_pages(project)
        if (project.reports / HOME).exists():
            # It names the champion.
            write_home_page(project)
        Tracking(project).mirror()
    except Exception as error:
        logging.getLogger("spillover").exception("the pages or MLflow could not be updated")
        say(
            f"The change is recorded, but reports/ or MLflow lags until the next retrain or promotion: {error}"
        )


def registered_as(project: Project, key: str) -> Version | None:
    return next((version for version in Registry(project).versions() if version.key == key), None)


def _copy_pages(project: Project) -> None:
    registry = Registry(project)
    project.reports.mkdir(mode=0o700, exist_ok=True)
    for version in registry.versions():
        original, page = registry.evidence(version) / PAGE, registry.page(version)
        if original.exists() and not (page.exists() and filecmp.cmp(original, page, shallow=False)):
            with atomic(page) as partial:
                shutil.copyfile(original, partial)


def _judge(project: Project, draft: Draft, champion: Version | None) -> tuple[pd.DataFrame, dict[str, Any]]:
    dataset, test = draft.dataset, draft.dataset.rows_of("test")
    rows = report_rows(project, dataset, draft.bundle, draft.pds)
    release()
    verdict, champion_pds = gate.meet(
        project, champion, draft.bundle, dataset.sample.rows.iloc[test], rows.iloc[test], dataset.generation
    )
    if champion:
        rows[gate.CHAMPION_PD] = pd.Series(champion_pds, test)
    return rows, draft.results | {
        "rows": {window: dataset.sample.reconciliation[window] for window in WINDOWS},
        "windows": windows(rows),
        "reconciliation": dataset.sample.reconciliation,
        "tables": reconcile(project, dataset, draft.as_of),
        "static_tables": dataset.generation.schema.static,
        "new_firm_test_rows": int(rows["new_firm"].iloc[test].sum()),
        "purged_test_rows": int(rows["purged"].iloc[test].sum()),
        "out_of_time": dataset.generation.dated,
        "models": {
            name: _aucs(dataset, pds) | {"fit_seconds": draft.fit_seconds[name]}
            for name, pds in draft.pds.items()
        },
        "gate": verdict,
    }


def _takes_over(
    project: Project, draft: Draft, verdict: gate.Verdict, champion: Version | None, current: State
) -> bool:
    # A backfill is a look at the past, and must not put an older model in service unasked.
    allowed = champion is None or (
        project.settings.promotion.automatic and draft.as_of.isoformat() >= champion.as_of
    )
    schema = Generation.open(project, str(current.generation)).schema
    return verdict["passed"] and allowed and not holdout.missing_input(draft.bundle, schema)


def _store(project: Project, draft: Draft, rows: pd.DataFrame, results: dict[str, Any]) -> Version:
    """Write the model and its evidence under a new MLflow run."""
    from models.tracking import RETRAINS, Tracking, metrics_of

    registry, bundle, dataset = Registry(project), draft.bundle, draft.dataset
    number, generation = str(len(registry.versions()) + 1), dataset.generation
    with step("Logging the model in MLflow"):
        tracking = Tracking(project)
        parameters = {"as_of": draft.as_of, "seed": results["seed"], "selected": bundle.name}
        parameters |= {"book": generation.book, "features": generation.id, **draft.parameters}
        parameters |= {f"rows.{window}": count for window, count in results["rows"].items()}
        run_id = tracking.log_run(RETRAINS, f"version {number}", parameters, metrics_of(results))
        tracking.log_model(run_id, bundle)
    version = Version(
        number,
        bundle.name,
        draft.as_of.isoformat(),
        run_id,
        "",
        generation.book,
        generation.id,
        draft.key,
        results,
    )
    version = replace(version, checksum=folder_checksum(registry.bundle_folder(version)))
    with (
        step("Writing the validation report"),
        TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch,
    ):
        evidence = Path(scratch)
        predictions = rows[["application_id", "split", "default"]].assign(**draft.pds)
        predictions.to_parquet(evidence / PREDICTIONS, index=False)
        if draft.points is not None:
            draft.points.to_parquet(evidence / POINTS, index=False)
        write_json(evidence / SETTINGS, project.settings.model_dump(mode="json", include=KEPT_SETTINGS))
        reference.freeze(project, dataset, bundle, draft.pds[bundle.name], evidence)
        write_report(project, dataset, bundle, version, rows, evidence)
        tracking.log_evidence(run_id, evidence)
    flush_tree(registry.folder(version))
    return version


def _aucs(dataset: Dataset, pds: np.ndarray) -> dict[str, float | None]:
    test = dataset.rows_of("test")
    parts = {
        "validation_auc": dataset.rows_of("validation"),
        "test_auc": test,
        "new_firm_test_auc": test[dataset.sample.marks["new_firm"].to_numpy()[test]],
        "purged_test_auc": test[~dataset.sample.marks["purged"].to_numpy()[test]],
    }
    aucs = {name: auc(dataset.outcomes[rows], pds[rows]) for name, rows in parts.items()}
    return {name: None if np.isnan(value) else value for name, value in aucs.items()}
