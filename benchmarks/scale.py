"""Times the real commands on a simulated lender, beside a plain XGBoost search on the same rows.

python benchmarks/scale.py --firms 218000            # the fusion paper's 1.2 million loans
python benchmarks/scale.py --firms 21800 --every-model
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from book.simulate import Lender, write_project
from models.catalogue import DEFAULT_CANDIDATES, MODELS

SPILLOVER = Path(sys.executable).with_name("spillover")
TABLES = ("applications", "firms", "payments", "links", "events")


def timed(label, *arguments):
    started = time.perf_counter()
    with subprocess.Popen([SPILLOVER, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"{label} failed")
    print(f"| {label} | {seconds:.1f} s | {usage.ru_maxrss / 1e6:.1f} GB |", flush=True)
    return json.loads(output) if "--json" in arguments else None


def deliver(source, project, before):
    """The files as the lender would have exported them on that day."""
    for table in TABLES:
        rows = pd.read_parquet(source / f"{table}.parquet")
        for column in {"default_date", "end_date"} & set(rows):
            rows[column] = rows[column].where(rows[column] < pd.Timestamp(before))
        rows[rows["date"] < pd.Timestamp(before)].to_parquet(project / f"{table}.parquet", index=False)
    shutil.copy(source / "spillover.toml", project)


def plain_search(project, predictions):
    """Own features only, already joined and split. Only the fits are timed."""
    rows = pd.read_parquet(predictions, columns=["application_id", "split", "default"])
    rows = rows.merge(pd.read_parquet(project / "applications.parquet")).sort_values("date")
    rows = pd.merge_asof(
        rows, pd.read_parquet(project / "firms.parquet").sort_values("date"), on="date", by="firm_id"
    )
    inputs = rows.drop(
        columns=["application_id", "firm_id", "date", "default_date", "owner_sex", "split", "default"]
    )
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
    train, validation, test = (
        (inputs[rows["split"] == w], rows["default"][rows["split"] == w])
        for w in ("train", "validation", "test")
    )
    started = time.perf_counter()
    settings = {
        "n_estimators": 500,
        "learning_rate": 0.1,
        "early_stopping_rounds": 30,
        "enable_categorical": True,
    }
    fits = [
        XGBClassifier(max_depth=depth, **settings).fit(*train, eval_set=[validation], verbose=False)
        for depth in (2, 3, 4)
    ]
    seconds, best = time.perf_counter() - started, min(fits, key=lambda fit: fit.best_score)
    auc = roc_auc_score(test[1], best.predict_proba(test[0])[:, 1])
    print(f"| plain XGBoost search, test AUC {auc:.3f} | {seconds:.1f} s | |")


def in_child(function, *arguments):
    """A command's peak memory starts from its parent's, so the parent stays small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def main(firms, seed, every_model, scratch):
    source, project, lender = (
        scratch / "simulated",
        scratch / "project",
        Lender(firms=firms, seed=seed, extra_features=40),
    )
    in_child(simulate, lender, source)
    project.mkdir()
    month, next_month = (lender.first_day(lender.months - back).item() for back in (1, 0))
    here = ("--project", project, "--json")
    print("| Work | Time | Peak memory |\n|---|---|---|")
    in_child(deliver, source, project, month)
    timed("first `refresh`", "refresh", "--as-of", month, *here)
    shutil.rmtree(project / ".spillover")
    result = timed("first `retrain`", "retrain", "--as-of", month, *here)
    in_child(plain_search, project, result["predictions"])
    in_child(deliver, source, project, next_month)
    timed("next month's `refresh`", "refresh", "--as-of", next_month, *here)
    timed("`monitor`", "monitor", *here)
    timed(
        "`score --no-reasons`, every application",
        "score",
        project / "applications.parquet",
        "--no-reasons",
        "--out",
        scratch / "scores.csv",
        *here,
    )
    timed("`status`", "status", *here)
    timed("`--help`", "--help")
    figures = result["models"]
    if every_model:
        others = [part for name in MODELS if name not in DEFAULT_CANDIDATES for part in ("--model", name)]
        figures |= timed("`retrain` of the other models", "retrain", "--as-of", month, *others, *here)[
            "models"
        ]
    print(f"\nSimulated. Rows: {result['rows']}\n{pd.DataFrame(figures).T.round(3).to_string()}")


def simulate(lender, folder):
    write_project(lender, folder, parquet=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--firms", type=int, default=218_000)
    parser.add_argument("--seed", type=int, default=900)
    parser.add_argument("--every-model", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        main(given.firms, given.seed, given.every_model, Path(folder))
