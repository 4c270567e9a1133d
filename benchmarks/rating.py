"""Times `rate` on a simulated lender, as the schedule runs it: after the month's `refresh`. And the training before it.

python benchmarks/rating.py WORK                                       # 218,000 firms, the default models
python benchmarks/rating.py WORK --firms 4000 --model xgboost-graph    # a quick one

WORK keeps the simulated files and the trained project, so a second run times only the ratings.
"""

import argparse
import shutil
import sys
from pathlib import Path

import pandas as pd
from commands import HERE, in_child, run
from deliveries import in_folders, simulate
from scale import Clock, plain_search

from spillover.simulation import Scenario


def measure(lender, models, work):
    source, trained, project = (work / name for name in ("simulated", "trained", "rated"))
    first, second = (lender.first_day(lender.months - back).item() for back in (1, 0))
    if not (trained / "built").exists():
        in_child(simulate, lender, source)
        in_child(in_folders, source, trained, first)
        chosen = [part for name in models for part in ("--model", name)]
        # The application model gives the PDs at origination.
        clock = Clock(trained)
        result = clock.run("first `retrain`", "retrain", "--as-of", first, *chosen)
        clock.note("plain XGBoost search", **in_child(plain_search, source, result["predictions"]))
        clock.run("`retrain --portfolio`", "retrain", "--portfolio", "--as-of", first, *chosen)
        (trained / "built").touch()
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(trained, project)
    found = {}

    def note(label, *arguments):
        figures, result = run(HERE, project, *arguments)
        counts = {name: result[name] for name in ("borrowers", "watchlist") if name in result}
        found[label] = figures | counts
        print(label, found[label], file=sys.stderr, flush=True)
        return result

    note("the first `rate`, which scores every borrower's loan too", "rate", "--as-of", first)
    in_child(in_folders, source, project, second)
    note("next month's `refresh`", "refresh", "--as-of", second)
    note("next month's `rate`", "rate", "--as-of", second)
    note("`ratings --out`", "ratings", "--out", "ratings.csv")
    firms = note("`watchlist`", "watchlist", "--by", "sector")["firms"]
    note("`explain`", "explain", next(firm["firm_id"] for firm in firms if firm["previous_pd"]))
    with_reasons = sum(bool(firm["reason_1"]) for firm in firms)
    print(f"Simulated. {with_reasons:,} of the {len(firms):,} firms on the watchlist have reasons.")
    print(pd.DataFrame(found).T.round(2).to_string(na_rep=""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("work", type=Path)
    parser.add_argument("--firms", type=int, default=218_000)
    parser.add_argument("--months", type=int, default=48)
    parser.add_argument("--model", action="append", default=[])
    given = parser.parse_args()
    scenario = Scenario(firms=given.firms, months=given.months, seed=900, extra_features=40)
    folder = given.work.resolve() / "-".join([str(given.firms), str(given.months), *given.model])
    measure(scenario, given.model, folder)
