"""Test AUCs and calibration over five seeds, with the default settings on every book.

    python benchmarks/accuracy.py --books FOLDER smesd hat german taiwan sba --autogluon PYTHON
    python benchmarks/accuracy.py contagion:4000 contagion:20000            # the network's share of the gap; `fusion`
    python benchmarks/accuracy.py contagion:2300 --seeds 10 --models ensemble  # the safer half, at 300 loans a month

A name is a project in FOLDER, or a simulated lender with that many firms, drawn anew for each seed.
PYTHON belongs to an environment of AutoGluon's own:

    uv venv automl && uv pip install --python automl "autogluon.tabular[lightgbm,catboost]==1.6.3" pyarrow
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from spillover.cli.shared import open_project
from spillover.core.progress import console
from spillover.flows.monthly import prepare_dataset
from spillover.flows.steps.retraining import select
from spillover.models.catalogue import DEFAULT_CANDIDATES
from spillover.models.metrics import auc
from spillover.models.training.candidates import fit_candidate
from spillover.simulation import Scenario, write_project

# Apart from the seeds that the defaults were chosen on.
FIRST_LENDER = 500
AUTOML = Path(__file__).with_name("automl.py")
SAFER_HALF = "true over predicted PD, safer half"


def datasets(name, books, seeds):
    """Each seed with its dataset and, for a simulated lender, the test rows' true PDs."""
    kind, _, firms = name.partition(":")
    for together in [[seed] for seed in seeds] if firms else [seeds]:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "book")
            if firms:
                contagion = float(kind == "contagion")
                lender = Scenario(firms=int(firms), seed=FIRST_LENDER + together[0], contagion=contagion)
                truth = write_project(lender, folder, parquet=True).truth.set_index("application_id")
            else:
                shutil.copytree(books / name, folder, ignore=shutil.ignore_patterns(".spillover", "reports"))
                folder.chmod(0o700)
            dataset = prepare_dataset(open_project(folder), date.today())
            tested = dataset.sample.rows["application_id"].iloc[dataset.rows_of("test")]
            for seed in together:
                yield seed, dataset, truth["true_pd"][tested].to_numpy() if firms else None


def autogluon(dataset, seed, python, cache):
    """Its PDs of the test rows, and its core seconds. They are kept under the table's checksum."""
    table = dataset.examples.take(np.arange(len(dataset.outcomes))).frame()
    table = table.assign(default=dataset.outcomes.astype(int), split=dataset.sample.marks["split"])
    checksum = hashlib.sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()
    if not (kept := cache / f"{checksum[:16]}-{seed}.npz").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as scratch:
            table.to_parquet(path := Path(scratch, "table.parquet"))
            subprocess.run([python, "-I", AUTOML, path, str(seed), kept], check=True)
    with np.load(kept) as found:
        return found["pds"], float(found["seconds"])


def measure(seed, dataset, truth, given):
    test, candidates, found = dataset.rows_of("test"), {}, {}
    dataset.for_fitting()
    for name in given.models:
        started = time.process_time()
        candidates[name] = fit_candidate(dataset.project, dataset, name, seed)
        found[name] = candidates[name].pds[test], time.process_time() - started
    if candidates:
        found["selected"] = found[select(dataset, candidates)]
    if given.autogluon and seed < given.autogluon_seeds:
        found["AutoGluon"] = autogluon(dataset, seed, given.autogluon, given.cache)
    if truth is not None:
        found["true PD"] = truth, np.nan
    defaults, kept = dataset.outcomes[test], ~dataset.sample.marks["purged"].to_numpy()[test]
    for name, (pds, seconds) in found.items():
        row = {"model": name, "test": auc(defaults, pds), "purged": auc(defaults[kept], pds[kept])}
        if truth is not None:
            safer = pds <= np.median(pds)
            row[SAFER_HALF] = truth[safer].mean() / pds[safer].mean()
        yield row | {"core seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--books", type=Path, default=Path())
    parser.add_argument("--models", nargs="*", default=DEFAULT_CANDIDATES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--autogluon", metavar="PYTHON")
    parser.add_argument("--autogluon-seeds", type=int, default=5, help="one takes up to six core minutes")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "spillover-benchmarks")
    given = parser.parse_args()
    console.quiet = True
    for name in given.names:
        rows = []
        for run in datasets(name, given.books, range(given.seeds)):
            rows += (of_seed := list(measure(*run, given)))
            print(
                f"{name}, seed {run[0]}\n{pd.DataFrame(of_seed).round(4).to_string()}",
                file=sys.stderr,
                flush=True,
            )
        by_model = pd.DataFrame(rows).groupby("model", sort=False)
        table = by_model.mean().assign(**{"test deviation": by_model["test"].std(), "seeds": by_model.size()})
        if SAFER_HALF in table:
            table["lowest"], table["highest"] = by_model[SAFER_HALF].min(), by_model[SAFER_HALF].max()
            table["within 0.7 to 1.5"] = by_model[SAFER_HALF].agg(
                lambda ratios: ratios.between(0.7, 1.5).sum()
            )
        if {"xgboost", "true PD"} <= {*table.index}:
            lift = table["purged"] - table.loc["xgboost", "purged"]
            table["share of the purged gap"] = lift / lift["true PD"]
        print(f"\n{name}{' (simulated)' * (':' in name)}\n{table.round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
