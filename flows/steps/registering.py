"""Making a version. Nothing of it shows until one ledger entry names it, and `mend` redoes all that follows."""

import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from spillover.core.checksums import seal
from spillover.core.errors import InputError
from spillover.core.files import PARTIAL, flush_tree, write_json
from spillover.core.ledger import Entry, State
from spillover.core.memory import release
from spillover.core.people import SYSTEM
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows.steps.refreshing import breaks_champion, refresh_entries
from spillover.models.bundle import Bundle, folder_checksum
from spillover.models.metrics import auc
from spillover.models.registry import mlflow_process
from spillover.models.registry.paths import HELD_OUT, PREDICTIONS, store_part, unregistered_mark
from spillover.models.registry.signature import inputs_of
from spillover.models.registry.versions import PROMOTE, REGISTER, Registry, Version
from spillover.models.training.candidates import reported
from spillover.models.training.dataset import Dataset
from spillover.models.training.split import WINDOWS
from spillover.monitoring import reference
from spillover.monitoring.cutoff.applicants import applicants
from spillover.monitoring.pages.home import HOME, write_home_page
from spillover.monitoring.promotion import gate, holdout
from spillover.monitoring.promotion.leaks import find_leaks
from spillover.monitoring.validation.benchmark import against_benchmark
from spillover.monitoring.validation.copies import copy_reports
from spillover.monitoring.validation.network_lift import network_lift
from spillover.monitoring.validation.performance import windows
from spillover.monitoring.validation.reconciliation import SETTINGS, reconcile
from spillover.monitoring.validation.report import POINTS, write_report
from spillover.monitoring.validation.rows import report_rows

# The settings that a version's figures depend on. Others may hold addresses and keys.
KEPT_SETTINGS = {
    "tables",
    "target",
    "features",
    "borrowers",
    "split",
    "training",
    "models",
    "benchmark",
    "rating",
    "promotion",
    "segments",
    "labels",
}


@dataclass(frozen=True)
class PendingVersion:
    """A model on its way to becoming a version."""

    bundle: Bundle
    dataset: Dataset
    as_of: date
    key: str
    # By candidate, the bundle's among them: a PD for each row of the dataset.
    pds: dict[str, np.ndarray]
    # For those that were refitted on the validation window, its PDs from before that.
    held_out: dict[str, np.ndarray]
    fit_seconds: dict[str, float]
    # The scorecard's, if one was among the candidates.
    points: pd.DataFrame | None
    # More for `Version.results`, and for MLflow's parameters. Any `benchmark` has that section's settings.
    results: dict[str, Any]
    parameters: dict[str, Any]
    # For a bundle with a hazard, `follow_up.COLUMNS` of each row of the dataset.
    follow_up: pd.DataFrame | None = None

    @property
    def portfolio(self) -> bool:
        return self.dataset.sample.portfolio

    @cached_property
    def reported(self) -> dict[str, np.ndarray]:
        return {name: reported(self.dataset, pds, self.held_out.get(name)) for name, pds in self.pds.items()}


def register(
    project: Project, pending: PendingVersion, began: State, actor: str, refresh: bool = True
) -> tuple[Version, bool]:
    """Judge, report and commit. Gives the version, and whether it became champion. Hold the project's lock.

    `began` is the state when the run took the lock. If a rollback has changed the champion since, it stays.
    With `refresh`, the features that it was trained on become current in the same commit.
    """
    registry = Registry(project, pending.portfolio)
    champion = registry.get() if registry.champion() else None
    with step("Running the gate"):
        rows, results = _judge(project, pending, champion)
    stored = _store(project, pending, rows, results)
    if not pending.portfolio:
        # A version is worth having without them, and `cutoff` names the fault when it tries again.
        with step("Scoring the test window's applicants for the cut-off"), suppress(InputError):
            applicants(project, stored, champion)
    entries = registry.ledger.commit(partial(_entries, project, pending, stored, began, actor, refresh))
    mend(project)
    return registry.get(stored.version), entries[-1].action == PROMOTE


def mend(project: Project, *, locked: bool = True) -> str | None:
    """Bring the pages and MLflow up to the ledger. `locked` says whether the caller holds the project's lock.

    The change has been made by now. Failing here would say otherwise, and a retried rollback would go too far.
    So a failure gives a warning instead.
    """
    try:
        # A rollback and a run may get here together. Each reads the ledger in its turn, so the last is right.
        with FileLock(project.state / "mend.lock"):
            for version in Registry(project).all_versions():
                unregistered_mark(project, version.run_id).unlink(missing_ok=True)
            copy_reports(project, Registry(project).all_versions())
            if (project.reports / HOME).exists():
                # It names the champion.
                write_home_page(project)
            mlflow_process.call(mlflow_process.update_mirror, project, locked)
    except Exception as error:
        logging.getLogger("spillover").exception("the pages or MLflow could not be updated")
        warning = f"The change is recorded, but reports/ or MLflow lags until the next retrain or promotion: {error}"
        say(warning)
        return warning
    return None


def registered_as(project: Project, key: str) -> Version | None:
    return next((version for version in Registry(project).all_versions() if version.key == key), None)


def _judge(
    project: Project, pending: PendingVersion, champion: Version | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    dataset, test = pending.dataset, pending.dataset.rows_of("test")
    rows = report_rows(project, dataset, pending.bundle, pending.reported)
    if pending.follow_up is not None:
        rows = rows.assign(**pending.follow_up)
    release()
    verdict, champion_pds = gate.meet(
        project,
        champion,
        pending.bundle,
        dataset.sample.rows.iloc[test],
        rows.iloc[test],
        dataset.feature_version,
    )
    leaks = find_leaks(project, dataset, pending.bundle, rows)
    if champion:
        rows[gate.CHAMPION_PD] = pd.Series(champion_pds, test)
    has_network = dataset.spec.relations or dataset.spec.groups
    benchmark = pending.results.get("benchmark")
    return rows, pending.results | {
        "rows": {window: dataset.sample.reconciliation[window] for window in WINDOWS},
        "windows": windows(rows),
        "reconciliation": dataset.sample.reconciliation,
        "tables": reconcile(project, dataset, pending.as_of),
        "static_tables": dataset.feature_version.schema.static,
        "new_firm_test_rows": int(rows["new_firm"].iloc[test].sum()),
        "purged_test_rows": int(rows["purged"].iloc[test].sum()),
        "out_of_time": dataset.feature_version.dated,
        "models": {
            name: _aucs(dataset, pds) | {"fit_seconds": pending.fit_seconds[name]}
            for name, pds in pending.reported.items()
        },
        "refitted": list(pending.held_out),
        "network": network_lift(rows.iloc[test], pending.pds, pending.bundle.name) if has_network else None,
        "benchmark": benchmark
        and against_benchmark(rows.iloc[test], benchmark["column"], benchmark["higher_is"]),
        "leaks": leaks,
        "gate": gate.with_leaks(verdict, leaks),
    }


def _entries(
    project: Project,
    pending: PendingVersion,
    version: Version,
    began: State,
    actor: str,
    refresh: bool,
    state: State,
) -> list[Entry]:
    """What registers `version` on top of `state`."""
    feature_version, verdict = pending.dataset.feature_version, version.results["gate"]
    registry = Registry(project, version.portfolio)
    # Not even a new portfolio champion may take from the application model the features that it reads.
    refresh = refresh and not (version.portfolio and breaks_champion(project, feature_version))
    entries = refresh_entries(project, state, feature_version, pending.as_of) if refresh else []
    sitting = registry.champion(state)
    current = entries[-1].state if entries else state
    if rolled_back := sitting != registry.champion(began):
        say(
            f"A rollback made version {sitting} the champion during this run, so only a person can replace it."
        )
    champion = registry.get(sitting) if sitting else None
    promoted = not rolled_back and _takes_over(project, pending, verdict, champion, current)
    if entries and not promoted and breaks_champion(project, feature_version):
        # The champion keeps the features that it can read, and `promote` switches both together.
        entries, current = [], state
        version = replace(version, results=version.results | {"features_wait_on": state.generation})
    entries.append(
        Entry(REGISTER, actor, registry.with_challenger(current, version.version), asdict(version))
    )
    if promoted:
        details = {"version": version.version, "previous": sitting, "approved": False}
        after = registry.with_champion(entries[-1].state, version.version)
        entries.append(Entry(PROMOTE, SYSTEM, after, details | {"gate": verdict}))
    return entries


def _takes_over(
    project: Project, pending: PendingVersion, verdict: gate.Verdict, champion: Version | None, current: State
) -> bool:
    # A backfill is a look at the past, and must not put an older model in service unasked.
    allowed = champion is None or (
        project.settings.promotion.automatic and pending.as_of.isoformat() >= champion.as_of
    )
    schema = FeatureVersion.open(project, str(current.generation)).schema
    return verdict["passed"] and allowed and not holdout.missing_input(pending.bundle, schema)


def _store(project: Project, pending: PendingVersion, rows: pd.DataFrame, results: dict[str, Any]) -> Version:
    """Write the model and its evidence under a new MLflow run."""
    registry, bundle, dataset = Registry(project, pending.portfolio), pending.bundle, pending.dataset
    number, feature_version = registry.next_version(), dataset.feature_version
    with (
        step("Logging the model in MLflow"),
        TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch,
    ):
        parameters = {"as_of": pending.as_of, "seed": results["seed"], "selected": bundle.name}
        parameters |= {"book": feature_version.book, "features": feature_version.id, **pending.parameters}
        parameters |= {f"rows.{window}": count for window, count in results["rows"].items()}
        bundle.save(saved := Path(scratch, "bundle"))
        logged = f"version {number}", parameters, results, saved, inputs_of(bundle)
        run_id = mlflow_process.call(mlflow_process.log_retrain, project, *logged)
    version = Version(
        number,
        bundle.name,
        pending.as_of.isoformat(),
        run_id,
        "",
        feature_version.book,
        feature_version.id,
        pending.key,
        results,
    )
    version = replace(version, checksum=folder_checksum(registry.bundle_folder(version)))
    with (
        step("Writing the validation report"),
        TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch,
    ):
        evidence = Path(scratch)
        predictions = rows[["application_id", "split", "default"]].assign(**pending.pds)
        if pending.portfolio:
            # No stored table has these rows.
            predictions = predictions.join(dataset.sample.rows.filter(holdout.BORROWER_COLUMNS))
        for name, pds in pending.held_out.items():
            predictions[name + HELD_OUT] = pd.Series(pds, dataset.rows_of("validation"))
        predictions.to_parquet(evidence / PREDICTIONS, index=False)
        if pending.points is not None:
            pending.points.to_parquet(evidence / POINTS, index=False)
        write_json(evidence / SETTINGS, project.settings.model_dump(mode="json", include=KEPT_SETTINGS))
        refitted = bundle.name in pending.held_out
        reference.freeze(project, dataset, bundle, pending.reported[bundle.name], evidence, refitted)
        write_report(project, dataset, bundle, version, rows, evidence)
        seal(evidence)
        # It has borrowers' rows, so a remote MLflow never gets it.
        store_part(project, run_id, "evidence", evidence)
    seal(registry.bundle_folder(version))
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
    aucs = {
        name: auc(dataset.outcomes[rows], pds[rows], dataset.weights_of(rows)) for name, rows in parts.items()
    }
    return {name: None if np.isnan(value) else value for name, value in aucs.items()}
