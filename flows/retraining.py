"""The steps of a retrain after the features are built: fit, select, judge and register."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from book.files import digest, flush_tree
from book.ledger import Entry
from book.progress import step
from book.project import Project
from flows.refreshing import SYSTEM, refresh_entries
from models.bundle import folder_checksum
from models.candidates import Candidate, fit_candidate, fit_key, work_folder
from models.catalogue import DEFAULT_CANDIDATES, check_name, parse_options
from models.dataset import Dataset
from models.metrics import auc, beats_chance
from models.registry import REGISTER, Registry, Version
from models.split import WINDOWS

PREDICTIONS = "predictions.parquet"


def candidate_names(project: Project, asked: Sequence[str]) -> list[str]:
    """The models to train. Checks them and their options before any long step."""
    for name, options in project.settings.models.items():
        parse_options(name, options)
    return [
        check_name(name)
        for name in dict.fromkeys(asked or project.settings.training.candidates or DEFAULT_CANDIDATES)
    ]


def run_key(project: Project, dataset: Dataset, names: Sequence[str], seed: int, as_of: date) -> str:
    options = project.settings.models
    return digest(
        [as_of, sorted(fit_key(project, dataset, name, options.get(name, {}), seed) for name in names)]
    )


def registered_as(project: Project, key: str) -> Version | None:
    return next((version for version in Registry(project).versions() if version.key == key), None)


def train_candidate(project: Project, dataset: Dataset, name: str, seed: int) -> Candidate:
    with step(f"Training {name}"):
        return fit_candidate(project, dataset, name, project.settings.models.get(name, {}), seed)


def register(
    project: Project, dataset: Dataset, candidates: dict[str, Candidate], seed: int, as_of: date, key: str
) -> tuple[Version, bool]:
    """Register the model that validated best. Gives its version, and whether it became champion."""
    from models.tracking import RETRAINS, Tracking

    registry, generation = Registry(project), dataset.generation
    figures = {name: _figures(dataset, candidate) for name, candidate in candidates.items()}
    selected = max(figures, key=lambda name: figures[name]["validation_auc"])
    chosen, test = candidates[selected], dataset.rows_of("test")
    state = registry.ledger.state()
    passed = beats_chance(dataset.outcomes[test], chosen.pds[test])
    results = {
        "seed": seed,
        "rows": {window: dataset.sample.reconciliation[window] for window in WINDOWS},
        "new_firm_test_rows": int(dataset.sample.marks["new_firm"][test].sum()),
        "out_of_time": generation.dated,
        "models": figures,
        "gate_passed": passed,
    }
    number = str(len(registry.versions()) + 1)
    with step("Registering in MLflow"), TemporaryDirectory(dir=project.state) as evidence:
        _predictions(dataset, candidates).to_parquet(Path(evidence, PREDICTIONS), index=False)
        tracking = Tracking(project)
        parameters = {
            "as_of": as_of,
            "seed": seed,
            "selected": selected,
            "book": generation.book,
            "features": generation.id,
        }
        parameters |= {
            f"{name}.options": asdict(found.bundle.model.options) for name, found in candidates.items()
        }
        parameters |= {f"rows.{window}": dataset.sample.reconciliation[window] for window in WINDOWS}
        metrics = {
            f"{name}.{figure}": value
            for name, of in figures.items()
            for figure, value in of.items()
            if value is not None
        }
        run_id = tracking.log_run(RETRAINS, f"version {number}", parameters, metrics)
        tracking.log_model(run_id, chosen.bundle, Path(evidence))
        version = Version(
            number, selected, as_of.isoformat(), run_id, "", generation.book, generation.id, key, results
        )
        version = replace(version, checksum=folder_checksum(registry.bundle_folder(version)))
        flush_tree(registry.folder(version))

        entries = refresh_entries(project, state, generation, as_of)
        state = replace(entries[-1].state if entries else state, challenger=number)
        entries.append(Entry(REGISTER, SYSTEM, state, asdict(version)))
        promoted = passed and state.champion is None
        if promoted:
            champion = replace(state, champion=number, challenger=None)
            entries.append(Entry("promote", SYSTEM, champion, {"version": number, "approved": False}))
        registry.ledger.append(*entries)
        tracking.mirror()
    shutil.rmtree(work_folder(project))
    return version, promoted


def summary(project: Project, version: Version, promoted: bool) -> dict[str, Any]:
    """What `retrain --json` prints."""
    head = {
        "as_of": version.as_of,
        "version": version.version,
        "selected": version.model,
        "promoted": promoted,
    }
    return (
        head
        | version.results
        | {"predictions": str(Registry(project).evidence(version) / PREDICTIONS), "report": None}
    )


def _figures(dataset: Dataset, candidate: Candidate) -> dict[str, Any]:
    test = dataset.rows_of("test")
    windows = {
        "validation_auc": dataset.rows_of("validation"),
        "test_auc": test,
        "new_firm_test_auc": test[dataset.sample.marks["new_firm"].to_numpy()[test]],
    }
    aucs = {name: auc(dataset.outcomes[rows], candidate.pds[rows]) for name, rows in windows.items()}
    return {name: None if np.isnan(value) else value for name, value in aucs.items()} | {
        "fit_seconds": candidate.fit_seconds
    }


def _predictions(dataset: Dataset, candidates: dict[str, Candidate]) -> pd.DataFrame:
    columns = {
        "application_id": dataset.sample.rows["application_id"],
        "split": dataset.sample.marks["split"],
        "default": dataset.outcomes.astype(int),
    }
    return pd.DataFrame(columns | {name: candidate.pds for name, candidate in candidates.items()})
