"""AutoGluon on Spillover's feature table. `accuracy.py --autogluon` runs this in AutoGluon's own environment.

    python benchmarks/automl.py TABLE.parquet SEED OUT.npz

It fits on every row before the test window, and writes the test rows' PDs and its core seconds.
"""

import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

MEMBERS = {
    "GBM": [{}, {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}],
    "CAT": {},
    "XT": {},
    "LR": {},
}

if __name__ == "__main__":
    path, seed, out = sys.argv[1:]
    table, started = pd.read_parquet(path), time.process_time()
    test = table.pop("split") == "test"
    with TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            "default",
            eval_metric="roc_auc",
            path=folder,
            verbosity=0,
            learner_kwargs={"random_state": int(seed)},
        ).fit(
            table[~test],
            hyperparameters=MEMBERS,
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        pds = predictor.predict_proba(table[test], as_multiclass=False)
        print(predictor.leaderboard()[["model", "score_val", "fit_time_marginal"]], file=sys.stderr)
    np.savez(out, pds=pds.to_numpy(), seconds=time.process_time() - started)
