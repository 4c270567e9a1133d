"""The simulated bank as a core system would export it, with the columns that no model may read."""

import numpy as np
import pandas as pd

from spillover.simulation import Scenario, simulate

OF_THE_CUSTOMER = ["sector", "region", "legal_form"]


def core_export(firms, months):
    """Nine tables by their part in the book, under the simulator's headers."""
    simulated = simulate(Scenario(firms=firms, months=months, seed=3, bank=True, core_banking=True))
    random, given = np.random.default_rng(0), simulated.exports
    monthly = [tables for _, tables in simulated.core_banking.months()]
    export = {
        name: pd.concat([tables[name] for tables in monthly if name in tables], ignore_index=True)
        for name in ("exposures", "transactions", "balances")
    }
    loans, statements = given["applications"], given["firms"]
    drawn, declined = ((loans["status"] == word).to_numpy(bool) for word in ("drawn", "declined"))
    override = random.random(len(loans)) < 0.12
    score = 600 + np.where(declined != override, -60, 20) + random.normal(0, 15, len(loans))
    closed_on = (loans["date"] + pd.Timedelta(days=200)).where(drawn & (random.random(len(loans)) < 0.4))
    customers = statements.drop_duplicates("firm_id")[["firm_id", *OF_THE_CUSTOMER]]
    rated = statements[["firm_id", "date"]].drop_duplicates().iloc[::2]
    return export | {
        "applications": loans.assign(
            score=score.round(),
            override=np.where(override, "Y", "N"),
            rate=np.where(drawn, (0.3 - score / 3000).round(4), np.nan),
            closed_on=closed_on,
            closed_as=pd.Series("repaid", loans.index).where(closed_on.notna()),
        ),
        "statements": statements.drop(columns=OF_THE_CUSTOMER),
        "customers": customers.assign(
            name=[f"Harbour Works {number} Ltd" for number in range(len(customers))],
            founded=pd.Timestamp("2017-06-01")
            - pd.to_timedelta(random.integers(0, 9000, len(customers)), "D"),
        ),
        "bureau": rated.assign(bureau_score=random.normal(600, 50, len(rated)).round()),
        "links": given["links"].drop(columns="application_id"),
        "aliases": given["aliases"],
    }


def write_opaque(export, folder):
    """With shuffled columns and names that say nothing. Gives each file's table, and each header's column."""
    random, files = np.random.default_rng(0), {}
    for number, name in enumerate(random.permutation(list(export))):
        rows = export[name][random.permutation(export[name].columns)]
        headers = {f"c{position}": column for position, column in enumerate(rows)}
        rows.to_csv(folder / f"t{number}.csv", index=False, header=list(headers))
        files[f"t{number}.csv"] = str(name), headers
    return files
