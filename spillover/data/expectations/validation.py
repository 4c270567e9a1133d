"""Runs expectations on frames. Expectations and results go in and out as Great Expectations stores them in JSON."""

import json
import threading
from typing import Any

import pandas as pd

Json = dict[str, Any]

# The values that a stored result lists.
SAMPLED = 20
COUNTS = ("element_count", "unexpected_count", "missing_count")
# Great Expectations is imported and used by one thread at a time.
LIBRARY = threading.Lock()


def validate(expectation: Json, rows: pd.DataFrame) -> tuple[Json, list[int]]:
    """The result, and the positions of all the rows that made it fail. `rows` has a fresh RangeIndex.

    Great Expectations copies the frame several times, so it should have only the columns in question.
    """
    with LIBRARY:
        from great_expectations.core.batch import Batch
        from great_expectations.execution_engine import PandasExecutionEngine
        from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
        from great_expectations.util import convert_to_json_serializable
        from great_expectations.validator.validator import Validator

        # A data source would first hash every cell, which takes longer than the checks.
        validator = Validator(PandasExecutionEngine(), batches=[Batch(data=rows)])
        validator.metrics_calculator.show_progress_bars = False
        configuration = ExpectationConfiguration(expectation["type"], expectation["kwargs"])

        def run(detail: str) -> Any:
            asked = {"result_format": detail, "return_unexpected_index_query": False}
            return validator.graph_validate([configuration], {"result_format": asked})[0]

        found = run("BASIC")
        names_rows = not found.success and found.result.get("unexpected_count")
        positions = run("COMPLETE").result.get("unexpected_index_list", []) if names_rows else []
        result = {
            "expectation_config": json.loads(json.dumps(expectation, default=lambda day: day.isoformat())),
            "success": bool(found.success),
            "result": convert_to_json_serializable(_sampled(found.result)),
            "exception_info": _exception(convert_to_json_serializable(found.exception_info)),
            "meta": {},
        }
        return result, positions


def error_of(result: Json) -> str:
    """Why the expectation could not run, if it could not. The library raises nothing."""
    return " ".join((result["exception_info"]["exception_message"] or "").split())[:300].rstrip(".")


def combined(first: Json, second: Json) -> Json:
    """One result for two batches, of an expectation that judges every row alone or counts rows."""
    if error_of(first) or error_of(second):
        return first if error_of(first) else second
    ours, theirs = first["result"], second["result"]
    found = {name: ours[name] + theirs[name] for name in (*COUNTS, "observed_value") if name in ours}
    if "unexpected_count" in found:
        judged = found["element_count"] - found.get("missing_count", 0)
        found["unexpected_percent"] = 100 * found["unexpected_count"] / judged if judged else None
        values = [*ours.get("partial_unexpected_list", []), *theirs.get("partial_unexpected_list", [])]
        found["partial_unexpected_list"] = values[:SAMPLED]
    return first | {"success": first["success"] and second["success"], "result": found}


def _sampled(found: Any) -> Any:
    """Some results list every distinct value of a column."""
    if isinstance(found, dict):
        return {name: _sampled(value) for name, value in found.items()}
    return found[:SAMPLED] if isinstance(found, list | pd.Series) else found


def _exception(info: Json) -> Json:
    """An error in a metric is nested under the metric's name."""
    flat = info if "raised_exception" in info else next(iter(info.values()), {})
    message = flat.get("exception_message")
    # A traceback would put this machine's paths in the pages.
    return {"raised_exception": bool(message), "exception_message": message, "exception_traceback": ""}
