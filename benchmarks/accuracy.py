"""Test AUCs over five seeds, with the default settings on every book.

    python benchmarks/accuracy.py --books FOLDER smesd hat german taiwan sba contagion:4000 useless:4000

A name is a project in FOLDER, or a simulated lender with that many firms, drawn anew for each seed.
"""

import argparse
import shutil
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from spillover.cli.shared import open_project
from spillover.core.progress import console
from spillover.flows.monthly import prepare_dataset
from spillover.models.catalogue import DEFAULT_CANDIDATES, make_model
from spillover.models.metrics import auc
from spillover.models.training.tuning import search
from spillover.simulation import Scenario, write_project

# Apart from the seeds that the defaults were chosen on.
FIRST_LENDER = 500
TUNING_TRIALS = 12


def measure(dataset, names, seed, tuned):
    (train, validation), test = dataset.for_fitting(), dataset.window("test")
    plans = {name: (name, {}) for name in names}
    if tuned:
        limits = {"seed": seed, "seconds": float("inf"), "trials": TUNING_TRIALS, "report": lambda _: None}
        best = max(search("xgboost", {}, train, validation, **limits), key=lambda found: found.validation_auc)
        plans["tuned xgboost"] = ("xgboost", best.options)
    rows = {}
    for label, (name, options) in plans.items():
        model, started = make_model(name, dataset.spec, options), time.process_time()
        model.fit(train, validation, seed)
        rows[label] = {"core seconds": time.process_time() - started}
        for window, held in {"validation": validation, "test": test}.items():
            rows[label][window] = auc(held.defaults, model.logits(held.examples))
    candidates = [name for name in DEFAULT_CANDIDATES if name in rows]
    return rows | {"selected": rows[max(candidates, key=lambda name: rows[name]["validation"])]}


def run(name, books, names, seeds, tuned):
    kind, _, firms = name.partition(":")
    for seed in range(seeds):
        with TemporaryDirectory() as scratch:
            folder, truth = Path(scratch, "book"), None
            if firms:
                lender = Scenario(
                    firms=int(firms), seed=FIRST_LENDER + seed, contagion=float(kind == "contagion")
                )
                truth = write_project(lender, folder, parquet=True).truth.set_index("application_id")[
                    "true_pd"
                ]
            else:
                shutil.copytree(books / name, folder, ignore=shutil.ignore_patterns(".spillover", "reports"))
                folder.chmod(0o700)
            dataset = prepare_dataset(open_project(folder), date.today())
            rows = measure(dataset, names, seed, tuned)
            if truth is not None:
                test = dataset.rows_of("test")
                true_pds = truth[dataset.sample.rows["application_id"]].to_numpy()[test]
                rows["true PD"] = {"test": auc(dataset.outcomes[test], true_pds)}
        yield pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--books", type=Path, default=Path())
    parser.add_argument("--also", nargs="*", default=[], help="models beside the default candidates")
    parser.add_argument("--tuned", action="store_true", help="add XGBoost tuned on the fusion paper's grid")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    console.quiet = True
    for name in given.names:
        runs = pd.concat(run(name, given.books, [*DEFAULT_CANDIDATES, *given.also], given.seeds, given.tuned))
        by_model = runs.groupby(level=0, sort=False)
        table = by_model.mean().assign(**{"test deviation": by_model["test"].std()})
        if "true PD" in table.index:
            lift = table["test"] - table.loc["xgboost", "test"]
            table["share of the gap"] = lift / lift["true PD"]
        print(f"\n{name}{' (simulated)' * (':' in name)}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
