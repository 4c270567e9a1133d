"""The portfolio model out of time, beside XGBoost on hand-built firm-month features and a 30-days-past-due rule.

    python benchmarks/live_book.py PROJECT simulated:3000

A name is the folder of a project with a loan tape and transactions, or a simulated bank with that many firms.
Every model is trained as of two years before the tape's end, and then rates the borrowers of each month's start.
The first twelve months have mature outcomes, and give the AUC and the share of defaults among the flagged.
The months of warning are of the defaults of the second year, each of which has a year of ratings before it.
"""

import argparse
import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xgboost
from sklearn.model_selection import GroupKFold

from spillover.cli.shared import open_project
from spillover.core.progress import console
from spillover.data.default_dates import default_dates
from spillover.data.parties import firm_ids
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.exclusions import without_excluded
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.days import month_number, start_of
from spillover.features.store.offline import SequentialStore
from spillover.flows.monthly import prepare_dataset
from spillover.flows.steps.refreshing import accept_book, build_features
from spillover.flows.steps.retraining import select
from spillover.models.catalogue import DEFAULT_CANDIDATES
from spillover.models.predict import predict
from spillover.models.training.candidates import fit_candidate
from spillover.models.training.dataset import Dataset
from spillover.monitoring.promotion.comparison import auc_of
from spillover.simulation import Scenario, write_project

LENDER_SEED, SIMULATED_MONTHS = 500, 60
HORIZON, RISKIEST, LATE_DAYS = 12, 0.05, 30
BASELINE, RULE = "XGBoost, hand-built", "30 days past due"
NETWORK = ("network.*", "neighbours.*", "group.*")
TREES = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.05,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
    "min_child_weight": 10,
    "max_bin": 64,
}
# Tried in every feed.
RATIOS = [
    ("total_debt", "total_assets"),
    ("ebitda", "turnover"),
    ("ebitda", "interest_exp"),
    ("balance", "od_limit"),
    ("account_balance", "overdraft_limit"),
]


def hand_built(book, rows):
    """What an analyst would make in pandas of each firm's own tape, account, feeds and latest loan."""
    aliases = book.tables["aliases"].read()
    months = pd.period_range(rows["date"].min() - pd.DateOffset(years=2), rows["date"].max(), freq="M")
    firms, found = pd.Index(rows["firm_id"].unique()), {}
    # A row reads the month before its own.
    places = months.get_indexer(rows["date"].dt.to_period("M") - 1), firms.get_indexer(rows["firm_id"])

    def by_month(name, id_column="firm_id"):
        table = book.tables[name].read()
        firm = firm_ids(table[id_column], table["date"], aliases).rename("firm")
        month = table["date"].dt.to_period("M").clip(lower=months[0]).rename("month")
        return table, [month, firm]

    def grid(values):
        return values.unstack().reindex(index=months, columns=firms)

    def add(name, values):
        found[name] = values.to_numpy()[places]

    tape, keys = by_month("exposures")
    balance, limit, arrears = (grid(tape[of].groupby(keys).sum()) for of in ("balance", "limit", "arrears"))
    late = grid(tape["days_past_due"].groupby(keys).max())
    add("facilities", grid(tape.groupby(keys).size()))
    for name, values in {
        "balance": balance,
        "use": balance / limit,
        "arrears": arrears,
        "late": late,
    }.items():
        add(name, values)
        add(f"{name} change", values.diff(3))
    for window in (3, 6, 12):
        add(f"worst late {window}", late.rolling(window, 1).max())
        add(f"months late {window}", (late > 0).rolling(window, 1).sum())

    lines, keys = by_month("transactions", "account_id")
    received, paid = (
        grid((sign * lines["amount"]).clip(lower=0).groupby(keys).sum()).fillna(0) for sign in (1, -1)
    )
    yearly = received.rolling(12, 1).mean()
    add("debt to receipts", balance / yearly)
    add("volatility", received.rolling(6, 2).std() / yearly)
    for window in (1, 3, 6):
        add(f"received {window}", received.rolling(window, 1).mean())
        add(f"trend {window}", received.rolling(window, 1).mean() / yearly)
        add(
            f"net {window}",
            (received - paid).rolling(window, 1).sum() / (received + paid).rolling(window, 1).sum(),
        )
    for code in lines["code"].dropna().unique():
        counts = grid((lines["code"] == code).fillna(False).astype(int).groupby(keys).sum()).fillna(0)
        for window in (3, 12):
            add(f"{code} {window}", counts.rolling(window, 1).sum())

    for feed in book.schema.firm_feeds:
        (table, keys), columns = by_month(feed), book.schema.of(feed)
        grouped = table[columns.numbers].groupby(keys)
        latest = grouped.sum() if columns.by_account else grouped.last()
        ratios = {
            f"{top}/{under}": latest[top] / latest[under]
            for top, under in RATIOS
            if {top, under} <= {*latest}
        }
        for name, values in latest.assign(**ratios).items():
            add(f"{feed} {name}", known := grid(values).ffill())
            add(f"{feed} {name} change", known.diff(6))
            add(f"{feed} {name} mean", known.rolling(3, 1).mean())
        for name in columns.categories:
            codes = pd.Series(pd.factorize(table[name])[0], table.index)
            add(f"{feed} {name}", grid(codes.groupby(keys).last()).ffill())

    forms = LatestLoans(book).add_to(rows[["firm_id", "date"]])[book.schema.of("applications").numbers]
    return pd.DataFrame(found, rows.index).join(forms, rsuffix=" of loan").replace([np.inf, -np.inf], np.nan)


def baseline(features, fitted):
    """It learns from every mature row, with as many trees as cross-validation by firm finds best."""
    matrix = xgboost.DMatrix(features.loc[fitted.index], fitted["default"])
    folds = list(GroupKFold(4).split(fitted, groups=fitted["firm_id"]))
    trees = len(xgboost.cv(TREES, matrix, 500, folds=folds, early_stopping_rounds=20))
    return xgboost.train(TREES, matrix, trees).predict(xgboost.DMatrix(features))


def borrower_months(project, book, as_of):
    scored = ScoredRows.of(book, project.settings, as_of, HORIZON, portfolio=True)
    return scored.book.applications.assign(default=scored.outcomes, defaulted=default_dates(scored.book))


def rated(project, models):
    """The borrower-months from the day of training on, with each model's PD and the days past due."""
    book = accept_book(project, date.today())
    whole = build_features(project, book, date.today(), portfolio=True)
    trained_on = start_of(month_number(max(book.tables["exposures"].months)) + 1 - 2 * HORIZON)
    every = borrower_months(project, book, date.today())
    known = borrower_months(project, book, trained_on).set_index("application_id")["default"].dropna()
    fitted = every.assign(default=every["application_id"].map(known)).dropna(subset="default")
    features = hand_built(book, every)
    rows = every.assign(**{BASELINE: baseline(features, fitted), RULE: features["late"]})
    rows = rows[rows["date"] >= pd.Timestamp(trained_on)].reset_index(drop=True)

    dataset = prepare_dataset(project, trained_on, portfolio=True)
    candidates = {name: fit_candidate(project, dataset, name, 0) for name in models}
    selected = select(dataset, candidates)
    alone = Dataset(project, dataset.feature_version, dataset.sample, without_excluded(dataset.spec, NETWORK))
    bundles = {
        f"Spillover ({selected})": candidates[selected].bundle,
        f"Spillover ({selected}), no network": fit_candidate(project, alone, selected, 0).bundle,
    }
    asked = Applications.of(LatestLoans(book).add_to(rows[["firm_id", "date"]]))
    pds = {name: predict(bundle, asked, SequentialStore(project, whole)) for name, bundle in bundles.items()}
    return rows.assign(**pds), [*pds, BASELINE, RULE]


def figures(rows, name):
    riskiest = rows.groupby("date")[name].rank(pct=True) > 1 - RISKIEST
    flagged = rows[name] >= LATE_DAYS if name == RULE else riskiest
    first_year = rows["date"] < (second_year := rows["date"].min() + pd.DateOffset(months=HORIZON))
    mature = rows[first_year].dropna(subset="default")
    lead = (rows["defaulted"] - rows["date"]).dt.days / (365.25 / 12)
    before = rows.assign(lead=lead.where(flagged))[(rows["defaulted"] >= second_year) & (lead <= HORIZON)]
    warning = before.groupby(["firm_id", "defaulted"])["lead"].max()
    whole, gain = auc_of(mature, name), auc_of(mature, name, minus=BASELINE)
    return {
        "AUC": whole.value,
        "error": whole.error,
        "less XGBoost's": gain.value,
        "from": gain.lower(),
        "to": gain.upper(),
        "flagged": flagged[mature.index].mean(),
        "defaults held": flagged[mature.index][mature["default"] == 1].mean(),
        "defaults warned of": warning.notna().mean(),
        "months of warning, mean of all": warning.fillna(0).mean(),
        "median of the warned": warning.median(),
        "rows": len(mature),
        "defaulted firms": mature["firm_id"][mature["default"] == 1].nunique(),
        "second year's defaults": len(warning),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--models", nargs="+", default=DEFAULT_CANDIDATES)
    parser.add_argument("--seed", type=int, default=LENDER_SEED, help="of a simulated bank")
    given = parser.parse_args()
    console.quiet = True
    for name in given.names:
        with TemporaryDirectory() as scratch:
            folder, (kind, _, firms) = Path(scratch, "book"), name.partition(":")
            if kind == "simulated":
                bank = Scenario(int(firms), SIMULATED_MONTHS, given.seed, bank=True, core_banking=True)
                write_project(bank, folder, parquet=True)
            else:
                shutil.copytree(name, folder)
            rows, models = rated(open_project(folder), given.models)
        table = pd.DataFrame({model: figures(rows, model) for model in models})
        print(
            f"\n{name}, trained as of {rows['date'].min():%Y-%m-%d}\n{table.round(3).to_string()}", flush=True
        )


if __name__ == "__main__":
    main()
