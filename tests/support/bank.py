"""A simulated bank, with a few firms added to its files whose right answers can be worked out by hand."""

from datetime import date
from inspect import cleandoc
from io import StringIO

import pandas as pd

from spillover.simulation import Scenario, write_project

LENDER = Scenario(firms=1500, months=42, seed=7, downturn_month=-2, bank=True)
# Six months before the book's end.
AS_OF = date(2021, 1, 1)
SPLIT = "\n[split]\nvalidation_from = 2019-05-01\ntest_from = 2019-09-01\n"
# That split leaves the test window nine defaults, four of them purged.
POLICY = "\n[promotion]\nfewest_defaults = 5\n"
FORM = {
    "amount": 20000,
    "term_months": 36,
    "product": "credit line",
    "purpose": "stock",
    "collateral": "guarantee",
    "channel": "online",
    "overdraft_use": 0.6,
    "days_past_due": 0,
    "grant_amount": None,
}
ROWS = {
    "applications": """
        application_id,firm_id,date,status
        declined,REFUSED,2018-10-10,declined
        clean,OVERDRAWN,2018-10-10,drawn
        unaware,OVERDRAWN,2019-02-10,drawn
        aware,OVERDRAWN,2019-03-10,drawn
        cured,OVERDRAWN,2019-08-01,drawn
        first,TWICE,2019-04-10,drawn
        second,REG-TWICE,2019-10-10,drawn
        third,TWICE,2019-10-20,drawn
        old,OLDCO,2018-03-10,drawn
        new,NEWCO,2019-03-12,drawn
        supplier,SUPPLIER,2019-03-12,drawn
        hopeful,HOPEFUL,2020-11-12,declined
    """,
    "defaults": """
        firm_id,default_date,date,cure_date
        OVERDRAWN,2019-02-01,2019-02-20,
        OVERDRAWN,2019-02-01,2019-08-01,2019-08-01
        DEPOSITOR,2019-03-10,2019-04-05,
        TWICE,2020-01-15,2020-01-15,
        OLDCO,2019-01-15,2019-01-20,
        FAILED,2020-11-20,2020-12-03,
    """,
    "firms": """
        firm_id,date,period_end,leverage
        RESTATED,2018-05-01,2017-12-31,0.1
        RESTATED,2019-05-01,2018-12-31,0.2
        RESTATED,2019-06-01,2017-12-31,0.9
        RESTATED,2019-07-01,2018-12-31,0.3
        DEPOSITOR,2018-05-01,2017-12-31,0.5
        FAILED,2020-05-01,2019-12-31,0.5
        SOUND,2020-05-01,2019-12-31,0.5
    """,
    "aliases": """
        alias_id,firm_id,date
        REG-TWICE,TWICE,2018-01-01
        AC-1,SUPPLIER,2018-01-01
        AC-2,SUPPLIER,2018-01-01
        AC-3,DEPOSITOR,2018-01-01
        AC-4,FAILED,2018-01-01
    """,
    "payments": """
        payer_id,payee_id,date,amount
        AC-3,AC-1,2019-02-10,100
        AC-3,AC-2,2019-02-11,200
        AC-1,AC-2,2019-02-12,5000
        AC-3,AC-1,2020-12-10,400
        AC-3,HOPEFUL,2020-12-10,400
    """,
    "links": """
        source_id,target_id,relation,date,weight,application_id
        MR-OLD,OLDCO,owner,2018-01-01,1,
        MR-OLD,NEWCO,owner,2019-03-12,1,new
        MS-FAILED,FAILED,owner,2018-01-01,1,
        MS-SOUND,SOUND,owner,2018-01-01,1,
    """,
}


def write_bank(folder):
    write_project(LENDER, folder)
    for table, rows in ROWS.items():
        added = pd.read_csv(StringIO(cleandoc(rows)), dtype=str)
        added = added.assign(**FORM) if table == "applications" else added
        pd.concat([read(folder, table), added.astype(object)]).to_csv(folder / f"{table}.csv", index=False)
    with (folder / "spillover.toml").open("a") as settings:
        settings.write(SPLIT + POLICY)


def read(folder, table):
    return pd.read_csv(folder / f"{table}.csv", dtype=str)


def asking(firm, day="2021-01-04", **fields):
    return FORM | {"firm_id": firm, "date": day} | fields


def owner(person, firm, **fields):
    return {"source_id": person, "target_id": firm, "relation": "owner", "weight": 1} | fields
