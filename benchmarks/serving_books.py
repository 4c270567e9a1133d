"""The simulated projects that the serving benchmarks run on. Each is built once, under the folder given."""

import argparse
import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.core.settings import SETTINGS_FILE
from spillover.flows import monthly
from spillover.simulation import Scenario, write_project

STANDARD = Scenario(firms=4000, months=48)
# Few months and a short horizon keep its training quick. The size of the online store is set by the firms.
LARGE = Scenario(firms=218_000, months=8, downturn_month=None)
HUB_CUSTOMERS = 10_000


def command_line() -> tuple[Path, list[Scenario]]:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "work", type=Path, help="holds the projects between runs; empty it after a change of model"
    )
    parser.add_argument("--small", action="store_true", help="skip the large book")
    arguments = parser.parse_args()
    return arguments.work.resolve(), [STANDARD] if arguments.small else [STANDARD, LARGE]


def project_of(lender: Scenario, work: Path) -> Project:
    """With `ensemble` as champion, and `xgboost` as challenger so that shadow scoring is running."""
    folder = work / f"{lender.firms}-firms"
    if not (folder / "built").exists():
        shutil.rmtree(folder, ignore_errors=True)
        write_project(lender, folder, parquet=True)
        if lender is LARGE:
            settings = folder / SETTINGS_FILE
            settings.write_text(settings.read_text().replace("horizon_months = 12", "horizon_months = 2"))
            _add_hub(folder, lender)
        for model in ("ensemble", "xgboost"):
            monthly.retrain(Project.open(folder), lender.last_day + timedelta(days=1), [model])
        (folder / "built").touch()
    return Project.open(folder)


def applications(project: Project) -> pd.DataFrame:
    return pd.read_parquet(project.root / "applications.parquet").drop(columns="default_date")


def newest(project: Project, lender: Scenario, count: int) -> list[dict]:
    """The book's last applications as requests, dated in the month of the online snapshot. The last is the hub's."""
    day = (lender.last_day + timedelta(days=10)).isoformat()
    return json.loads(applications(project).tail(count).assign(date=day).to_json(orient="records"))


def _add_hub(folder: Path, lender: Scenario) -> None:
    firms = pd.read_parquet(folder / "applications.parquet")["firm_id"]
    payments, rng = pd.read_parquet(folder / "payments.parquet"), np.random.default_rng(0)
    hub = firms.iloc[-1]
    added = payments[payments["date"] >= pd.Timestamp(lender.first_day(lender.months - 5))].sample(
        HUB_CUSTOMERS, random_state=0
    )
    added = added.assign(
        payee_id=hub, payer_id=rng.choice(firms[firms != hub].unique(), len(added), replace=False)
    )
    pd.concat([payments, added]).to_parquet(folder / "payments.parquet", index=False)
