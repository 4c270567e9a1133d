"""Guesses the settings, tries them on the book, and writes them down with what is still needed."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from spillover.core.contracts import CONTRACTS, bare, column_name, squashed
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings import SETTINGS_FILE, Settings, describe
from spillover.core.settings.tables import TableSettings
from spillover.data.drafting import vocabulary
from spillover.data.drafting.survey import Export, survey
from spillover.data.findings import Finding
from spillover.data.intake import review_book
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.text import YES_NO, matches, read_text
from spillover.data.reading.booking import booked_words, is_unbooked

REASONS = {
    "columns": "Our name, then yours.",
    "date_format": "As the book shows. One day's applications may be too few to show it.",
    "categorical": "Codes that look like numbers.",
    "protected": "Never enter a model; used only for fairness figures.",
    "groups": "Firms that share one of these values form a group.",
    "static": "It has no dates, so it is taken to have always held. That may flatter the model.",
    "ignore": "Never read as features. Add every column that was filled in or changed after the decision.",
}


@dataclass
class SettingsDraft:
    tables: dict[str, dict[str, Any]]
    target: dict[str, Any] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)
    # What stops `validate` until a person settles it.
    needs: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)


def write_draft(root: Path, encoding: str = "utf-8") -> SettingsDraft:
    path = root / SETTINGS_FILE
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists already. Edit it, or move it away to draft a new one.")
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds your exports.")
    try:
        TableSettings(path=".", encoding=encoding)
    except ValidationError as error:
        raise InputError(describe(error, "init")) from None
    exports, unused = survey(root, encoding)
    if not exports:
        cause = f"{root} has no CSV, Parquet, Excel or SAS file that can be read. Put your exports there."
        raise InputError("\n".join([*unused[:5], cause]))
    draft = SettingsDraft(
        {name: _guess(name, export, encoding) for name, export in exports.items()}, unused=unused
    )
    for name, export in exports.items():
        draft.guesses.append(f"{name}: {export.path} ({_described(name, export)})")
    if len(exports["applications"].outcomes) > 1:
        _ask_for_outcome(draft, exports["applications"])
    else:
        _guess_target(draft, exports["applications"])
        _try_out(draft, root, exports)
    for name, table in draft.tables.items():
        draft.guesses += [
            f"{name}, {key}: {', '.join(table[key])}"
            for key in ("categorical", "protected", "groups")
            if table.get(key)
        ]
        if table.get("static"):
            draft.guesses.append(f"{name}, static: {REASONS['static']}")
    with path.open("x", encoding="utf-8") as file:
        file.write(_text(draft))
    return draft


def _described(name: str, export: Export) -> str:
    """What was found, and what a wrong guess would silently leave out."""
    found = export.columns_as(name)
    lacking = [ours for ours in ("application_id", "firm_id", "date") if ours not in found]
    unread = [header for header in export.sample if header not in found.values()]
    parts = {
        "": [ours if ours == theirs else f"{ours} = {theirs}" for ours, theirs in found.items()],
        "not found: ": lacking if name == "applications" else [],
        "not read: ": [] if CONTRACTS[name].has_features else unread,
    }
    return "; ".join(title + ", ".join(words) for title, words in parts.items() if words)


def _forms(export: Export) -> dict[str, str]:
    """The order of dates and a decimal comma, where the cells prove them."""
    plain, days = TableSettings(path="."), [export.sample[header] for header in export.dates]
    orders = {dates.day_order(cells, plain) for cells in days if not dates.year_may_lead(cells, plain)} - {
        None
    }
    marks = {
        numbers.decimal_mark(cells)
        for cells in export.sample.values()
        if not np.isinf(numbers.read_numbers(cells[:100], ",")).any()
    }
    forms = {"date_format": str(orders.pop())} if len(orders) == 1 else {}
    return forms | ({"decimal": ","} if marks - {None} == {","} else {})


def _guess(name: str, export: Export, encoding: str) -> dict[str, Any]:
    found = export.columns_as(name)
    own = [
        header for header in export.sample if header not in found.values() and CONTRACTS[name].has_features
    ]

    def named(pattern: str) -> list[str]:
        return [header for header in own if re.fullmatch(pattern, column_name(header))]

    def is_code(header: str) -> bool:
        text = read_text(export.sample[header]).drop_null()
        return len(text) > 0 and bool(matches(text, r"^\d[\d.]*$").all())

    protected = named(vocabulary.PROTECTED) if name != "events" else []
    undated = name in ("firms", "links") and not {"date", "period_end"} & set(found)
    return {
        "path": export.path,
        **({"static": True} if undated else {}),
        **({} if encoding == "utf-8" else {"encoding": encoding}),
        **(_forms(export) if name == "applications" else {}),
        "columns": {ours: theirs for ours, theirs in found.items() if squashed(theirs) != squashed(ours)},
        "categorical": [header for header in named(vocabulary.CODES) if is_code(header)],
        "protected": protected,
        "groups": named(vocabulary.GROUPS) if name != "events" else [],
        "ignore": named("default") if "default_date" in found else [],
    }


def _ask_for_outcome(draft: SettingsDraft, applications: Export) -> None:
    """Name no outcome, so that `validate` stops until a person has."""
    choices = []
    for found in applications.outcomes:
        values = ", ".join(word[:30] for word in found.words[:6]) + ", ..." * (len(found.words) > 6)
        shown = values or f"a date in {found.bad.mean():.0%} of the rows"
        choices.append(f"`{found.column} = {_toml(found.header)}` ({shown})")
        # A column that has one of our own names would be read as the outcome with no setting.
        if squashed(found.header) == squashed(found.column):
            draft.tables["applications"]["ignore"].append(found.header)
    draft.needs.append(
        f"{applications.path}: more than one column could be the outcome. Put the one that says whether the loan "
        f"itself defaulted in `columns` under [tables.applications]: {' or '.join(choices)}. "
        "List in `ignore` only those of the others that were not known on the day of the application."
    )


def _guess_target(draft: SettingsDraft, applications: Export) -> None:
    header = applications.columns_as("applications").get("default")
    if header is None:
        return
    words = sorted(read_text(applications.sample[header]).drop_null().unique().to_pylist())
    words = [word for word in words if word.casefold() not in YES_NO]
    good = [word for word in words if re.fullmatch(vocabulary.GOOD, bare(word))]
    bad = [word for word in words if re.fullmatch(vocabulary.BAD, bare(word))]
    draft.target = {key: listed for key, listed in (("bad", bad), ("good", good)) if listed}
    draft.guesses += [f"{key} outcomes: {', '.join(listed)}" for key, listed in draft.target.items()]
    if not words or not (bad or good):
        draft.guesses.append(f"1 or Yes in {header} means a default")


def _try_out(draft: SettingsDraft, root: Path, exports: dict[str, Export]) -> None:
    """Validate the book as drafted. Columns that cannot be features are ignored, and other stops are needs."""
    findings = _findings(draft, root)
    if _guess_booked(draft, findings, exports["applications"]):
        findings = _findings(draft, root)
    for finding in findings:
        if finding.rule in ("not_a_feature", "gives_outcome_away"):
            table = draft.tables[finding.table]
            headers = {column_name(header): header for header in exports[finding.table].sample}
            table["ignore"].append(headers.get(finding.column, finding.column))
            for key in ("categorical", "groups"):
                table[key] = [header for header in table[key] if column_name(header) != finding.column]
            draft.guesses.append(f"ignore {table['ignore'][-1]}: {finding.problem}")
        elif finding.stops:
            draft.needs.append(f"{finding.headline} {finding.remedy}".strip())


def _findings(draft: SettingsDraft, root: Path) -> list[Finding]:
    project = Project(root)
    # The draft is not on disk yet, so it goes where the project would cache what it read.
    vars(project)["settings"] = Settings.model_validate({"tables": draft.tables, "target": draft.target})
    return review_book(project).findings


def _guess_booked(draft: SettingsDraft, findings: list[Finding], applications: Export) -> bool:
    """Only where one column holds the decision, and each of its words is plain. Otherwise it stays a need."""
    asked = [
        finding
        for finding in findings
        if finding.rule == "decision_status"
        or (finding.rule, finding.column) == ("unknown_outcome", "default")
    ]
    if len({finding.column for finding in asked}) != 1 or not len(asked[0].rows.get("value", ())):
        return False
    column, words = asked[0].column, asked[0].rows["value"].str.strip().unique().tolist()
    headers = {column_name(header): header for header in applications.sample}
    header = (headers | applications.columns_as("applications")).get(column, column)
    if column == "default":
        # One column holds both: the loans are the rows that have an outcome.
        values = [*draft.target.get("bad", ()), *draft.target.get("good", ())] * all(map(is_unbooked, words))
    else:
        values = booked_words(column, words)
    if values:
        draft.target["booked"] = {"column": header, "values": values}
        draft.guesses.append(f"booked loans: {header} is {' or '.join(values)}")
    return bool(values)


def _text(draft: SettingsDraft) -> str:
    templates = Environment(
        loader=PackageLoader("spillover.data"), undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["toml"] = _toml
    # A comment ends at a line break, and TOML allows no other control character in one.
    templates.filters["comment"] = lambda text: re.sub(r"[\x00-\x1f\x7f]", " ", text)
    return templates.get_template("draft.toml").render(draft=draft, reasons=REASONS)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
