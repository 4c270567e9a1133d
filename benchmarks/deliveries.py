"""Writes a simulated lender's files as it would have delivered them."""

import shutil

import numpy as np
import pandas as pd

from spillover.simulation import write_project

TABLES = ("applications", "firms", "payments", "links", "events")


def simulate(lender, folder):
    if not folder.exists():
        write_project(lender, folder, parquet=True)


def _known(source, table, day, since=None):
    days = [("date", "<", pd.Timestamp(day)), *[("date", ">=", pd.Timestamp(since))] * bool(since)]
    rows = pd.read_parquet(source / f"{table}.parquet", filters=days)
    for column in {"default_date", "end_date"} & set(rows):
        rows[column] = rows[column].where(rows[column] < pd.Timestamp(day))
    return rows


def whole_export(source, project, day):
    """One file for each table, with all that was known before the day."""
    for table in TABLES:
        _known(source, table, day).to_parquet(project / f"{table}.parquet", index=False)
    shutil.copy(source / "spillover.toml", project)


def in_folders(source, project, day, monthly=True, since=None, copies=1):
    """A folder for each table. Defaults come as a table, so that no loan's row ever changes.

    If `monthly`, each month that has no file yet gets one. Otherwise one file replaces them all.
    `links` is an extract whose old rows get end dates, so all of it comes each time.
    Each payment comes `copies` times, with amounts of their own.
    """
    project.mkdir(exist_ok=True)
    _known(source, "links", day).to_parquet(project / "links.parquet", index=False)
    tables = {table: _known(source, table, day, since) for table in TABLES if table != "links"}
    tables["defaults"] = tables["applications"][["firm_id", "default_date"]].dropna().drop_duplicates()
    del tables["applications"]["default_date"]
    settings = (source / "spillover.toml").read_text() + '\n[tables.defaults]\npath = "defaults.parquet"\n'
    for table, rows in tables.items():
        settings = settings.replace(f'"{table}.parquet"', f'"{table}/*.parquet"')
        if not monthly:
            shutil.rmtree(project / table, ignore_errors=True)
        (project / table).mkdir(exist_ok=True)
        months = rows.get("date", rows.get("default_date")).dt.to_period("M")
        for name, part in rows.groupby(months) if monthly else [("all", rows)]:
            if table == "payments" and copies > 1:
                part = part.loc[part.index.repeat(copies)]
                part["amount"] = (part["amount"] * np.random.default_rng(0).uniform(1, 2, len(part))).round(2)
            if not (path := project / table / f"{name}.parquet").exists():
                part.to_parquet(path, index=False)
    (project / "spillover.toml").write_text(settings)
