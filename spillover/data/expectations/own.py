"""The lender's own suites, each run on the whole of the table that its name begins with."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, contract_of, nearest
from spillover.core.files import digest
from spillover.data.delivery import Delivery
from spillover.data.expectations.context import Context, Suite, library_version
from spillover.data.expectations.validation import LIBRARY, Json, error_of, validate
from spillover.data.findings import Finding, count

Read = Callable[[Sequence[str] | None], Delivery]

FAILED, BROKEN, UNUSED = "expectation", "broken_suite", "unused_suite"
# The arguments that name columns.
NAMING = ("column", "column_A", "column_B", "column_list", "column_set")
# The expectations that read only the header.
HEADER = re.compile("expect_table_column|expect_column_to_exist")


@dataclass(frozen=True)
class Failure:
    rule: str
    problem: str
    remedy: str
    stops: bool
    columns: list[str] = field(default_factory=list)
    # Files and row numbers may change while the content stays, so rows are cited afresh from their positions.
    positions: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    """What one suite said of one content of its table."""

    key: str
    failures: list[Failure]
    # None when it is an earlier run's verdict, or the suite could not be loaded.
    results: list[Json] | None = None

    def as_text(self) -> str:
        return json.dumps({"key": self.key, "failures": [asdict(failure) for failure in self.failures]})


def judge(context: Context, suite: Suite, content: str, columns: Sequence[str], read: Read) -> Verdict:
    """The stored verdict if neither the suite nor the table has changed since, and otherwise a new one."""
    table, where = str(suite.table), suite.path.relative_to(context.project.root).as_posix()
    mapped = {
        column_name(theirs): ours
        for ours, theirs in context.project.settings.tables.given[table].columns.items()
    }
    key = digest([suite.text.hex(), content, list(columns), mapped, library_version()])
    if remembered := _remembered(context, suite, key):
        return remembered
    if suite.has_our_name:
        problem = f"{where} was edited, and Spillover writes that suite itself."
        remedy = f"Move your expectations to a suite such as `{table}.limits`, and delete this file."
        return Verdict(key, [Failure(BROKEN, problem, remedy, stops=True)])
    try:
        expectations = _load(suite)
    except ValueError as error:
        problem = f"the suite {where} cannot be used: {str(error).rstrip('.')}."
        return Verdict(key, [Failure(BROKEN, problem, "Mend it, or move it out of that folder.", stops=True)])

    def ours(name: str) -> str:
        """A suite may spell a column as the lender's header does."""
        return name if name in columns else mapped.get(column_name(name), column_name(name))

    named = [{name: ours(name) for name in _named(entry["kwargs"], columns, ours)} for entry in expectations]
    needed = [name for name in columns if any(name in names.values() for names in named)]
    rows = read(needed or ["date" if "date" in columns else columns[0]]).rows
    results, failures = [], []
    for expectation, names in zip(expectations, named, strict=True):
        cells = {spelled: rows[name].array for spelled, name in names.items() if name in rows}
        frame = pd.DataFrame(cells, pd.RangeIndex(len(rows)), copy=False)
        if about_header := HEADER.match(expectation["type"]):
            frame = pd.DataFrame(columns=[*(name for name in columns if name not in names.values()), *cells])
            frame = frame[sorted(frame, key=lambda name: list(columns).index(ours(name)))]
        result, positions = validate(expectation, frame)
        results.append(result)
        if not result["success"] and expectation["severity"] != "info":
            absent = [] if about_header else [name for name in names.values() if name not in columns]
            shown = [name for name in dict.fromkeys(names.values()) if name in columns]
            rule, problem, remedy = _explain(suite, where, result, positions, absent, columns)
            stops = expectation["severity"] == "critical"
            failures.append(Failure(rule, problem, remedy, stops, shown, positions))
    return Verdict(key, failures, results)


def findings(table: str, failures: Sequence[Failure], columns: Sequence[str], read: Read) -> list[Finding]:
    cited = {name for failure in failures if failure.positions for name in failure.columns}
    shown = cited | {*contract_of(table).key, *contract_of(table).parties}
    whole = read([name for name in columns if name in shown]) if cited else None
    return [
        Finding(
            table,
            failure.rule,
            failure.problem,
            failure.remedy,
            next(iter(failure.columns), ""),
            failure.stops,
            whole.cite(np.array(failure.positions), failure.columns)
            if whole and failure.positions
            else pd.DataFrame(),
        )
        for failure in failures
    ]


def unused(context: Context, suites: Sequence[Suite]) -> list[Finding]:
    """A misspelt name would otherwise switch a suite off in silence."""
    tables = context.project.settings.tables.given
    names = [f"`{suite.name}`" for suite in suites if suite.table not in tables and not suite.is_ours]
    if not names:
        return []
    problem = f"{count(len(names), 'suite')} in gx/expectations did not run: {', '.join(names)}."
    remedy = f"A suite runs on the table that its name begins with: {', '.join(tables)}."
    return [Finding("applications", UNUSED, problem, remedy, stops=False)]


def _remembered(context: Context, suite: Suite, key: str) -> Verdict | None:
    try:
        stored = json.loads(context.verdict_path(suite.name).read_bytes())
        return (
            Verdict(key, [Failure(**entry) for entry in stored["failures"]]) if stored["key"] == key else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _load(suite: Suite) -> list[Json]:
    """One by one, since the library's own loader only logs an invalid expectation and leaves it out."""
    loaded = []
    for number, entry in enumerate(suite.stored["expectations"], 1):
        with LIBRARY:
            from great_expectations.expectations.expectation_configuration import (
                expectationConfigurationSchema,
            )

            try:
                configuration = expectationConfigurationSchema.load(entry)
                configuration.process_suite_parameters(suite.stored.get("suite_parameters") or {})
                expectation = configuration.to_domain_obj()
            # Its errors come from marshmallow, pydantic and each expectation's own checks.
            except Exception as error:
                reason = " ".join(str(error).split())[:300]
                raise ValueError(f"Great Expectations refuses expectation {number}: {reason}") from None
            stored = expectation.configuration.to_json_dict()
        if stored["type"] == "unexpected_rows_expectation" or "query" in stored["type"]:
            raise ValueError(f"expectation {number} is a SQL query, and tables are checked as DataFrames")
        stored["kwargs"] = {
            name: _comparable(getattr(expectation, name, None), value)
            for name, value in stored["kwargs"].items()
            if name not in ("result_format", "batch_id", "catch_exceptions")
        }
        loaded.append(stored)
    return loaded


def _comparable(parsed: Any, stored: Any) -> Any:
    """The library reads the bound "2020-01-01" as a date, which pandas will not compare with a column of dates."""
    return datetime.combine(parsed, time()) if type(parsed) is date else stored


def _named(kwargs: Json, columns: Sequence[str], ours: Callable[[str], str]) -> Iterator[str]:
    """The columns that an expectation reads, as it spells them."""
    for argument in NAMING:
        given = kwargs.get(argument) or []
        yield from [given] if isinstance(given, str) else given
    condition = json.dumps(kwargs.get("row_condition") or "", ensure_ascii=False)
    # A name in a condition is a word, or is quoted. A word that only looks like one adds an idle column.
    words = [*re.findall(r"\w+", condition), *re.findall(r'(?<=["`])[^"`]+(?=["`])', condition)]
    yield from (word for word in words if ours(word) in columns)


def _explain(
    suite: Suite, where: str, result: Json, positions: list[int], absent: list[str], columns: Sequence[str]
) -> tuple[str, str, str]:
    """The rule, problem and remedy of a result that failed."""
    expectation = result["expectation_config"]
    arguments = ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)[:80]}"
        for name, value in expectation["kwargs"].items()
        if name not in ("row_condition", "condition_parser")
    )
    what = expectation.get("description") or f"`{expectation['type']}({arguments})`"
    subject = f"{what.rstrip('.')}, of the suite `{suite.name}`,"
    if absent:
        problem = f"{subject} cannot run: the table has no column `{absent[0]}`."
        remedy = (
            f"Did you mean `{nearest(absent[0], columns)}`? A column that is left out of the book cannot be "
            f"checked. Mend {where}."
        )
        return BROKEN, problem, remedy
    if error := error_of(result):
        return (
            BROKEN,
            f"{subject} cannot run: {error}.",
            f"Check that it suits the column's type, in {where}.",
        )
    found = result["result"]
    seen = found.get("partial_unexpected_list") or found.get("observed_value")
    observed = json.dumps(seen, ensure_ascii=False)[:200]
    extent = f" in {count(len(positions))}" if positions else f": it found {observed}" * (observed != "null")
    lenient = ', or give it the `severity` "warning",' * (expectation["severity"] == "critical")
    return (
        FAILED,
        f"{subject} failed{extent}.",
        f"Correct the data, or change the expectation{lenient} in {where}.",
    )
