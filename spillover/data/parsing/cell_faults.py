"""What to tell the lender about cells that do not fit their column."""

import pandas as pd

from spillover.core.contracts import contract_of, section_of
from spillover.core.settings.table import TableSettings
from spillover.data.findings import Finding, count, setting
from spillover.data.parsing import dates
from spillover.data.parsing.text import UNCALCULATED


def describe(table: str, settings: TableSettings, column: str, rule: str, rows: pd.DataFrame) -> Finding:
    """`rows` has each faulty cell's `file`, `row` and `value`, and for `shifted_midnights` its `zone`."""
    words = sorted({cell.strip()[:40] for cell in rows["value"].unique()[:1000]})[:5]
    listed = settings.missing_by_column
    blank = setting("missing", listed | {column: (*listed.get(column, ()), *words)}, table)
    under = f"under {section_of(table)}"
    acceptable, contract = rule == "mixed_currencies", contract_of(table)
    # `missing` would only lead to the next stop where a value is required, and no column of ours can hold codes.
    otherwise = f"If it means no value, set {blank}"
    if column in contract.required:
        otherwise = "If the row is a total, a note or a line of units, remove it"
    match rule:
        case "not_a_number":
            problem = "a value that is not a number"
            codes = (
                "" if column in contract.columns else "; if the column holds codes, list it in `categorical`"
            )
            remedy = f"Correct it. {otherwise}{codes}."
        case "ambiguous_number":
            problem = "a number whose mark could be for decimals or for thousands"
            remedy = f'Set `decimal = "."` (1,200 is twelve hundred) or `decimal = ","` (1.200 is) {under}.'
        case "mixed_currencies":
            problem = "an amount in another currency than the rest"
            remedy = "Convert the column to one currency."
        case "spreadsheet_error" if words == [UNCALCULATED]:
            problem = "a formula that was never calculated"
            remedy = "Open the workbook in a spreadsheet program and save it, or export values in place of formulas."
        case "spreadsheet_error":
            problem = "a spreadsheet's error in place of a value"
            remedy = "Mend the formula or the reference, and save the file again."
            # A blank here would turn a bad loan into a good one, or a loan into a declined application.
            if column not in ("default_date", "booked", *contract.required):
                remedy += f" If there truly is no value, set {blank}."
        case "not_a_date":
            problem = "a value that is not a date from 1900 to 2199"
            remedy = f'Correct it, or give its form as in `date_format = "%d/%m/%Y"`. {otherwise}.'
        case "ambiguous_date":
            problem = "a date whose day, month and year could be in another order"
            remedy = (
                f'Set `date_format = "{dates.DAY_FIRST}"`, "{dates.MONTH_FIRST}" or another form {under}.'
            )
        case "ambiguous_day_count":
            problem = "a count of days whose origin is not known"
            first = rows["value"].iloc[0].strip()[:5]
            readings = [
                f"`date_origin = {origin}` for {programs}, where {first} is {dates.counted_day(first, origin)}"
                for programs, origin in dates.ORIGINS.items()
            ]
            remedy = (
                f"Set one of these {under}: {'; '.join(readings)}. "
                'For a year and a day of that year, set `date_format = "%y%j"`.'
            )
        case "shifted_midnights":
            zone = rows.pop("zone").iloc[0]
            problem = f"a timestamp that is midnight in {zone}, where it is another day than would be read"
            has_offset = dates.has_offset(rows["value"].iloc[0])
            source = "" if has_offset else ' and `source_timezone = "UTC"`'
            remedy = (
                f'Set `timezone = "{zone}"`{source} {under}, or your own zone if it has the same midnights. '
            )
            # Until the zones are named, naming them settles it either way.
            if acceptable := bool(settings.timezone and (has_offset or settings.source_timezone)):
                remedy += "If other columns need the present zone, export this one as plain dates."
            else:
                remedy += (
                    f"If these are true times of day, name your own zone{'' if has_offset else ' in both'}."
                )
        case "rounded_id":
            problem = "an id or a code that was rounded as if it were a number"
            remedy = "Export the column as text, and do not open and save the file in a spreadsheet."
        case _:
            problem = f"an outcome that is not 1, 0 or a listed word ({', '.join(map(repr, words))})"
            remedy = (
                f"List each word in `bad` or `good` under [target] or, if the outcome is open, set {blank}. "
                "For applications that never became loans, set `booked` under [target]."
            )
    key = f"{rule}:{column}" if acceptable else ""
    return Finding(table, rule, f"{problem}, in {count(len(rows))}.", remedy, column, rows=rows, key=key)
