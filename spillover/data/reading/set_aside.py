"""The applications' sample weight and benchmark score: numbers that are stored and are never features."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from spillover.core.contracts import CONTRACTS, column_name, nearest
from spillover.core.settings import Settings
from spillover.data.findings import Finding
from spillover.data.reading.headers import names_of
from spillover.data.tables import Columns

# A column of this name is the weight without being asked, unless the settings give it another use.
SAMPLE_WEIGHT = "sample_weight"
SETTINGS = {"weight": "`weight` under [target]", "benchmark": "`column` under [benchmark]"}


def named_columns(settings: Settings) -> dict[str, str]:
    """The column of each role, `weight` and `benchmark`, that the settings give one."""
    headers = {
        "weight": settings.target.weight,
        "benchmark": settings.benchmark and settings.benchmark.column,
    }
    return {role: column_name(header) for role, header in headers.items() if header}


def set_aside(settings: Settings, headers: Collection[str], accepted: Columns) -> dict[str, str]:
    """Those of `named_columns` that the applications have. `accepted` are their columns in the last accepted book."""
    table, roles = settings.tables.applications, named_columns(settings)
    listed = names_of((*table.ignore, *table.allow, *table.protected, *table.categorical, *roles.values()))
    # A model in service may read it, if release 0.1.0 took it for a feature.
    if SAMPLE_WEIGHT not in (*listed, *accepted.features):
        roles.setdefault("weight", SAMPLE_WEIGHT)
    theirs = set(headers) - set(CONTRACTS["applications"].columns)
    return {role: column for role, column in roles.items() if column in theirs}


def role_faults(settings: Settings, headers: Collection[str], found: dict[str, str]) -> Iterator[Finding]:
    """`found` is what `set_aside` gave."""
    roles, table = named_columns(settings), settings.tables.applications
    theirs = set(headers) - set(CONTRACTS["applications"].columns)
    taken = names_of((*table.protected, *table.categorical, *table.groups))
    for role, column in roles.items():
        if role not in found:
            guess = nearest(column, theirs, 0.6)
            problem = f"{SETTINGS[role]} names none of the applications' own columns."
            remedy = f"Did you mean `{guess}`? " * bool(guess) + "Correct or remove the setting."
            yield Finding("applications", "unknown_column", problem, remedy, column)
        elif column in taken or (role == "weight" and column == roles.get("benchmark")):
            problem = f"it is {SETTINGS[role]}, and the settings give it another use too."
            yield Finding("applications", "two_uses", problem, "Keep one of the two.", column)
    if "weight" in found and "weight" not in roles:
        problem = "it is taken for a sample weight, so PDs and figures are those of the weighted population."
        remedy = f'Confirm it with `weight = "{SAMPLE_WEIGHT}"` under [target], or list it in `ignore`.'
        yield Finding("applications", "weight_assumed", problem, remedy, SAMPLE_WEIGHT, stops=False)


def reworded(finding: Finding, found: dict[str, str]) -> Finding:
    """The usual remedy for text among numbers, to call the column categorical, is not open to these."""
    if finding.rule != "not_a_number" or finding.column not in found.values():
        return finding
    if finding.column == found.get("weight"):
        return replace(finding, remedy="A sample weight is a number above zero. Correct it.")
    remedy = (
        "A benchmark is a number. Export grades as their ranks, and list words for no score in `missing`."
    )
    return replace(finding, remedy=remedy)
