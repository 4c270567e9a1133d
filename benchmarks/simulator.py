"""How well a simulated book's defaults can be predicted: `python benchmarks/simulator.py`."""

import pandas as pd
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from spillover.simulation import Scenario, simulate


def measure(lender: Scenario) -> dict[str, float]:
    simulated = simulate(lender)
    book = simulated.book
    loans = book.applications.assign(true_pd=simulated.truth["true_pd"])
    loans = pd.merge_asof(loans, book.tables["firms"], on="date", by="firm_id")
    end = loans["date"] + pd.DateOffset(months=12)
    loans = loans.assign(bad=loans["default_date"] <= end)[end <= pd.Timestamp(lender.last_day)]
    kinds = book.schema.of("applications").features | book.schema.of("firms").features
    own = loans[list(kinds)].astype({name: "category" for name, kind in kinds.items() if kind == "category"})
    held_out = loans["firm_id"].str[-1].isin(["0", "1", "2"]).to_numpy()
    trees = XGBClassifier(n_estimators=250, max_depth=3, learning_rate=0.04, enable_categorical=True)
    trees.fit(own[~held_out], loans["bad"][~held_out])
    test = loans[held_out]
    return {
        "default rate": loans["bad"].mean(),
        "mean true PD": loans["true_pd"].mean(),
        "XGBoost AUC": roc_auc_score(test["bad"], trees.predict_proba(own[held_out])[:, 1]),
        "true PD AUC": roc_auc_score(test["bad"], test["true_pd"]),
    }


if __name__ == "__main__":
    for firms, contagion in [(4000, 1), (20_000, 1), (4000, 0)]:
        lenders = [Scenario(firms, seed=seed, contagion=contagion, downturn_month=None) for seed in range(5)]
        print(firms, contagion, pd.DataFrame(map(measure, lenders)).mean().round(4).to_dict())
