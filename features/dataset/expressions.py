"""SQL expressions over one row's values. DuckDB parses, types and evaluates them."""

import re
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from spillover.core.contracts import column_name
from spillover.data.sources.query import statement
from spillover.data.sources.query.statement import Node, identifier, nodes
from spillover.features.dataset.feature_spec import Derived, ValueKind

# The classes of DuckDB's parse tree that read nothing but the row.
STEPS = {"FUNCTION", "OPERATOR", "CAST", "CASE", "COMPARISON", "CONJUNCTION", "BETWEEN"}
ROW_WISE = {"COLUMN_REF", "CONSTANT", *STEPS}
# DuckDB's catalogue does not say which macros are row-wise, nor that these functions read its own state.
MACROS = {"nullif", "fdiv", "fmod", "round_even", "split_part", "date_add", "days_in_month"}
INTROSPECTIVE = {"alias", "current_setting", "getvariable", "vector_type", "version"}
NUMERIC = re.compile(r"BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
# How a value is sent, and how it then gets its kind. A VARCHAR parameter would have its statement planned anew.
SENT = {"number": "DOUBLE", "date": "DOUBLE", "category": "BLOB"}
READ = {"number": "{}", "date": "DATE '1970-01-01' + {}::INTEGER", "category": "decode({})"}


class ExpressionError(ValueError):
    """Its message continues a sentence that starts with the expression's name."""


def connect() -> duckdb.DuckDBPyConnection:
    database = statement.connect()
    # Without IEEE's rules a division by zero is null, which `coalesce` can see. The optimiser would only add
    # time, and ways in which one row's plan differs from a batch's.
    database.execute(
        "SET enable_external_access = false; SET ieee_floating_point_ops = false; SET TimeZone = 'UTC'; "
        "PRAGMA disable_optimizer"
    )
    return database


def spelt(name: str) -> str:
    """The one spelling that expressions give a name, whatever its case and gaps."""
    return ".".join(map(column_name, name.split(".")))


class Expression:
    """One expression, whose columns are spelt as the book spells them."""

    def __init__(self, database: duckdb.DuckDBPyConnection, text: str) -> None:
        self._database = database
        self._tree, bare = (statement.parse(database, f"SELECT {of}") for of in (text, "1"))
        if self._tree["error"]:
            raise ExpressionError(f"is not a valid SQL expression: {self._tree['error_message']}.")
        select, *others = (found["node"] for found in self._tree["statements"])
        rest, expected = (of | {"select_list": None} for of in (select, bare["statements"][0]["node"]))
        if others or rest != expected or len(select["select_list"]) != 1 or select["select_list"][0]["alias"]:
            raise ExpressionError("must be one expression, with no FROM, AS or other part of a query.")
        self._root = select["select_list"][0]
        references = [node for node in nodes(self._root) if node.get("class") == "COLUMN_REF"]
        for node in references:
            node["column_names"] = [spelt(".".join(node["column_names"]))]
        self.columns = list(dict.fromkeys(node["column_names"][0] for node in references))

    def check_row_wise(self) -> None:
        for node in nodes(self._root):
            function = node.get("function_name", "").lower()
            if node.get("class", "CONSTANT") not in ROW_WISE:
                what = {"WINDOW": "a window", "STAR": "`*`"}.get(node["class"], f"a {node['class'].lower()}")
            elif function and function not in _row_wise_functions():
                what = f"`{function}`"
            else:
                continue
            raise ExpressionError(
                f"cannot use {what}. Only DuckDB's scalar functions can be used, and none that depends on other "
                "rows, chance or the clock. The application's day is `date`."
            )

    def kind(self, inputs: Mapping[str, ValueKind]) -> ValueKind:
        """What it gives. It is tried on a row of blanks, where only its own constants can fail."""
        blanks = [
            f"{READ[kind].format(f'NULL::{SENT[kind]}')} AS {identifier(spelt(name))}"
            for name, kind in inputs.items()
        ]
        try:
            result = self._database.sql(f"{self._text(self._root)} FROM (SELECT {', '.join(blanks)})")
            result.fetchall()
        except duckdb.Error as error:
            kinds = ", ".join(f"`{name}` is a {kind}" for name, kind in inputs.items())
            raise ExpressionError(f"cannot be computed. {str(error).splitlines()[0]} Here {kinds}.") from None
        if NUMERIC.fullmatch(given := str(result.types[0])):
            return "number"
        if given != "VARCHAR":
            raise ExpressionError(f"gives a {given}, and a feature is a number, true or false, or text.")
        return "category"

    def sql(self) -> str:
        """With each step under its own TRY.

        A failed step then cannot hide behind a condition, whose terms DuckDB orders by how the batch has gone.
        """
        attempt = statement.parse(self._database, "SELECT try(1)")["statements"][0]["node"]["select_list"][0]

        def tried(part: Any) -> Any:
            if isinstance(part, list):
                return [tried(child) for child in part]
            if not isinstance(part, dict):
                return part
            part = {key: tried(child) for key, child in part.items()}
            return attempt | {"children": [part]} if part.get("class") in STEPS else part

        return self._text(tried(self._root)).removeprefix("SELECT ")

    def _text(self, root: Node) -> str:
        (only,) = self._tree["statements"]
        select = only["node"] | {"select_list": [root]}
        return statement.spell(self._database, self._tree | {"statements": [only | {"node": select}]})


class Evaluator:
    """Computes derived features, each of which may read those before it."""

    def __init__(self, features: Sequence[Derived]) -> None:
        self._database, self._lock = connect(), threading.Lock()
        self._outputs = {feature.name: feature.kind for feature in features}
        read = {of.name: of.kind for feature in features for of in feature.inputs}
        self.inputs = {name: kind for name, kind in read.items() if name not in self._outputs}
        typed = (
            f"{READ[kind].format(f'c{at}')} AS {identifier(spelt(name))}"
            for at, (name, kind) in enumerate(self.inputs.items())
        )
        # The query is `before`, then the source of the rows, then `after`.
        before, after = f"SELECT {', '.join(typed)} FROM ", ""
        for step in _steps(features):
            computed = (f"{self._value(of, of.name in read)} AS {identifier(of.name)}" for of in step)
            before, after = f"SELECT {', '.join(computed)}, * FROM ({before}", f"{after})"
        before, after = f"SELECT {', '.join(map(identifier, self._outputs))} FROM ({before}", f"{after})"
        sent = (f"${at + 1}::{SENT[kind]} AS c{at}" for at, kind in enumerate(self.inputs.values()))
        self._database.execute(f"PREPARE one_row AS {before}(SELECT {', '.join(sent)}){after}")
        self._many_rows = f"{before}batch{after}"

    def __call__(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Numbers, and dates as days, are float64 with NaN. Categories are objects with None."""
        columns = [(values[name], kind == "category") for name, kind in self.inputs.items()]
        with self._lock:
            # Planning takes several times as long as one row does, so a request's statement is prepared.
            if len(columns[0][0]) == 1:
                arguments = ", ".join(_literal(column.item(), is_text) for column, is_text in columns)
                found = list(
                    zip(*self._database.execute(f"EXECUTE one_row({arguments})").fetchall(), strict=True)
                )
            else:
                arrays = {
                    f"c{at}": pa.array(
                        column, pa.large_binary() if is_text else pa.float64(), from_pandas=True
                    )
                    for at, (column, is_text) in enumerate(columns)
                }
                self._database.register("batch", pa.table(arrays))
                table = self._database.execute(self._many_rows).to_arrow_table()
                self._database.unregister("batch")
                found = [column.to_numpy() for column in table.columns]
        return {
            name: np.array(column, object) if kind == "category" else _finite(np.array(column, float))
            for (name, kind), column in zip(self._outputs.items(), found, strict=True)
        }

    def _value(self, feature: Derived, is_read: bool) -> str:
        sql = Expression(self._database, feature.expression).sql()
        if feature.kind == "category":
            return f"nullif({sql}, '')"
        return f"CASE WHEN isfinite({sql}::DOUBLE) THEN {sql}::DOUBLE END" if is_read else f"{sql}::DOUBLE"


def _steps(features: Sequence[Derived]) -> list[list[Derived]]:
    """The features in as few groups as can be, each of which reads only earlier groups."""
    depths: dict[str, int] = {}
    for feature in features:
        depths[feature.name] = 1 + max(depths.get(of.name, -1) for of in feature.inputs)
    return [[of for of in features if depths[of.name] == depth] for depth in sorted(set(depths.values()))]


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.nan, values)


def _literal(value: Any, is_text: bool) -> str:
    """Text goes as hexadecimal digits, so nothing that a caller sends can become SQL."""
    if is_text:
        return "NULL::BLOB" if value is None else f"from_hex('{value.encode().hex()}')"
    return "NULL::DOUBLE" if value != value else f"'{float(value)!r}'::DOUBLE"


@cache
def _row_wise_functions() -> set[str]:
    with statement.connect() as database:
        found = database.execute(
            "SELECT function_name FROM duckdb_functions() WHERE function_type = 'scalar' "
            "GROUP BY ALL HAVING bool_and(stability = 'CONSISTENT')"
        )
        return ({name for (name,) in found.fetchall()} | MACROS) - statement.CLOCKS - INTROSPECTIVE
