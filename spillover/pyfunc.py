"""Lets `mlflow.pyfunc.load_model` open a registered version, with the features of the project that holds it.

Stored `MLmodel` files name this module, so moving it takes a migration.
"""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.project import STATE_FOLDER, Project
from spillover.models.bundle import Bundle
from spillover.serving import files
from spillover.serving.frames import as_file


class RegisteredModel:
    """Scores a DataFrame as `Lender.score` does. As in a request, ids and the date are optional."""

    def __init__(self, project: Project, bundle: Bundle) -> None:
        self.scorer = files.current_scorer(project, bundle.name, bundle)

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


def _load_pyfunc(path: str) -> RegisteredModel:
    folder = Path(path).resolve()
    for parent in folder.parents:
        if parent.name == STATE_FOLDER:
            return RegisteredModel(Project.open(parent.parent), Bundle.load(folder))
    raise InputError(
        "A Spillover model reads its project's features, so load it where it lies in the project."
    )
