"""Lets `mlflow.pyfunc.load_model` open a registered version, with the features of the project that holds it."""

from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from book.errors import InputError
from book.ledger import Ledger
from book.project import STATE_FOLDER, Project
from features.archive import Archive
from features.assemble import Applications, assemble
from features.days import to_day
from features.generation import Generation
from features.holding import hold
from models.bundle import Bundle


class RegisteredModel:
    def __init__(self, project: Project, bundle: Bundle) -> None:
        self.bundle = bundle
        self.archive = Archive(project, Generation.open(project, str(Ledger(project).state().generation)))
        hold(self.archive.generation, self)

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        typed = rows.assign(date=pd.to_datetime(rows["date"], format="ISO8601")) if "date" in rows else rows
        applications = Applications.of(typed, to_day(date.today()))
        examples = assemble(applications, self.archive, self.archive.generation, self.bundle.layout)
        return pd.DataFrame({"pd": self.bundle.pds(examples)}, rows.index)


def _load_pyfunc(path: str) -> RegisteredModel:
    folder = Path(path).resolve()
    for parent in folder.parents:
        if parent.name == STATE_FOLDER:
            return RegisteredModel(Project.open(parent.parent), Bundle.load(folder))
    raise InputError(
        "A Spillover model reads its project's features, so load it where it lies in the project."
    )
