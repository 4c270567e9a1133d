"""Each table's contract as Great Expectations: rows, blanks, keys, ranges and the order of dates."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.contracts import is_firm_feed, section_of
from spillover.core.settings.tables import ExtractSettings
from spillover.data.delivery import Delivery
from spillover.data.expectations.context import RULE
from spillover.data.expectations.validation import Json, error_of, validate
from spillover.data.findings import Finding, count
from spillover.data.parsing.numbers import LARGEST
from spillover.data.tables import STATIC_DATE

EARLIEST = datetime(1950, 1, 1)
# No date that can be read is earlier than that of static rows.
NOT_STATIC = {
    "type": "comparison",
    "column": {"name": "date"},
    "operator": ">",
    "parameter": str(STATIC_DATE.date()),
}


@dataclass(frozen=True)
class Rule:
    name: str
    columns: tuple[str, ...]
    type: str
    kwargs: dict[str, Any]
    problem: str
    remedy: str
    key: str = ""
    # The days by which `date` is moved first, for a rule about when a row was learned.
    lag: int = 0

    def expectation(self, accepted: Collection[str]) -> Json:
        meta = {RULE: self.name} | ({"lag_days": self.lag} if self.lag else {})
        severity = "warning" if self.key and self.key in accepted else "critical"
        return {"type": self.type, "kwargs": self.kwargs, "meta": meta, "severity": severity}


def check(batch: Delivery) -> tuple[list[Json], list[Finding]]:
    """The result of every rule, and a finding for each that failed."""
    results, findings = [], []
    for rule in _rules(batch):
        rows = pd.DataFrame(
            {name: batch.rows[name].array for name in rule.columns},
            pd.RangeIndex(len(batch.rows)),
            copy=False,
        )
        if rule.lag:
            rows["date"] = rows["date"] + pd.Timedelta(days=rule.lag)
        result, positions = validate(rule.expectation(batch.settings.accept), rows)
        results.append(result)
        if not result["success"]:
            findings.append(_finding(batch, rule, result, positions))
    return results, findings


def _rules(batch: Delivery) -> Iterator[Rule]:
    rows, contract = batch.rows, batch.contract
    present = [name for name in contract.columns if name in rows]
    yield Rule(
        "empty_table",
        (),
        "expect_table_row_count_to_be_between",
        {"min_value": 1},
        "it has a header and no rows",
        f"Export it again{'' if batch.name == 'applications' else f', or remove {section_of(batch.name)}'}.",
    )
    if rows.empty:
        return
    for name in present:
        if name not in contract.may_be_blank:
            remedy = "Fill it in, or remove the row if it is a total or a note."
            if name == "date" and isinstance(batch.settings, ExtractSettings):
                remedy += (
                    " An extract with no history takes `static = true`; a declared link still needs a date."
                )
            yield Rule(
                "blank", (name,), "expect_column_values_to_not_be_null", {"column": name}, "no value", remedy
            )
    if key := contract.key_in(rows):
        yield Rule(
            "duplicate_key",
            tuple(key),
            "expect_compound_columns_to_be_unique" if key[1:] else "expect_column_values_to_be_unique",
            {"column_list": key, "ignore_row_if": "never"} if key[1:] else {"column": key[0]},
            f"the same {' and '.join(key)} more than once",
            "An alias can stand for only one firm on a day. Keep one."
            if batch.name == "aliases"
            else "Keep one row of each. If a month was delivered twice, remove the second file."
            + " If the rows are accounts', map `account_id` in place of `firm_id`, and ignore the firm's column."
            * (is_firm_feed(batch.name) and not batch.columns.by_account),
        )
    if "date" in rows:
        bounds: dict[str, Any] = {"min_value": EARLIEST}
        # A condition makes the check ten times slower, so it is there only where it leaves out a row.
        if (rows["date"] == STATIC_DATE).any():
            bounds["row_condition"] = NOT_STATIC
        yield _between("date_range", "date", bounds, f"a date before {EARLIEST.year}", "Correct the date.")
    if "cure_date" in present:
        problem = "a cure before its default"
        yield _in_order("cure_before_default", "default_date", "cure_date", problem, "Correct the dates.")
    if "period_end" in present and not batch.settings.is_static:
        unfinished = _in_order(
            "period_unfinished",
            "period_end",
            "date",
            "a period that ends after its accounts were learned",
            "Correct the dates, or remove the row if it is a forecast.",
        )
        yield replace(
            unfinished, columns=("period_end", "date"), key=unfinished.name, lag=batch.settings.lag or 0
        )
    if "default_date" in rows and batch.name == "applications":
        yield _in_order(
            "default_before_application",
            "date",
            "default_date",
            "a default before its application",
            "Correct the dates, or remove the row if the firm was already in default.",
        )
    if "end_date" in present:
        problem = "a link that ends before its date, and so never holds"
        ends = _in_order("ends_before_start", "date", "end_date", problem, "Correct the dates.")
        yield replace(ends, key=ends.name)
    if "weight" in present:
        bounds = {"min_value": 0, "max_value": LARGEST}
        yield _between("negative", "weight", bounds, "a negative weight", "Correct it, or leave it blank.")
    if "lgd" in present:
        bounds = {"min_value": 0, "max_value": 1}
        yield _between("lgd_range", "lgd", bounds, "a value outside 0 to 1", "Give a share, such as 0.45.")
    if batch.name == "payments":
        yield _between(
            "negative",
            "amount",
            {"min_value": 0},
            "a negative amount",
            'Under [tables.payments], set `negative_amounts = "reverse"` if the money went from payee to payer, '
            '"absolute" if it went from payer to payee all the same, or "drop" to leave these rows out.',
        )


def _between(name: str, column: str, bounds: dict[str, Any], problem: str, remedy: str) -> Rule:
    kwargs = {"column": column, **bounds}
    return Rule(name, (column,), "expect_column_values_to_be_between", kwargs, problem, remedy)


def _in_order(name: str, earlier: str, later: str, problem: str, remedy: str) -> Rule:
    kwargs = {
        "column_A": later,
        "column_B": earlier,
        "or_equal": True,
        "ignore_row_if": "either_value_is_missing",
    }
    return Rule(
        name, (later, earlier), "expect_column_pair_values_a_to_be_greater_than_b", kwargs, problem, remedy
    )


def _finding(batch: Delivery, rule: Rule, result: Json, positions: list[int]) -> Finding:
    if batch.rows.empty:
        return Finding(batch.name, rule.name, f"{rule.problem}.", rule.remedy)
    column = rule.columns[0] if rule.columns else ""
    if not positions:
        problem = f"the check `{rule.name}` could not run: {error_of(result) or 'it gave no verdict'}."
        return Finding(batch.name, "check_failed", problem, "Check that it holds one type of value.", column)
    rows = batch.cite(np.array(positions), rule.columns)
    if rule.name == "duplicate_key":
        rows = rows.sort_values(list(rule.columns), kind="stable")
    problem = f"{rule.problem}, in {count(len(rows))}."
    return Finding(batch.name, rule.name, problem, rule.remedy, column, rows=rows, key=rule.key)
