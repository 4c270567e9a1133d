"""A query as DuckDB parses it: which files it reads, and whether it gives the same rows whenever they are the same."""

import glob
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings, check_no_credentials

Node = dict[str, Any]

CSV_READERS = {"read_csv", "read_csv_auto"}
FILE_READERS = CSV_READERS | {"read_parquet", "parquet_scan", "read_json", "read_json_auto", "read_ndjson"}
GENERATORS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# With one of these options, the query's author has decided how `read_csv` is to type the cells.
TYPING = {
    "all_varchar",
    "auto_type_candidates",
    "columns",
    "dateformat",
    "decimal_separator",
    "thousands",
    "timestampformat",
}
# DuckDB's catalogue marks the other functions that depend on chance or on the clock.
CLOCKS = {
    "age",
    "ago",
    "current_localtime",
    "current_localtimestamp",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
}


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # More threads would change the order of the rows, and the last digits of sums, from run to run.
            "threads": 1,
        }
    )


@dataclass
class Read:
    """One place in the query that reads files."""

    node: Node
    patterns: list[str]
    # The table function and the names of its options, unless the file is only named.
    function: str = ""
    options: set[str] = field(default_factory=set)


class Statement:
    def __init__(self, settings: TableSettings) -> None:
        self.name = settings.source
        with connect() as database:
            self.tree = self._checked(parse(database, settings.query), settings.query)
        views = {
            entry["key"].lower() for n in nodes(self.tree) for entry in n.get("cte_map", {}).get("map", ())
        }
        self.reads = [read for node in nodes(self.tree) if (read := self._read_at(node, views))]

    @property
    def repeatable(self) -> bool:
        # `current_date` and its like are parsed as columns.
        return not any(
            node.get("sample")
            or node.get("function_name", node.get("column_names", [""])[-1]).lower() in _changing_functions()
            for node in nodes(self.tree)
        )

    def _checked(self, parsed: Node, query: str) -> Node:
        if parsed.get("error_type") == "parser":
            raise InputError(f"{self.name} is not valid SQL: {parsed['error_message']}.")
        if parsed["error"] or len(parsed["statements"]) != 1:
            pivots = " A PIVOT must list its values with IN." * ("pivot" in query.lower())
            raise InputError(f"{self.name} must be one SELECT statement that changes nothing.{pivots}")
        return parsed

    def _read_at(self, node: Node, views: set[str]) -> Read | None:
        if node.get("type") == "BASE_TABLE":
            name = ".".join(filter(None, (node["catalog_name"], node["schema_name"], node["table_name"])))
            read = None if name.lower() in views else Read(node, [name])
        elif node.get("type") == "TABLE_FUNCTION":
            read = self._call(node, node["function"]["function_name"].lower())
        else:
            return None
        for pattern in read.patterns if read else ():
            try:
                check_no_credentials(pattern)
            except ValueError as error:
                raise InputError(f"{self.name}: {error}") from None
        return read

    def _call(self, node: Node, function: str) -> Read | None:
        if function in GENERATORS:
            return None
        first, *rest = node["function"]["children"] or [{}]
        entries = first["children"] if first.get("function_name") == "list_value" else [first]
        patterns = [entry.get("value", {}).get("value") for entry in entries]
        if function not in FILE_READERS or not all(isinstance(pattern, str) for pattern in patterns):
            raise InputError(
                f"{self.name} cannot use `{function}` in this way. Name a file in quotes, as in FROM 'loans.xlsx', or "
                "give its name to read_csv, read_parquet or read_json. For a database, set `url_env`."
            )
        # An option is written `name := value` or `name = value`.
        options = {o["alias"] or o.get("left", {}).get("column_names", [""])[-1] for o in rest}
        return Read(node, patterns, function, {option.lower() for option in options})


@cache
def _changing_functions() -> set[str]:
    with connect() as database:
        marked = database.execute(
            "SELECT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT'"
        )
        return CLOCKS | {name for (name,) in marked.fetchall()}


def nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def parse(database: duckdb.DuckDBPyConnection, query: str) -> Node:
    return json.loads(database.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])


def spell(database: duckdb.DuckDBPyConnection, tree: Node) -> str:
    return database.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(paths: Iterable[Path]) -> str:
    """DuckDB takes every path for a glob."""
    return "[" + ", ".join("'" + glob.escape(str(path)).replace("'", "''") + "'" for path in paths) + "]"


def parquet_scan(paths: Iterable[Path]) -> str:
    return f"read_parquet({listed(paths)}, union_by_name = true, hive_partitioning = false)"
