"""Whether a table's files have the columns that it needs, and what to set if they do not."""

from collections.abc import Collection

from spillover.core.contracts import column_name, contract_of, nearest
from spillover.core.errors import InputError
from spillover.core.settings import Settings
from spillover.core.settings.table import TableSettings
from spillover.core.settings.tables import ExtractSettings
from spillover.data.sources.base import Request


def check_columns(request: Request, named: dict[str, int], headers: list[str]) -> None:
    settings, contract = request.settings, contract_of(request.table)
    excused = {"default"} if any(c in settings.path for c in "*?[") else set()
    # A period's end can stand in for the date, once `lag_days` says how much later it was learned.
    if "date" not in settings.columns and (settings.is_static or "period_end" in named):
        excused.add("date")
    if len(sides := {"debit", "credit"} & named.keys() & contract.columns.keys()) == 1:
        (has,), (lacks,) = sides, {"debit", "credit"} - sides
        raise request.refusal(
            f"it has `{has}` and no `{lacks}`.",
            f'`columns = {{ {lacks} = "..." }}` or, if `{has}` is a flag, `columns = {{ direction = "{has}" }}`',
        )
    if sides:
        excused.add("amount")
    for column in (*contract.required, *settings.columns):
        if column in named or column in excused:
            continue
        theirs = settings.columns.get(column, column)
        spare = {
            column_name(headers[i]): headers[i] for name, i in named.items() if name not in contract.columns
        }
        guess = spare.get(nearest(column_name(theirs), spare, 0.5) or "", "...")
        cause = f"it has no column `{theirs}`. Its columns are: {', '.join(h[:40] for h in headers[:30])}."
        if column == "booked":
            raise request.refusal(f'{cause} Set `column = "{guess}"` in `booked` under [target].')
        if settings.query:
            raise request.refusal(f"{cause} Select it, as in `... AS {theirs}`.")
        undated = column == "date" and isinstance(settings, ExtractSettings)
        raise request.refusal(
            cause,
            f'`columns = {{ {column} = "{guess}" }}`'
            + (" or, for an extract with no history, `static = true`," if undated else "")
            + " or, if those are not the column names, `header_row`"
            + " or, to work it out from other columns, a `query` in place of `path`",
        )


def check_outcome(project: Settings, settings: TableSettings, headers: Collection[str]) -> None:
    under, section = "under [tables.applications]", project.defaults_section
    outcomes = [name for name in ("default_date", "default") if name in headers]
    if section:
        if outcomes:
            raise InputError(
                f"{settings.source} has the outcome column `{outcomes[0]}`, and {section} gives outcomes too. "
                f'Keep one: remove that section, or set `ignore = ["{outcomes[0]}"]` {under} '
                "and leave it out of `columns`."
            )
        if lacking := [name for name in ("firm_id", "date") if name not in headers]:
            raise InputError(
                f"{settings.source} has no `{lacking[0]}`, without which {section} cannot label "
                f'an application. Name it as in `columns = {{ {lacking[0]} = "..." }}` {under}.'
            )
    elif not outcomes:
        raise InputError(
            f"{settings.source} has no outcome column, `default_date` or `default`. Its columns are: "
            f"{', '.join(h[:40] for h in sorted(headers)[:30])}. "
            f'Name it as in `columns = {{ default = "Status" }}` {under}, or add '
            + (
                "[target.default] to find defaults in the tape."
                if project.tables.exposures
                else "[tables.defaults]."
            )
        )
    elif "default_date" in outcomes and "date" not in headers:
        raise InputError(
            f"{settings.source} has `default_date` but no `date` to count the horizon from. "
            f'Name it as in `columns = {{ date = "Approved" }}` {under}.'
        )
