"""Each table's contract as Great Expectations: rows, blanks, keys, ranges and the order of dates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.settings.tables import ExtractSettings
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count
from spillover.data.parsing.numbers import LARGEST
from spillover.data.tables import STATIC_DATE

EARLIEST = pd.Timestamp("1950-01-01")


@dataclass(frozen=True)
class Rule:
    name: str
    columns: tuple[str, ...]
    # The values that the expectation judges, one for each row.
    values: pd.Series
    expectation: str
    problem: str
    remedy: str
    bounds: dict[str, float] = field(default_factory=dict)
    key: str = ""


def check_contract(delivery: Delivery) -> tuple[int, list[Finding]]:
    """How many expectations ran, and those that failed."""
    findings, ran = [], 0
    for rule in _rules(delivery):
        ran += 1
        findings += _check(delivery, rule)
    return ran, findings


def _rules(delivery: Delivery) -> Iterator[Rule]:
    rows, contract = delivery.rows, delivery.contract
    yield Rule(
        "empty_table",
        (),
        _shape(rows.iloc[:, 0]),
        "ExpectTableRowCountToBeBetween",
        "it has a header and no rows",
        f"Export it again{'' if delivery.name == 'applications' else f', or remove [tables.{delivery.name}]'}.",
        {"min_value": 1},
    )
    if rows.empty:
        return
    for name in contract.columns:
        if name in rows and name not in contract.may_be_blank:
            remedy = "Fill it in, or remove the row if it is a total or a note."
            if name == "date" and isinstance(delivery.settings, ExtractSettings):
                remedy += (
                    " An extract with no history takes `static = true`; a declared link still needs a date."
                )
            yield Rule(
                "blank", (name,), _shape(rows[name]), "ExpectColumnValuesToNotBeNull", "no value", remedy
            )
    if key := contract.key_in(rows):
        resent = "Keep one row of each. If a month was delivered twice, remove the second file."
        yield Rule(
            "duplicate_key",
            tuple(key),
            # Numbers, since Great Expectations checks a compound key row by row.
            rows.groupby(key, sort=False, dropna=False).ngroup(),
            "ExpectColumnValuesToBeUnique",
            f"the same {' and '.join(key)} more than once",
            "An alias can stand for only one firm on a day. Keep one."
            if delivery.name == "aliases"
            else resent,
        )
    if "date" in rows:
        days = _days(rows["date"].mask(rows["date"] == STATIC_DATE) - EARLIEST)
        yield _at_least("date_range", ("date",), days, f"a date before {EARLIEST.year}", "Correct the date.")
    if "cure_date" in rows and "cure_date" in contract.columns:
        days, problem = _days(rows["cure_date"] - rows["default_date"]), "a cure before its default"
        yield _at_least(
            "cure_before_default", ("cure_date", "default_date"), days, problem, "Correct the dates."
        )
    if "period_end" in rows and "period_end" in contract.columns and not delivery.settings.is_static:
        yield _at_least(
            "period_unfinished",
            ("period_end", "date"),
            _days(rows["date"] - rows["period_end"]) + (delivery.settings.lag or 0),
            "a period that ends after its accounts were learned",
            "Correct the dates, or remove the row if it is a forecast.",
            key="period_unfinished",
        )
    if "default_date" in rows and delivery.name == "applications":
        yield _at_least(
            "default_before_application",
            ("default_date", "date"),
            _days(rows["default_date"] - rows["date"]),
            "a default before its application",
            "Correct the dates, or remove the row if the firm was already in default.",
        )
    if "end_date" in rows and "end_date" in contract.columns:
        days = _days(rows["end_date"] - rows["date"])
        problem = "a link that ends before its date, and so never holds"
        yield _at_least(
            "ends_before_start",
            ("end_date", "date"),
            days,
            problem,
            "Correct the dates.",
            key="ends_before_start",
        )
    if "weight" in rows and "weight" in contract.columns:
        yield _at_least(
            "negative", ("weight",), rows["weight"], "a negative weight", "Correct it, or leave it blank."
        )
    if "amount" in contract.columns:
        yield _at_least(
            "negative",
            ("amount",),
            np.sign(rows["amount"]),
            "a negative amount",
            'Under [tables.payments], set `negative_amounts = "reverse"` if the money went from payee to payer, '
            '"absolute" if it went from payer to payee all the same, or "drop" to leave these rows out.',
        )


def _at_least(
    name: str, columns: tuple[str, ...], values: pd.Series, problem: str, remedy: str, key: str = ""
) -> Rule:
    bounds = {"min_value": 0.0, "max_value": LARGEST}
    return Rule(name, columns, values, "ExpectColumnValuesToBeBetween", problem, remedy, bounds, key)


def _days(spans: pd.Series) -> pd.Series:
    """Time spans as numbers of days, since Great Expectations is quick only on 64-bit numbers."""
    return spans / pd.Timedelta(days=1)


def _shape(cells: pd.Series) -> pd.Series:
    """A stand-in with few different values that is blank wherever the cell is."""
    return pd.Series(np.where(cells.isna(), np.float32("nan"), np.float32(0)))


@cache
def _batches() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("book").add_dataframe_asset("table")
    return asset.add_batch_definition_whole_dataframe("all")


def _check(delivery: Delivery, rule: Rule) -> list[Finding]:
    import great_expectations as gx

    column = rule.columns[0] if rule.columns else ""
    expectation = getattr(gx.expectations, rule.expectation)(
        **rule.bounds, **({"column": "values"} if column else {})
    )
    # Great Expectations hashes and copies what it is given. Only a key needs more than each value once.
    judged = pd.DataFrame({"values": rule.values if rule.name == "duplicate_key" else rule.values.unique()})
    batch = _batches().get_batch({"dataframe": judged})
    if batch.validate(expectation, result_format="BOOLEAN_ONLY").success is True:
        return []
    if delivery.rows.empty:
        return [Finding(delivery.name, rule.name, f"{rule.problem}.", rule.remedy)]
    result = batch.validate(expectation, result_format="COMPLETE")
    if not (positions := (result.result or {}).get("unexpected_index_list")):
        # A check that errors reports no rows and raises nothing.
        problem = f"the check `{rule.name}` could not run: {str(result.exception_info)[-300:]}."
        return [
            Finding(delivery.name, "check_failed", problem, "Check that it holds one type of value.", column)
        ]
    rows = delivery.cite(rule.values.isin(judged["values"].iloc[positions]).to_numpy(), rule.columns)
    if rule.name == "duplicate_key":
        rows = rows.sort_values(list(rule.columns), kind="stable")
    problem = f"{rule.problem}, in {count(len(rows))}."
    return [Finding(delivery.name, rule.name, problem, rule.remedy, column, rows=rows, key=rule.key)]
