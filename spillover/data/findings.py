"""What is wrong with a delivery, or worth a look, and what to do about it."""

import base64
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from spillover.core.contracts import section_of
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings

FEW = 3
MOST_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Finding:
    table: str
    rule: str
    # What was seen, and the next step: whole sentences.
    problem: str
    remedy: str
    column: str = ""
    stops: bool = True
    # `file`, `row` and the cells that show the fault, for every offending row.
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    # The entry of `accept` that lets this through, where a person can know better than the rule.
    key: str = ""
    file: str = ""

    def settled(self, settings: TableSettings) -> "Finding":
        """With its file named, and its way to proceed either taken or spelled out."""
        files = list(self.rows["file"].unique()) if len(self.rows) else [settings.source]
        named = replace(self, file=", ".join(files[:FEW]) + (", ..." if len(files) > FEW else ""))
        if not (self.stops and self.key):
            return named
        if {self.key, self.rule} & set(settings.accept):
            return replace(named, stops=False, remedy="It is listed in `accept`.")
        proceed = f"If the data is right, set {setting('accept', [*settings.accept, self.key], self.table)}."
        return replace(named, remedy=f"{self.remedy} {proceed}")

    @property
    def headline(self) -> str:
        if self.rule == "unreadable":
            return self.problem
        column = f", column `{self.column}`" if self.column else ""
        return f"{self.file}{column}: {self.problem} [{self.rule}]"

    def __str__(self) -> str:
        examples = [
            f"    {row.pop('file')} row {row.pop('row')}: "
            + ", ".join(f"{k} = {v[:60]!r}" for k, v in row.items())
            for row in spelled(self.rows.head(FEW)).to_dict("records")
        ]
        return "\n".join([self.headline, *examples, f"  {self.remedy}"]).rstrip()


def _to_json(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {"rows": base64.b64encode(finding.rows.to_parquet(index=False)).decode()}


def _from_json(stored: dict[str, Any]) -> Finding:
    return Finding(**stored | {"rows": pd.read_parquet(io.BytesIO(base64.b64decode(stored["rows"])))})


# A finding that pydantic can write as JSON and read back.
KeptFinding = Annotated[Finding, PlainValidator(_from_json), PlainSerializer(_to_json)]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Findings from different months as one, wherever they differ only in their rows and the count of those."""
    alike: dict[tuple, list[Finding]] = {}
    for found in findings:
        problem = found.problem.removesuffix(f", in {count(len(found.rows))}.")
        alike.setdefault((found.rule, found.column, found.key, problem), []).append(found)
    result = []
    for (*_, problem), (first, *others) in alike.items():
        if others and len(first.rows):
            rows = pd.concat([found.rows for found in (first, *others)], ignore_index=True)
            counted = problem if problem == first.problem else f"{problem}, in {count(len(rows))}."
            first = replace(first, problem=counted, rows=rows)
        result.append(first)
    return result


def setting(key: str, value: Sequence[str] | Mapping[str, Sequence[str]], table: str) -> str:
    """A line for `spillover.toml`, and where it goes."""
    return f"`{key} = {as_toml(value)}` under {section_of(table)}"


def as_toml(value: Any) -> str:
    if not isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    keys = {key: key if re.fullmatch(r"\w+", key, re.ASCII) else as_toml(key) for key in value}
    return "{ " + ", ".join(f"{keys[key]} = {as_toml(entry)}" for key, entry in value.items()) + " }"


def count(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, with blanks empty."""
    text = rows.astype(str)
    for name in rows.select_dtypes(float):
        text[name] = text[name].str.removesuffix(".0")
    return text.mask(rows.isna(), "")


def stop_on(findings: Sequence[Finding], closing: str = "") -> None:
    stops = [str(finding) for finding in findings if finding.stops]
    if stops:
        more = [f"... and {len(stops) - MOST_SHOWN} more."] if len(stops) > MOST_SHOWN else []
        raise InputError("\n".join([*stops[:MOST_SHOWN], *more, closing]).rstrip())
