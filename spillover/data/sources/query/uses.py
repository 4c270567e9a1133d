"""What a query does with each column, by name, which decides whether the column may lose its spelling."""

from collections.abc import Iterable
from typing import Any

from spillover.core.contracts import column_name
from spillover.data.sources.query.statement import Node, nodes

# Their first argument is text, so a column that is given to one stays as it is written.
TEXT_FUNCTIONS = frozenset(
    """~~ ~~* ~~~ !~~ !~~* ^@ array_extract contains ends_with instr lcase left len length lower lpad ltrim
    position prefix regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace
    regexp_split_to_array replace reverse right rpad rtrim split split_part starts_with str_split string_split
    strpos strptime substr substring suffix translate trim try_strptime ucase upper""".split()  # noqa: SIM905
)
JOINING_FUNCTIONS = {"||", "concat", "concat_ws"}
# Their result is one of their first argument's values.
PICKING_FUNCTIONS = {
    "any_value",
    "arg_max",
    "arg_min",
    "first",
    "first_value",
    "lag",
    "last",
    "last_value",
    "lead",
}
MATCHING = {
    "COMPARE_EQUAL",
    "COMPARE_NOTEQUAL",
    "COMPARE_IN",
    "COMPARE_NOT_IN",
    "COMPARE_DISTINCT_FROM",
    "COMPARE_NOT_DISTINCT_FROM",
}


class Uses:
    def __init__(self, tree: Node) -> None:
        self.mentioned: set[str] = set()
        self.aliases: set[str] = set()
        self._matched: set[str] = set()
        self._text: set[str] = set()
        self._spelt: set[str] = set()
        self._computed: set[str] = set()
        # Sets of names whose values flow into one column, or are matched with each other.
        self._links: list[set[str]] = []
        for node in nodes(tree):
            self._note(node)

    @property
    def as_text(self) -> set[str]:
        """The columns that the query takes apart or casts to text."""
        return self.linked(self._text)

    @property
    def computed(self) -> set[str]:
        """The columns that the query calculates with or puts in order, which text would get wrong."""
        return self.linked(self._computed)

    @property
    def spelt(self) -> set[str]:
        """The columns that the query makes part of a longer text."""
        return self.linked(self._spelt)

    def is_matched(self, name: str) -> bool:
        return name in self._matched or any(name in link and len(link) > 1 for link in self._links)

    def linked(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        while more := {name for link in self._links if link & found for name in link} - found:
            found |= more
        return found

    def _note(self, node: Node) -> None:
        kind, function = node.get("class"), node.get("function_name", "").lower()
        operands = node.get("children") or [node.get(key) for key in ("left", "right", "child", "input")]
        self._matched |= set(map(column_name, node.get("using_columns", ())))
        if kind and node["alias"]:
            self.aliases.add(column_name(node["alias"]))
            self._links.append({column_name(node["alias"])} | _sources(node))
        if kind == "COLUMN_REF":
            self.mentioned |= _sources(node)
        elif kind == "CONSTANT" and str(node["value"].get("value")).upper() in ("VARCHAR", "TEXT"):
            # As in read_csv's `types = {'code': 'VARCHAR'}`.
            self._text.add(column_name(node["alias"]))
        elif node.get("type") == "PIVOT" and len(node["unpivot_names"]) == 1:
            folded = [name["value"] for entry in node["pivots"][0]["entries"] for name in entry["values"]]
            self._links.append(set(map(column_name, [*node["unpivot_names"], *folded])))
        elif kind == "STAR":
            self._links += [{column_name(r["key"])} | _sources(r["value"]) for r in node["replace_list"]]
            self._links += [
                {column_name(r["key"]["column"]), column_name(r["value"])} for r in node["rename_list"]
            ]
        elif kind == "SUBQUERY" and node["child"]:
            self._links.append(_sources([node["child"], *_selected(node["subquery"]["node"])]))
        elif node.get("type") == "SET_OPERATION_NODE" and node["setop_type"] != "UNION_BY_NAME":
            sides = node.get("children") or [node["left"], node["right"]]
            self._links += [_sources(list(column)) for column in zip(*map(_selected, sides), strict=False)]
        elif function in TEXT_FUNCTIONS or (kind == "CAST" and node["cast_type"]["id"] == "VARCHAR"):
            self._text |= _sources(operands[0] if function else operands)
        elif kind and node["type"] in MATCHING:
            self._links.append(_sources(operands))
            # Two files may have the same name for the columns that are matched.
            if sum(bool(_sources(operand)) for operand in operands) > 1:
                self._matched |= _sources(operands)
        elif function in JOINING_FUNCTIONS:
            self._spelt |= _sources(operands)
        elif function in PICKING_FUNCTIONS:
            self._computed |= _sources(operands[1:])
        elif kind in ("FUNCTION", "WINDOW", "COMPARISON", "BETWEEN", "CAST"):
            if function not in ("count", "nullif"):
                self._computed |= _sources(operands)
        elif kind == "CASE" or node.get("type") == "OPERATOR_COALESCE":
            self._links.append(_sources(node))
        elif "null_order" in node:
            self._computed |= _sources(node["expression"])


def _selected(query: Node) -> list[Node]:
    if query["type"] == "SET_OPERATION_NODE":
        return _selected((query.get("children") or [query["left"]])[0])
    return query.get("select_list", [])


def _sources(node: Any) -> set[str]:
    """The columns whose values an expression gives as they are."""
    if isinstance(node, list):
        return set().union(*map(_sources, node))
    if not node:
        return set()
    function = node.get("function_name", "").lower()
    if node.get("class") == "COLUMN_REF":
        return {column_name(node["column_names"][-1])}
    if node.get("class") == "CASE":
        return _sources([node["else_expr"], *(check["then_expr"] for check in node["case_checks"])])
    if node.get("type") == "OPERATOR_COALESCE" or function == "nullif":
        return _sources(node["children"])
    return _sources(node["children"][:1]) if function in {*PICKING_FUNCTIONS, "min", "max"} else set()
