"""How near the default rate and AUC that `monitor` expects come to those seen a year later. All data is simulated.

python benchmarks/expected_performance.py [--lenders 4] [--firms 4000]

Each lender is trained once, and a downturn begins a year and a half later. Only months after its test window count.
The same estimate from the simulator's true PDs tells the method's error from the model's.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tabulate import tabulate

from spillover.core.project import Project
from spillover.features.days import month_name, month_of
from spillover.flows import monthly
from spillover.flows.steps import refreshing
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.context import MonthContext
from spillover.monitoring.outcomes.estimate import estimates
from spillover.monitoring.reference import Reference
from spillover.simulation import Scenario, write_project

TRAINED, DOWNTURN, MONTHS = 30, 48, 68
PERIODS = [
    "Quiet for the whole horizon",
    "Made before the downturn, and running into it",
    "Made in the downturn",
]


def matured_months(lender: Scenario, folder: Path) -> pd.DataFrame:
    write_project(lender, folder, parquet=True)
    project, end = Project.open(folder), lender.first_day(MONTHS).item()
    monthly.retrain(project, lender.first_day(TRAINED).item(), ["xgboost-graph"])
    book, registry = refreshing.accept_book(project, end), Registry(project)
    features, version = refreshing.build_features(project, book, end), registry.get()
    reference, found = Reference.load(registry.evidence(version)), []
    champion = version.version, registry.load(version), reference
    truth = pd.read_parquet(folder / "truth.parquet").set_index("application_id")["true_pd"]
    for month in range(MONTHS, TRAINED, -12):
        as_of = lender.first_day(month).item()
        context = MonthContext(
            project, book, features, *champion, months.choose_month(book, as_of, True), as_of
        )
        found += [row | {"pds": "the model's"} for row in estimates(context)]
        context.pds = truth[context.book.applications["application_id"]].to_numpy().take
        found += [row | {"pds": "true"} for row in estimates(context)]
    rows = pd.json_normalize(found).dropna(subset="defaults").drop_duplicates(["month", "pds"])
    rows = rows[rows["month"] > month_name(month_of(reference.tested_through))]
    starts = [str(lender.first_day(month))[:7] for month in (DOWNTURN - 12, DOWNTURN)]
    return rows.assign(period=np.searchsorted(starts, rows["month"].to_numpy(str), "right"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lenders", type=int, default=4)
    parser.add_argument("--firms", type=int, default=4000)
    options, found, table = parser.parse_args(), [], []
    for seed in range(options.lenders):
        with TemporaryDirectory() as folder:
            lender = Scenario(options.firms, MONTHS, seed, downturn_month=DOWNTURN)
            found.append(matured_months(lender, Path(folder)))
    for (pds, period), rows in pd.concat(found).groupby(["pds", "period"]):
        line = {
            "PDs": pds,
            "loans": PERIODS[period],
            "months": len(rows),
            "a month": round(rows["loans"].mean()),
        }
        for figure in ("default_rate", "auc"):
            line |= {f"{figure} {part}": rows[f"{figure}.{part}"].mean() for part in ("expected", "observed")}
            line[f"{figure} in band"] = 1 - rows[f"{figure}.outside"].mean()
        table.append(line)
    print(tabulate(table, "keys", floatfmt=".4f"))


if __name__ == "__main__":
    main()
