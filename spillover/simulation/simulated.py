"""The economy's history as the lender's tables."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.data.tables import STATIC_DATE, Book, Columns, Kind, Schema
from spillover.simulation import columns
from spillover.simulation.bank import STATUS, as_a_bank
from spillover.simulation.columns import GROUPS, PROTECTED, Figures, words
from spillover.simulation.core_banking import CoreBanking
from spillover.simulation.economy import Economy, Rows
from spillover.simulation.owners import Owners
from spillover.simulation.scenario import Scenario
from spillover.simulation.trade import HUBS
from spillover.simulation.truth import situation, true_pd


@dataclass(frozen=True)
class Simulated:
    scenario: Scenario
    book: Book
    # What each application could know of its risk.
    _risk: np.ndarray = field(repr=False)
    _in_default: np.ndarray = field(repr=False)
    _status: pd.Series | None = field(default=None, repr=False)
    # With `Scenario.core_banking`. `book` still has the payments and defaults that its tables show.
    core_banking: CoreBanking | None = field(default=None, repr=False)
    # By table, the rows that `write_project` wrote.
    written: Counter[str] = field(default_factory=Counter, repr=False)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """Each `application_id` with its `true_pd`: its chance of default within 12 months."""
        chance = np.where(self._in_default, 1, true_pd(self.scenario, self._risk))
        return self.book.applications[["application_id"]].assign(true_pd=chance)

    @property
    def exports(self) -> dict[str, pd.DataFrame]:
        """The tables as the lender's files hold them: with a status in words, and no date on an extract."""
        tables = dict(self.book.tables)
        if self._status is not None:
            tables["applications"] = (
                tables["applications"].assign(booked=self._status).rename(columns={"booked": STATUS})
            )
        if self.scenario.undated_links:
            tables["links"] = tables["links"].replace({"date": {STATIC_DATE: pd.NaT}})
        if self.core_banking:
            del tables["payments"]
        return tables


def simulate(scenario: Scenario) -> Simulated:
    economy = Economy(scenario)
    history = _history(economy)
    loans, statements, payments, lawsuits, defaults = (
        history[name] for name in ("applications", "firms", "payments", "events", "defaults")
    )
    parties = len(economy.failed)
    names = pa.concat_arrays([_numbered("HUB", HUBS), _numbered("F", parties - HUBS)])
    default_date = np.full(parties, np.datetime64("NaT", "ns"))
    default_date[defaults["firm"]] = defaults["date"]

    # A stream for each table, so that more columns in one change nothing in another.
    streams = economy.rng.spawn(3)
    figures = {
        "applications": columns.application_figures(loans, parties, scenario.extra_features, streams[0]),
        "firms": columns.statement_figures(statements, economy.firms, parties, streams[1]),
        "events": columns.lawsuit_figures(lawsuits, streams[2]),
    }
    keys: dict[str, Figures] = {
        "applications": {
            "application_id": pd.arrays.ArrowStringArray(_numbered("A", len(loans["firm"]))),
            "firm_id": words(names, loans["firm"]),
            "date": loans["date"],
            "default_date": default_date[loans["firm"]],
        },
        "firms": {"firm_id": words(names, statements["firm"]), "date": statements["date"]},
        "payments": {
            "payer_id": words(names, payments["payer"]),
            "payee_id": words(names, payments["payee"]),
            "date": payments["date"],
            "amount": payments["amount"],
        },
        "links": _links(scenario, economy.owners, names),
        "events": {"firm_id": words(names, lawsuits["firm"]), "date": lawsuits["date"]},
    }
    tables = {name: pd.DataFrame(keys[name] | figures.get(name, {}), copy=False) for name in keys}
    schema = Schema({name: _meaning(figures.get(name, {})) for name in keys})
    book, status = Book(tables, schema), None
    if scenario.bank:
        failed = pd.Series(words(names, defaults["firm"]))
        book, status = as_a_bank(scenario, book, loans, defaults, failed, economy.troubles.rng)
    core_banking = None
    if scenario.core_banking:
        core_banking = CoreBanking(scenario, book, names, history["seats"], economy.firms.size, defaults)
    return Simulated(scenario, book, loans["risk"], loans["in_default"], status, core_banking)


def _history(economy: Economy) -> dict[str, Rows]:
    """Every month's rows, by table and in order of date. `seats`, if they are needed, have a row for each month."""
    scenario = economy.scenario
    parts: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for number, month in enumerate(economy.months()):
        risk = situation(scenario, number, month.known_risk[month.rows["applications"]["seat"]])
        for table, rows in month.rows.items():
            order = np.argsort(rows["day"].astype(np.int8), kind="stable")
            added = {"date": _dates(scenario.first_day(number), rows["day"])}
            for name, column in (rows | added | ({"risk": risk} if table == "applications" else {})).items():
                parts[table][name].append(column[order])
        if scenario.core_banking:
            seats = {"party": month.party, "hazard": month.hazard, "conduct": economy.firms.conduct}
            for name, column in seats.items():
                parts["seats"][name].append(column[None])
    return {
        table: {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
        for table, pieces in parts.items()
    }


def _links(scenario: Scenario, owners: Owners, names: pa.Array) -> Figures:
    order = np.lexsort((owners.stakes["firm"], owners.stakes["day"]))
    stakes = {name: column[order] for name, column in owners.stakes.items()}
    ended = stakes["end"] <= (scenario.last_day - scenario.start).days
    end_date = _dates(scenario.first_day(0), stakes["end"] * ended)
    return {
        "source_id": words(_numbered("P", owners.persons), stakes["person"]),
        "target_id": words(names, stakes["firm"]),
        "relation": words(["owner"], np.zeros(len(order), int)),
        "date": _dates(scenario.first_day(0), stakes["day"]),
        "end_date": np.where(ended, end_date, np.datetime64("NaT")),
        "weight": stakes["weight"],
    }


def _meaning(figures: Figures) -> Columns:
    kinds: dict[str, Kind] = {
        name: "number" if isinstance(figures[name], np.ndarray) else "category" for name in sorted(figures)
    }
    protected = {PROTECTED: kinds.pop(PROTECTED)} if PROTECTED in kinds else {}
    return Columns(kinds, [name for name in GROUPS if name in kinds], protected)


def _dates(first: np.datetime64, days: np.ndarray) -> np.ndarray:
    return first.astype("datetime64[ns]") + days.astype(np.int64) * np.timedelta64(1, "D")


def _numbered(prefix: str, count: int) -> pa.Array:
    return pa.array([f"{prefix}{number:07}" for number in range(1, count + 1)], pa.large_string())
