"""Drafts the settings from what the files show, asks what they cannot show, and tries the draft on the book."""

from pathlib import Path

from pydantic import ValidationError

from spillover.core.contracts import CONTRACTS, column_name, squashed
from spillover.core.errors import InputError
from spillover.core.settings import SETTINGS_FILE, describe
from spillover.core.settings.table import TableSettings
from spillover.data.drafting import hindsight, sections, trial, vocabulary
from spillover.data.drafting.decision import Decision, find_benchmark, find_decision, overrides
from spillover.data.drafting.survey import Survey, survey
from spillover.data.drafting.tables import tape
from spillover.data.drafting.tables.outcomes import outcomes_of
from spillover.data.drafting.tables.table_draft import TableDraft, listed, words_like
from spillover.data.drafting.text import REASONS, SettingsDraft, as_toml, draft_text
from spillover.data.drafting.values.exports import Column
from spillover.data.parsing.text import YES_NO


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
    found = survey(root, encoding)
    if not found.tables:
        cause = f"{root} has no CSV, Parquet, Excel or SAS file that can be read. Put your exports there."
        raise InputError("\n".join([*found.unused[:5], cause]))
    draft, tables = SettingsDraft(unused=found.unused), _named(found)
    loans = tables["applications"]
    undecided = _draft_outcome(draft, found, loans)
    decision = find_decision(loans, found.get("exposures"), draft.target)
    if decision:
        loans.held.append(decision.column)
        draft.target["booked"] = {"column": decision.column.header, "values": decision.values}
    for weight in [column for column in loans.numbers if column.is_named(vocabulary.SAMPLE_WEIGHT)][:1]:
        loans.held.append(weight)
        draft.target["weight"] = weight.header
        loans.ask(
            f"is it a sample in which each row stands for {weight.header} applications? It is drafted so."
        )
    features: list[Column] = []
    for name, table in tables.items():
        if CONTRACTS[table.table].has_features:
            _draft_features(draft, table, loans, decision)
            features += table.free() if table.table in ("applications", "firms") else []
        _ask_about_columns(table)
        draft.tables[name] = sections.table_settings(table, encoding)
        draft.guesses.append(f"{name}: {table.export.path} ({sections.described(table)})")
    draft.ratios = sections.ratios(features)
    if not undecided:
        _try_out(draft, root, tables)
    for name, settings in draft.tables.items():
        keys = (key for key in ("categorical", "protected", "groups") if settings[key])
        draft.guesses += [f"{name}, {key}: {', '.join(settings[key])}" for key in keys]
        draft.questions += tables[name].questions
    with path.open("x", encoding="utf-8") as file:
        file.write(draft_text(draft))
    return draft


def _named(found: Survey) -> dict[str, TableDraft]:
    """In the contracts' order. One feed about firms is `firms`, and several are named after their files."""
    tables: dict[str, TableDraft] = {}
    several = sum(draft.table == "firms" for draft in found.tables) > 1
    for draft in sorted(
        found.tables, key=lambda draft: (list(CONTRACTS).index(draft.table), draft.export.path)
    ):
        tables[
            sections.feed_name(draft.export, tables) if several and draft.table == "firms" else draft.table
        ] = draft
    return tables


def _draft_outcome(draft: SettingsDraft, found: Survey, loans: TableDraft) -> bool:
    """Gives whether a person must still choose between columns."""
    if exposures := found.get("exposures"):
        lost = tape.draft_statuses(exposures)
        if found.tape_defaults:
            draft.target["default"] = tape.draft_rule(exposures, lost)
        elif own := loans.found.get("default_date") or loans.found.get("default"):
            loans.ask(
                f"is {own.header} the outcome? It is drafted so. To find defaults in the tape instead, "
                "move it to `ignore` and add [target.default]."
            )
    if (defaults := found.get("defaults")) and found.tape_defaults:
        defaults.ask("should its defaults count beside the tape's? Both do, and `validate` compares them.")
    if loans.held:
        _ask_for_outcome(draft, loans)
    elif loans.has("default"):
        _draft_words(draft, loans)
    return bool(loans.held)


def _ask_for_outcome(draft: SettingsDraft, loans: TableDraft) -> None:
    """Name no outcome, so that `validate` stops until a person has."""
    choices = []
    for found in outcomes_of(loans.export):
        shown = listed(found.words, 6) or f"a date in {found.bad.mean():.0%} of the rows"
        choices.append(f"`{found.column} = {as_toml(found.source.header)}` ({shown})")
        # A column that has one of our own names would be read as the outcome with no setting.
        if squashed(found.source.header) == squashed(found.column):
            loans.settings.setdefault("ignore", []).append(found.source.header)
    draft.needs.append(
        f"{loans.export.path}: more than one column could be the outcome. Put the one that says whether the loan "
        f"itself defaulted in `columns` under [tables.applications]: {' or '.join(choices)}. "
        "List in `ignore` only those of the others that were not known on the day of the application."
    )


def _draft_words(draft: SettingsDraft, loans: TableDraft) -> None:
    outcome = loans.found["default"]
    for key, pattern in (("bad", vocabulary.BAD), ("good", vocabulary.GOOD)):
        if words := [word for word in words_like(outcome, pattern) if word.casefold() not in YES_NO]:
            draft.target[key] = words
            draft.guesses.append(f"{key} outcomes: {', '.join(words)}")
    if not draft.target:
        draft.guesses.append(f"1 or Yes in {outcome.header} means a default")
        return
    # A date that all bad loans have, and no open one, says when they failed.
    open_words = words_like(outcome, vocabulary.OPEN)
    is_open = ~outcome.filled | outcome.rows_with(*open_words)
    is_bad = outcome.rows_with(*draft.target.get("bad", ()))
    closing = [c for c in loans.dates if c.filled[is_bad].all() and not c.filled[is_open].any()]
    loans.by_value("default_date", closing if loans.has("date") and is_open.any() and is_bad.any() else [])
    if loans.has("default_date") and open_words:
        draft.target["good"] = sorted({*draft.target.get("good", ()), *open_words})
    when = (
        f"on its {loans.found['default_date'].header}" if loans.has("default_date") else "within the horizon"
    )
    bad = listed(draft.target.get("bad", ["bad"]))
    loans.ask(f"did a loan whose {outcome.header} is {bad} default {when}? It is drafted so.")


def _draft_features(
    draft: SettingsDraft, table: TableDraft, loans: TableDraft, decision: Decision | None
) -> None:
    """Set aside the table's columns that no model should read."""
    later = hindsight.later_columns(table, loans, decision)
    table.held += later
    names = hindsight.identifying_columns(table)
    table.held += names
    if table is loans and (benchmark := find_benchmark(loans, decision)):
        score, higher_is = benchmark
        draft.benchmark = {"column": score.header, "higher_is": higher_is}
        flags = overrides(loans, decision, score) if decision else []
        later |= dict.fromkeys(flags, f"it marks decisions that went against {score.header}")
        loans.held += [score, *flags]
    ignored = [column for column in table.export.columns if column in later or column in names]
    table.settings["ignore"] = [*table.settings.get("ignore", ()), *(column.header for column in ignored)]
    reasons = "; ".join(f"{column.header} ({later[column]})" for column in ignored if column in later)
    if table is loans and loans.export.columns:
        protected = sections.protected(loans)
        features = [column.header for column in loans.free() if column not in protected]
        kept = f" The features are {listed(features, 30)}." * bool(features)
        found = f" Drafted in `ignore`: {reasons}." * bool(later)
        table.ask(f"which columns were filled in or changed with the decision or after it?{found}{kept}")
    elif later:
        table.ask(f"were these written later? Drafted in `ignore`: {reasons}.")
    if names:
        table.ask(
            f"do these name people or firms? Drafted in `ignore`: {listed((c.header for c in names), 30)}."
        )


def _ask_about_columns(table: TableDraft) -> None:
    if not table.export.has_header:
        table.ask(
            "it has no header. What are its columns called? They are numbered in `column_names`. "
            "If you rename one there, rename it in the table's other settings too."
        )
    if table.export.dated_by_name:
        table.ask("did you have each file on the date in its name? The `query` dates its rows so.")
    if table.by_values:
        pairs = ", ".join(f"{name} = {table.found[name].header}" for name in table.by_values)
        table.ask(f"is it `{table.table}`, with {pairs}? Only the values say so.")
    if table.settings.get("static"):
        table.ask(f"is there an export with its history? {REASONS['static']}")


def _try_out(draft: SettingsDraft, root: Path, tables: dict[str, TableDraft]) -> None:
    """Columns that cannot be features are ignored, and other stops are needs."""
    untried = trial.too_large({name: table.export.rows for name, table in tables.items()})
    if untried:
        draft.guesses.append(f"too large to check now, and left to `validate`: {', '.join(untried)}")
    if "applications" in untried:
        return
    findings, draft.directions = trial.try_out(root, draft.settings(untried))
    for finding in findings:
        # A sample's weight gives the outcome away too, but to ignore it would inflate every PD.
        if finding.rule in trial.IGNORABLE and "`weight = " not in finding.remedy:
            settings, table = draft.tables[finding.table], tables[finding.table]
            headers = {column_name(column.header): column.header for column in table.export.columns}
            header = headers.get(finding.column, finding.column)
            for key in ("categorical", "groups"):
                settings[key] = [other for other in settings[key] if other != header]
            settings["ignore"].append(header)
            table.ask(f"should {header} stay in `ignore`? It was put there because {finding.problem}")
        elif finding.stops:
            draft.needs.append(f"{finding.headline} {finding.remedy}".strip())
