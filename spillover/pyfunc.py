"""Lets `mlflow.pyfunc.load_model` open a registered version, with the features of the project that holds it.

Stored `MLmodel` files name this module, so moving it takes a migration.
"""

import os
from datetime import date
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from sqlalchemy import make_url

from spillover.core.errors import InputError
from spillover.core.files import read_json
from spillover.core.progress import say
from spillover.core.project import STATE_FOLDER, Project
from spillover.core.settings import SETTINGS_FILE
from spillover.data import versions
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.borrowers import borrowers
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.models.predict import predict
from spillover.models.registry.location import ORIGIN, recorded_location
from spillover.models.registry.versions import Registry, Version
from spillover.serving import files
from spillover.serving.frames import as_file
from spillover.serving.scorer import Scorer

PROJECT = "SPILLOVER_PROJECT"
DATABASE = f"{STATE_FOLDER}/mlflow/mlflow.db"


class RegisteredModel:
    """Scores a DataFrame as `Lender.score` does. As in a request, ids and the date are optional."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        blank = pd.Series(None, rows.index, object)
        filled = rows.assign(
            application_id=rows.get("application_id", blank).fillna("(none given)"),
            firm_id=rows.get("firm_id", blank),
            date=rows.get("date", blank).fillna(date.today().isoformat()),
        )
        with as_file(self.scorer.project, filled) as path:
            pds = [self.scorer.pds(applications) for _, applications in files.read(self.scorer, path)]
        return pd.DataFrame({"pd": np.concatenate(pds)}, rows.index)


class RegisteredPortfolioModel:
    """Gives the PD of each `firm_id` at the start of the current features' month. Only a borrower has one."""

    def __init__(self, project: Project, version: Version) -> None:
        registry = Registry(project, portfolio=True)
        features = FeatureVersion.open(project, str(registry.ledger.state().generation))
        self._bundle, self._store = registry.load(version), OfflineStore(project, features)
        book = versions.open_book(project, features.book)
        self._borrowers, self._loans = borrowers(book, features.month, project.settings), LatestLoans(book)

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        at = find_ids(rows["firm_id"], self._borrowers["firm_id"])
        if (at < 0).any():
            raise InputError(
                f"{rows['firm_id'][at < 0].iloc[0]} is not a borrower, and a portfolio model scores no applicant."
            )
        asked = self._borrowers.iloc[at]
        pds = predict(
            self._bundle, Applications.of(self._loans.add_to(asked[["firm_id", "date"]])), self._store
        )
        return pd.DataFrame({"pd": np.where(asked["in_default"], 1.0, pds)}, rows.index)


def _load_pyfunc(path: str) -> RegisteredModel | RegisteredPortfolioModel:
    """`path` only says which version is meant. The project's own files of it are checked and used."""
    model = Path(path).resolve().parents[1]
    stored = model.match(f"{STATE_FOLDER}/mlflow/artifacts/*/artifacts/model")
    run_id, folders = _stored_model(model) if stored else _downloaded_model(model)
    for folder in folders:
        if folder and (folder / SETTINGS_FILE).is_file():
            project = Project.open(folder)
            for version in Registry(project).all_versions():
                if version.run_id == run_id:
                    say(f"Loading version {version.version} of {project.root}, with its current features.")
                    if version.portfolio:
                        return RegisteredPortfolioModel(project, version)
                    return RegisteredModel(files.file_scorer(project, version.version))
    raise InputError(
        f"A Spillover model reads the features of the project that registered it, and {folders[-1]} is not that "
        f"project. Set {PROJECT} to its folder."
    )


def _stored_model(model: Path) -> tuple[str, list[Path | None]]:
    """Its run, and the folder of its project."""
    connected = _connected_project()
    # Until Spillover first opens a copy of a project, the copy's MLflow gives the paths of the original's models.
    redirected = connected and recorded_location(connected / DATABASE) == model.parents[2].as_uri()
    return model.parents[1].name, [connected if redirected else model.parents[5]]


def _downloaded_model(model: Path) -> tuple[str, list[Path | None]]:
    """Its run, and the folders to look for its project in."""
    if not (model / ORIGIN).exists():
        raise InputError(f"{model / ORIGIN} is missing. Download the model again.")
    origin = read_json(model / ORIGIN)
    if named := os.environ.get(PROJECT):
        return origin["run_id"], [Path(named)]
    return origin["run_id"], [_connected_project(), Path(origin["project"])]


def _connected_project() -> Path | None:
    """The project whose embedded MLflow resolves `models:/` names in this process, if any does."""
    uri = mlflow.get_registry_uri()
    if not uri.startswith("sqlite:"):
        return None
    path = Path(make_url(uri).database or "").resolve()
    return path.parents[2] if path.match(DATABASE) else None
