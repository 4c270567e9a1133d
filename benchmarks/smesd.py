"""Make a project from SMEsD's four published files (Wei et al. 2024, GitHub shaopengw/ComRisk).

    python benchmarks/smesd.py PUBLISHED_FOLDER NEW_PROJECT

The data has no dates. These are constructed so that each of the authors' three sets is one cohort.
"""

import pickle
import sys
from pathlib import Path

import pandas as pd

COHORTS = {"train_data": "2019-01-01", "validate_data": "2020-01-01", "test_data": "2022-01-01"}
# The other types of edge are the reverses of these.
RELATIONS = {
    1: "supervisor", 3: "executive", 5: "stakeholder", 6: "corporate_investor", 8: "personal_investor",
    10: "branch", 12: "loan_dispute", 13: "sale_dispute", 14: "lease_dispute", 15: "debt_dispute",
}  # fmt: skip
CAUSES = [
    "loan", "sale", "lease", "construction", "debt", "other_contract", "intellectual_property", "labour", "tort",
    "corporate", "other",
]  # fmt: skip
COURTS = ["grassroots", "intermediate", "higher", "supreme"]
VERDICTS = ["plaintiff_won", "plaintiff_lost", "defendant_won", "defendant_lost"]
SETTINGS = """\
[tables]
applications.path = "applications.csv"
firms = { path = "firms.csv", groups = ["industry", "area"] }
links.path = "links.csv"
events.path = "events.csv"

[split]
validation_from = 2020-01-01
test_from = 2022-01-01
"""


class PlainData(pickle.Unpickler):
    """Opens lists, dicts and numbers, and runs no code."""

    def find_class(self, module, name):
        raise pickle.UnpicklingError(f"the file asks for {module}.{name}, which is not plain data")


def read(path):
    with path.open("rb") as file:
        return PlainData(file).load()


def convert(published):
    members = read(published / "split_data_idx.pkl")
    firm_count = max(map(max, members)) + 1

    def party(number):
        return f"{'F' if number < firm_count else 'P'}{number:04d}"

    tables = {"applications": [], "firms": [], "links": [], "events": []}
    seen = set()
    for (name, start), numbers in zip(COHORTS.items(), members, strict=True):
        lawsuits, attributes, edges, groups, labels = read(published / f"{name}.pkl")
        day, one_day = pd.Timestamp(start), pd.Timedelta(days=1)
        # The authors split names such as "A、B" into a group for each part.
        group_of = {
            kind: pd.Series(groups[kind]).explode().reset_index().dropna().groupby(0)["index"].agg("、".join)
            for kind in ("industry", "area")
        }
        for firm, figures, label in zip(numbers, attributes, labels, strict=True):
            # A firm that is in two sets stays in the first.
            if firm in seen:
                continue
            seen.add(firm)
            row = {"firm_id": party(firm), "date": day}
            tables["applications"].append({"application_id": f"A{firm:04d}", **row, "default": label})
            tables["firms"].append(
                row
                | {"date": day - 17 * one_day}
                | dict(zip(("registered_capital", "paid_in_capital", "age_months"), figures, strict=True))
                | {kind: values.get(firm) for kind, values in group_of.items()}
            )
            for cause, court, verdict, months, _ in lawsuits.get(firm, ()):
                tables["events"].append(
                    {"event_id": f"L{len(tables['events']):05d}", **row}
                    | {"date": day - pd.DateOffset(months=months) - one_day}
                    | {"cause": CAUSES[cause], "court": COURTS[court], "verdict": VERDICTS[verdict]}
                )
        tables["links"] += [
            {"source_id": party(source), "target_id": party(target), "relation": RELATIONS[kind]}
            | {"weight": weight if "investor" in RELATIONS[kind] else None}
            | {"date": day - one_day, "end_date": day + 30 * one_day}
            for (source, target), kind, weight in zip(*edges, strict=True)
            if kind in RELATIONS
        ]
    frames = {name: pd.DataFrame(rows) for name, rows in tables.items()}
    return frames | {"links": frames["links"].drop_duplicates(["source_id", "target_id", "relation", "date"])}


if __name__ == "__main__":
    published, project = map(Path, sys.argv[1:])
    project.mkdir(parents=True)
    for table, rows in convert(published).items():
        rows.to_csv(project / f"{table}.csv", index=False)
    (project / "spillover.toml").write_text(SETTINGS)
