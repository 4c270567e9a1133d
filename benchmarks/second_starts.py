"""What declaring a failed owner does to a PD on the simulated bank: `python benchmarks/second_starts.py`."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import spillover
from spillover.simulation import Scenario, write_project

AS_OF, FROM = date(2022, 1, 1), "2020-06-01"


def declaring_a_failed_owner(lender):
    loans, links, defaults = (lender.table(name) for name in ("applications", "links", "defaults"))
    firms = lender.table("aliases").drop_duplicates("alias_id").set_index("alias_id")["firm_id"]
    links = links[links["weight"] > 0.01].assign(
        firm_id=links["target_id"].map(firms).fillna(links["target_id"])
    )
    failed = links.merge(defaults[["firm_id", "date"]].rename(columns={"date": "failed"}))
    both = links.dropna(subset="application_id").merge(failed, on="source_id", suffixes=("", "_other"))
    both = both[(both["firm_id"] != both["firm_id_other"]) & (both["failed"] <= both["date"])]
    return loans[loans["application_id"].isin(both["application_id"]) & (loans["booked"] == 1)]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        truth = write_project(Scenario(bank=True), Path(folder)).truth.set_index("application_id")["true_pd"]
        lender = spillover.Lender(folder)
        lender.retrain(AS_OF, ["blend"])
        loans = declaring_a_failed_owner(lender).query("date >= @FROM")
        windows = lender.predictions().set_index("application_id")["split"].reindex(loans["application_id"])
        assert not windows.isin(["train", "validation"]).any()
        renamed = loans.assign(application_id="new " + loans["application_id"])
        means = {
            "with their owners": lender.score(loans, reasons=False)["pd"].mean(),
            "without": lender.score(renamed, reasons=False)["pd"].mean(),
            "true": truth[loans["application_id"]].mean(),
        }
    print(f"Simulated. Mean PD of {len(loans)} loans:\n{pd.Series(means).round(3).to_string()}")
