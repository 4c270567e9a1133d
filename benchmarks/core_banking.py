"""The test AUC that a loan tape and transactions add, on the same rows and labels.

    python benchmarks/core_banking.py --seeds 3 --exports PROJECT...

It runs on that many simulated banks, and on a copy of each project that is named. A project needs the tables
`exposures` and `transactions`. The labels always come from the whole book: only features are left out.
"""

import argparse
import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from spillover.cli.shared import open_project
from spillover.core.progress import console
from spillover.core.project import STATE_FOLDER
from spillover.features.dataset.exclusions import without_excluded
from spillover.flows.monthly import prepare_dataset
from spillover.models.catalogue import make_model
from spillover.models.training.dataset import Dataset
from spillover.monitoring.promotion.comparison import auc_of
from spillover.simulation import Scenario, write_project

# Patterns for `[features] exclude`. Transactions also make the payment network.
TAPE = ["history.tape.*"]
TRANSACTIONS = ["history.cash.*", "network.degree", "network.*.paye[re]", "neighbours.paye[re]*"]
LEFT_OUT = {"neither": TAPE + TRANSACTIONS, "tape": TRANSACTIONS, "transactions": TAPE, "both": []}
MODEL = "xgboost-graph"
# Apart from the seeds that the simulator was written with.
FIRST_SEED = 800


def scored_rows(folder):
    """The test window's outcomes and firms, with the logits of a model for each set of features."""
    with open_project(folder).lock():
        whole = prepare_dataset(open_project(folder), date.today())
    test = whole.rows_of("test")
    rows = pd.DataFrame({"default": whole.outcomes[test], "firm_id": whole.firms[test]})
    for name, patterns in LEFT_OUT.items():
        spec = without_excluded(whole.spec, patterns)
        dataset, model = (
            Dataset(whole.project, whole.feature_version, whole.sample, spec),
            make_model(MODEL, spec, {}),
        )
        model.fit(*dataset.for_fitting(), 0)
        rows[name] = dataset.apply(model.logits, "test")
    return rows


def measure(folder):
    """Each AUC, and its gain over `neither` with a standard error by firm."""
    rows = scored_rows(folder)
    figures = {"test loans": len(rows), "defaults": rows["default"].sum()}
    for name in LEFT_OUT:
        figures[name] = auc_of(rows, name).value
        if name != "neither":
            figures[f"{name} gain"], figures[f"{name} error"] = auc_of(rows, name, minus="neither")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--firms", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--exports", type=Path, nargs="*", default=[])
    options, console.quiet = parser.parse_args(), True
    simulated, exported = {}, {}
    for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
        with TemporaryDirectory() as folder:
            scenario = Scenario(options.firms, seed=seed, bank=True, core_banking=True, downturn_month=None)
            write_project(scenario, folder, parquet=True)
            simulated[f"simulated, seed {seed}"] = measure(Path(folder))
    for export in options.exports:
        with TemporaryDirectory() as folder:
            shutil.copytree(export, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(STATE_FOLDER))
            exported[export.name] = measure(Path(folder))
    for books in filter(None, (simulated, exported)):
        table = pd.DataFrame(books)
        errors = table.index.str.endswith("error")
        # The books are independent, so their errors add in squares.
        mean = table.mean(axis=1).mask(errors, (table**2).sum(axis=1) ** 0.5 / len(books))
        print(table.assign(mean=mean).round(3).to_markdown(), end="\n\n")


if __name__ == "__main__":
    main()
