"""Lets `mlflow.pyfunc.load_model` open a registered version, with the features of the project that holds it."""

from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import STATE_FOLDER, Project
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.days import to_day
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import lease
from spillover.features.store.offline import OfflineStore
from spillover.models.bundle import Bundle


class RegisteredModel:
    def __init__(self, project: Project, bundle: Bundle) -> None:
        self.bundle = bundle
        self.offline = OfflineStore(
            project, FeatureVersion.open(project, str(Ledger(project).state().generation))
        )
        lease(self.offline.feature_version, self)

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        typed = rows.assign(date=pd.to_datetime(rows["date"], format="ISO8601")) if "date" in rows else rows
        applications = Applications.of(typed, to_day(date.today()))
        examples = assemble(applications, self.offline, self.offline.feature_version, self.bundle.spec)
        return pd.DataFrame({"pd": self.bundle.pds(examples)}, rows.index)


def _load_pyfunc(path: str) -> RegisteredModel:
    folder = Path(path).resolve()
    for parent in folder.parents:
        if parent.name == STATE_FOLDER:
            return RegisteredModel(Project.open(parent.parent), Bundle.load(folder))
    raise InputError(
        "A Spillover model reads its project's features, so load it where it lies in the project."
    )
