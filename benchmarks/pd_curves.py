"""PD curves against the 95% band of the observed cumulative incidence, by grade and out of time.

    python benchmarks/pd_curves.py WORK simulated --seeds 3
    python benchmarks/pd_curves.py WORK portfolio
    python benchmarks/pd_curves.py WORK sba --books FOLDER --as-of 2006-01-01

A version is trained as of a day, and scores the next twelve months' loans or borrowers. They are judged on the whole
book. A simulated lender has 48 months before that day and 37 after it, with no downturn, and `portfolio` is such a bank
with a loan tape. Any other name is a project in FOLDER, without weights. Two more curves go through the same PDs:

    constant hazard   the usual short cut, 1 - (1 - pd) ** (months / horizon)
    level known       our shape, with each grade's PDs scaled to its observed rate at the model's own horizon
"""

import argparse
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from spillover import Lender
from spillover.cli.shared import open_project
from spillover.core.progress import console
from spillover.data import versions
from spillover.features.dataset.follow_up import DEFAULT_MONTH, FOLLOWED, FollowUp
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows import monthly
from spillover.models.registry.versions import Registry
from spillover.monitoring.promotion import holdout
from spillover.monitoring.validation.curves import ALL, incidence
from spillover.simulation import Scenario, write_project

MONTHS = 6, 12, 24
TRAINED_MONTHS, SCORED_MONTHS = 48, 12
# Apart from the seeds that the method was developed on.
FIRST_LENDER = 800


def prepare(name, folder, seed, given):
    """Writes the project. Gives the days as of which it is trained and judged."""
    if name not in ("simulated", "portfolio"):
        shutil.copytree(given.books / name, folder, ignore=shutil.ignore_patterns(".spillover", "reports"))
        folder.chmod(0o700)
        return given.as_of, date.today()
    tape, months = name == "portfolio", TRAINED_MONTHS + SCORED_MONTHS + max(MONTHS) + 1
    lender = Scenario(given.firms, months, seed, downturn_month=None, bank=tape, core_banking=tape)
    write_project(lender, folder, parquet=True)
    return lender.first_day(TRAINED_MONTHS).item(), lender.first_day(months).item()


def later_rows(folder, as_of, end, model, portfolio):
    """The bundle that was trained as of that day, and the rows of the months after it with their PDs."""
    project = open_project(folder)
    registry = Registry(project, portfolio)
    bundle = registry.load(
        registry.get(monthly.retrain(project, as_of, [model], portfolio=portfolio)["version"])
    )
    until = (pd.Timestamp(as_of) + pd.DateOffset(months=SCORED_MONTHS)).date()
    Lender(folder).refresh(until)
    features = FeatureVersion.open(project, registry.ledger.state().generation)
    book = versions.open_book(project, features.book)
    rows = ScoredRows.of(book, project.settings, end, bundle.horizon_months, portfolio).book.applications
    rows = rows[rows["date"].between(str(as_of), str(until), "left")].filter(
        ["application_id", "firm_id", "date"]
    )
    follow_up = FollowUp.of(book, project.settings, end, portfolio, bundle.curve_months)
    rows = rows.join(follow_up.at(rows["application_id"]))
    rows = rows[rows[FOLLOWED] > 0]
    keys = rows.filter(["application_id", "firm_id", "date"])
    pds = np.concatenate([bundle.pds(part) for part in holdout.examples_for(project, bundle, keys, features)])
    return bundle, holdout.resolved(project, features, rows).assign(
        pd=pds, grade=bundle.calibration.grade(pds)
    )


def levelled(rows, horizon):
    """Each grade's cumulative hazards are scaled alike."""

    def scaled(grade):
        rate = grade[DEFAULT_MONTH][grade[FOLLOWED] >= horizon].between(1, horizon).mean()
        if not 0 < rate < 1:
            return grade["pd"]
        power = brentq(lambda power: (1 - (1 - grade["pd"]) ** power).mean() - rate, 0, 1e6)
        return (1 - (1 - grade["pd"]) ** power).clip(upper=0.9999)

    return rows.assign(pd=pd.concat(scaled(grade) for _, grade in rows.groupby("grade")))


def measure(bundle, rows):
    constant = replace(bundle.hazard, baseline=[1.0] * bundle.curve_months, fade=0.0)
    curves = {
        "as served": (bundle, rows),
        "constant hazard": (replace(bundle, hazard=constant), rows),
        "level known": (bundle, levelled(rows, bundle.horizon_months)),
    }
    months = sorted({*MONTHS, bundle.horizon_months})
    table = pd.concat(incidence(*of, months).assign(curve=name) for name, of in curves.items())
    return table.assign(inside=table["predicted"].between(table["low"], table["high"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("name")
    parser.add_argument("--books", type=Path, default=Path())
    parser.add_argument("--as-of", type=date.fromisoformat, help="for a project in FOLDER")
    parser.add_argument("--model", default="ensemble")
    parser.add_argument("--firms", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=FIRST_LENDER)
    given = parser.parse_args()
    console.quiet, tables = True, []
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        folder = given.work / f"{given.name}-{given.as_of or seed}"
        as_of, end = prepare(given.name, folder, seed, given)
        bundle, rows = later_rows(folder, as_of, end, given.model, given.name == "portfolio")
        rows.to_parquet(folder / "judged.parquet")
        tables.append(table := measure(bundle, rows))
        served = table[table["curve"] == "as served"].drop(columns=["curve", "fit"])
        print(f"{folder.name}: {bundle.observed_months} months observed, fade {bundle.hazard.fade:.2f}")
        print(served.round(4).to_string(index=False), flush=True)
    table = pd.concat(tables)
    grades, whole = (
        table[(table["grade"] == ALL) == is_all].groupby(["curve", "month"]) for is_all in (False, True)
    )
    summary = grades["inside"].agg(inside="sum", grades="size").join(whole[["predicted", "observed"]].mean())
    print(summary.round(4).to_string())


if __name__ == "__main__":
    main()
