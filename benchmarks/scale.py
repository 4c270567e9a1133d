"""Times the real commands on a simulated lender, beside a plain XGBoost search on the same rows.

python benchmarks/scale.py                                     # the fusion paper's 1.2 million loans
python benchmarks/scale.py --firms 21800 218000 --everything   # every command and model, at two sizes
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from commands import HERE, in_child, run
from deliveries import simulate, whole_export
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from spillover.models.catalogue import DEFAULT_CANDIDATES, MODELS
from spillover.simulation import Scenario


class Clock:
    def __init__(self, project):
        self.project, self.figures = project, {}

    def note(self, label, **figures):
        self.figures[label] = figures
        print(label, figures, file=sys.stderr, flush=True)

    def run(self, label, *arguments):
        figures, result = run(HERE, self.project, *arguments)
        self.note(label, **figures)
        for name, found in result["models"].items() if arguments[0] == "retrain" else ():
            self.note(f"fitting `{name}`", seconds=found["fit_seconds"], AUC=found["test_auc"])
        return result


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
    return {"seconds": seconds, "AUC": roc_auc_score(test[1], best.predict_proba(test[0])[:, 1])}


def last_month(project, month):
    rows = pd.read_parquet(project / "applications.parquet", filters=[("date", ">=", pd.Timestamp(month))])
    rows.to_csv(project / "month.csv", index=False)


def measure(firms, seed, everything, scratch):
    source, project, clock = scratch / "simulated", scratch / "project", Clock(scratch / "project")
    lender = Scenario(firms=firms, seed=seed, extra_features=40)
    in_child(simulate, lender, source)
    project.mkdir()
    month, next_month = (lender.first_day(lender.months - back).item() for back in (1, 0))
    in_child(whole_export, source, project, month)
    result = clock.run("first `retrain`", "retrain", "--as-of", month)
    clock.note("plain XGBoost search", **in_child(plain_search, project, result["predictions"]))
    in_child(whole_export, source, project, next_month)
    clock.run("next month's `refresh`", "refresh", "--as-of", next_month)
    clock.run("`monitor`", "monitor")
    clock.run(
        "`score --no-reasons`, all", "score", "applications.parquet", "--no-reasons", "--out", "all.csv"
    )
    clock.run("`status`", "status")
    clock.run("`--help`", "--help")
    if everything:
        in_child(last_month, project, month)
        clock.run("`score`, a month", "score", "month.csv", "--out", "scores.csv")
        clock.run("`stress`, a sector, one round", "stress", "--sector", "construction", "--rounds", 1)
        for command in ("validate", "audit", "export-graph", "export-rows"):
            clock.run(f"`{command}`", command)
        clock.run("`recalibrate`", "recalibrate", "--default-rate", 0.04, "--by", "benchmark")
        as_of = ("--as-of", next_month)
        clock.run("`compare`, one model", "compare", "--model", "logistic", *as_of)
        clock.run("`tune`, two trials", "tune", "--model", "xgboost", "--trials", 2, *as_of)
        others = [part for name in MODELS if name not in DEFAULT_CANDIDATES for part in ("--model", name)]
        clock.run("`retrain` of the other models", "retrain", *others, *as_of)
        clock.run("`gate`", "gate")
        clock.run("`promote`", "promote", "challenger", "--by", "benchmark", "--reason", "to time it")
        clock.run("`rollback`", "rollback", "--by", "benchmark")
        clock.run("`clean`", "clean")
    return pd.DataFrame(clock.figures).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--firms", type=int, nargs="+", default=[218_000])
    parser.add_argument("--seed", type=int, default=900)
    parser.add_argument("--everything", action="store_true")
    given, sizes = parser.parse_args(), {}
    for size in given.firms:
        with TemporaryDirectory() as folder:
            sizes[f"{size:,} firms"] = measure(size, given.seed, given.everything, Path(folder))
    table, (first, *others) = pd.concat(sizes, axis=1), sizes.values()
    if others:
        table["times"] = others[-1]["seconds"] / first["seconds"]
    print(f"Simulated.\n{table.round(3).to_string(na_rep='')}")
