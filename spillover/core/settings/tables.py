"""Where the lender's tables are, and how they were saved."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from spillover.core.contracts import CONTRACTS, column_name, contract_of, nearest, section_of
from spillover.core.settings.base import Section

BOOKED_EXAMPLE = '`booked = { column = "status", values = ["drawn"] }` under [target]'

# In `missing` by column, the key of the words that hold for the whole table.
EVERY_COLUMN = "*"
# A feed's name also names its stored files, and may be the first part of its features' names.
RESERVED_NAMES = (
    *(table for table in CONTRACTS if table != "firms"),
    *("snapshots", "history", "network", "neighbours", "group", "period", "members", "hub"),
    *("derived", "figures", "online", "spillover"),
)


def _words(given: object) -> object:
    """Codes may be written as numbers, and one alone needs no brackets."""
    listed = [given] if isinstance(given, str | int | float) else given
    return [str(word) for word in listed] if isinstance(listed, list) else listed


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


def check_no_credentials(path: str) -> str:
    """A path is shown in messages and kept in the book's lineage."""
    if re.search(r"://([^/@]*:.*@|.*[?&][\w-]+=)", path):
        raise ValueError(
            "an address must hold no password and no `?` options. Put credentials in the environment, "
            "as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a database, set `url_env` and `query`."
        )
    return path


class TableSettings(Section):
    path: Annotated[str, AfterValidator(check_no_credentials)] = Field(
        "", description="A file or a glob, in the project's folder or in an object store."
    )
    query: str = Field(
        "",
        description="A SELECT statement that gives the rows, in place of `path`. It is DuckDB's SQL over the "
        "project's files or, with `url_env`, that database's SQL.",
    )
    url_env: str = Field("", description="The name of the environment variable that holds a database's URL.")
    columns: dict[str, str] = Field(
        default_factory=dict,
        description='Spillover\'s name for a column and your header, where they differ, as in `{ date = "Approved" '
        "}`.",
    )
    ignore: Words = Field((), description="Columns that are never read.")
    categorical: Words = Field((), description="Columns to read as codes, whatever they look like.")
    numeric: Words = Field((), description="Columns to read as numbers, whatever they look like.")
    protected: Words = Field(
        (),
        description="Columns that no model may read, in any table. They are kept for the fairness figures.",
    )
    groups: Words = Field((), description="Columns of codes whose firms form a group, such as a sector.")
    allow: Words = Field(
        (), description="Columns to use although they look like an id, a year, a later date or the outcome."
    )
    accept: Words = Field(
        (),
        description="Findings that someone has looked into, by the key in their message. A rule's bare name lets "
        "all of its findings through.",
    )
    complete_from: date | None = Field(
        None,
        description="The first day, as the files date it, from which no row is missing. It is inferred when absent.",
    )
    complete_through: date | None = Field(None, description="The last such day. It is inferred when absent.")

    header_row: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="The header's row, counted from 1, where it is not found by its names.",
    )
    column_names: Words = Field(
        (),
        description="For files with no header: a name for each column, in order. A file that has a header keeps it.",
    )
    sheet: str | None = Field(None, description="The workbook's sheet, where it is not found by its headers.")
    encoding: str = Field("utf-8", description='The text\'s encoding, such as `"cp1252"` or `"utf-16"`.')
    separator: str | None = Field(
        None, description="The character between cells, where it is not found by the headers."
    )
    quotes: bool | None = Field(
        None,
        description="`false` if the file never encloses cells in quotes, and `true` if a quoted cell may hold lines "
        "that look like rows.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where the cells do not show it."
    )
    date_format: str | None = Field(None, description='A `strptime` form, such as `"%d/%m/%Y"`.')
    date_origin: date | None = Field(
        None,
        description="Day 0 of dates that are counts of days: `1960-01-01` for SAS and Stata, `1970-01-01` for R, "
        "and `1904-01-01` for old Mac workbooks.",
    )
    timezone: str | None = Field(
        None, description='The zone in which a timestamp takes its day, such as `"Europe/Madrid"`.'
    )
    source_timezone: str | None = Field(
        None, description="The zone in which timestamps with no offset were written. It needs `timezone`."
    )
    missing: Words | dict[str, Words] = Field(
        (),
        description='More words or numbers that mean no value: `["unknown", -999]` for every column, or `{ cover = '
        '[999], "*" = ["unknown"] }` by column, where `"*"` is every column.',
    )

    _section: str = PrivateAttr("the table")

    @property
    def source(self) -> str:
        """What messages call the place that the rows come from."""
        return self.path or f"the query of {self._section}"

    @property
    def missing_by_column(self) -> dict[str, tuple[str, ...]]:
        if isinstance(self.missing, dict):
            return self.missing
        return {EVERY_COLUMN: self.missing} if self.missing else {}

    def missing_in(self, column: str) -> tuple[str, ...]:
        """The words for "no value" in a column. The setting may call it by our name or by the lender's header."""
        names = {EVERY_COLUMN, column, column_name(self.columns.get(column, column))}
        listed = self.missing_by_column.items()
        return tuple(word for key, words in listed if column_name(key) in names for word in words)

    @property
    def lag(self) -> int | None:
        return self.lag_days if isinstance(self, FeedSettings) else None

    @property
    def is_static(self) -> bool:
        return isinstance(self, ExtractSettings) and self.static

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.url_env and not self.query.strip():
            raise ValueError('`url_env` needs a `query`, such as "SELECT * FROM risk.loans", and no `path`.')
        if bool(self.path) == bool(self.query.strip()):
            raise ValueError("give either `path`, a file or a glob, or `query`, a SELECT statement.")
        return self

    @model_validator(mode="after")
    def _covers_some_days(self) -> Self:
        if self.is_static and (self.complete_from or self.complete_through):
            raise ValueError(
                "a `static` table has no dates to be complete for. Keep one of the two settings."
            )
        if self.complete_from and self.complete_through and self.complete_from > self.complete_through:
            raise ValueError("`complete_from` is after `complete_through`. Swap them.")
        return self

    @model_validator(mode="after")
    def _has_one_header(self) -> Self:
        if self.column_names and self.header_row:
            raise ValueError("`column_names` is for files with no header, so it cannot go with `header_row`.")
        return self

    @field_validator("url_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"\w*", name):
            raise ValueError(
                'give the name of an environment variable, such as "WAREHOUSE_URL", and put the URL there.'
            )
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f'unknown encoding `{name}`. Try "cp1252", "utf-16" or "gb18030".') from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, mark: str) -> str:
        if not re.fullmatch(r"[\t -!#-~]", mark):
            raise ValueError(
                f'`{mark}` is no separator. Give one character, such as ";", or "\\t" for a tab.'
            )
        return mark

    @field_validator("date_format")
    @classmethod
    def _has_a_year(cls, form: str) -> str:
        if not re.search("%[Yy]", form):
            raise ValueError(f'`{form}` has no %Y or %y for the year. Write DD/MM/YYYY as "%d/%m/%Y".')
        return form

    @field_validator("timezone", "source_timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'unknown time zone `{name}`. Use a name such as "Europe/Madrid".') from None
        return name

    @model_validator(mode="after")
    def _has_a_zone_to_convert_to(self) -> Self:
        if self.source_timezone and not self.timezone:
            raise ValueError("`source_timezone` needs `timezone`, the zone in which your days begin and end.")
        return self


class FeedSettings(TableSettings):
    lag_days: int | None = Field(
        None,
        ge=0,
        le=3650,
        description="Rows count as learned this many days after their `date`. Giving 0 says that they were known on "
        "the day.",
    )


class ExtractSettings(FeedSettings):
    static: bool = Field(False, description="The table has no dates, and is taken to have always held.")

    @model_validator(mode="after")
    def _has_a_date_to_lag(self) -> Self:
        if self.static and self.lag_days:
            raise ValueError("a `static` table has no dates for `lag_days` to move. Keep one of the two.")
        return self


class FirmFeedSettings(ExtractSettings):
    """`[tables.firms]`, or one of several `[[tables.firms]]`."""

    name: str = Field("firms", description="The feed's name, where there are several `[[tables.firms]]`.")
    by_account: bool = Field(
        False, description="Whether each row is an account's. Mapping `account_id` in `columns` sets it."
    )
    account_months: int | None = Field(
        None,
        ge=0,
        le=120,
        description="For how many months an account's row counts towards its firm's sum. With 0, nothing is summed.",
    )
    stale_days: int | None = Field(
        None,
        ge=1,
        description="The age from which a firm's row brings the warning `stale_statement`. Without it, "
        "`stale_statement_days` under `[serving]` holds.",
    )

    def months_summed(self, has_periods: bool) -> int:
        """Ids that are several aliases of one firm are taken for its accounts, except in statements.

        A plain `[tables.firms]` is never taken so, since that would change the PDs of its stored models.
        """
        if self.account_months is not None:
            return self.account_months
        return int(self.by_account or (self.name != "firms" and not has_periods))

    @model_validator(mode="before")
    @classmethod
    def _reads_accounts_as_ids(cls, given: Any) -> Any:
        columns = given.get("columns") if isinstance(given, dict) else None
        if not isinstance(columns, dict) or "account_id" not in columns:
            return given
        if "firm_id" in columns:
            raise ValueError(
                "`columns` has both `firm_id` and `account_id`. If a row is an account's, keep `account_id`, "
                "and say whose it is in [tables.aliases], which may be a `query` over the same file."
            )
        renamed = {"firm_id" if ours == "account_id" else ours: theirs for ours, theirs in columns.items()}
        return given | {"columns": renamed, "by_account": True}

    @model_validator(mode="after")
    def _sums_its_accounts(self) -> Self:
        if self.by_account and self.account_months == 0:
            raise ValueError("with `account_id`, `account_months` is at least 1.")
        return self

    @field_validator("name")
    @classmethod
    def _is_a_plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise ValueError(
                'give a short name in lower-case letters, digits and `_`, such as "bureau_scores".'
            )
        if name in RESERVED_NAMES or name.startswith("recent_"):
            raise ValueError(f'Spillover uses the name `{name}` itself. Try "firm_{name}".')
        return name


def _feeds(given: object) -> object:
    """A single `[tables.firms]` is a list of one. It is validated here, so that its faults have no number."""
    return (FirmFeedSettings.model_validate(given),) if isinstance(given, dict | FirmFeedSettings) else given


class PaymentSettings(FeedSettings):
    negative_amounts: Literal["stop", "drop", "reverse", "absolute"] = Field(
        "stop",
        description="What a minus sign does: stop the run, drop the row, swap the payer and the payee, or keep them "
        "and drop the sign.",
    )


class TransactionSettings(FeedSettings):
    money_out: Words = Field(
        (),
        description="The words of `direction` for money that leaves the account. Without it, the usual words are "
        "known.",
    )


class ExposureSettings(FeedSettings):
    closed: Words = Field(
        (),
        description="The statuses of a closed facility. Without it, the usual words for repaid and written off are "
        "known.",
    )


class Tables(Section):
    applications: TableSettings = Field(
        description="The requests for credit. It is the only table that a project must have."
    )
    firms: Annotated[tuple[FirmFeedSettings, ...], BeforeValidator(_feeds)] = Field(
        (),
        description="Figures about firms, such as statements or bureau scores. Write `[[tables.firms]]` for each of "
        "several feeds.",
    )
    payments: PaymentSettings | None = Field(None, description="Payments from one party to another.")
    transactions: TransactionSettings | None = Field(None, description="The lines of the firms' accounts.")
    exposures: ExposureSettings | None = Field(
        None, description="The loan tape, which lists each facility at every month's end."
    )
    links: ExtractSettings | None = Field(None, description="Owners and other ties between parties.")
    events: FeedSettings | None = Field(None, description="Dated events about firms, such as court cases.")
    defaults: FeedSettings | None = Field(None, description="Firms' defaults and cures.")
    aliases: ExtractSettings | None = Field(None, description="Other ids of firms, such as account numbers.")

    @property
    def given(self) -> dict[str, TableSettings]:
        """By the table's name, which for a feed about firms is the feed's own."""
        tables: dict[str, TableSettings] = {}
        for name, settings in self:
            if name == "firms":
                tables |= {feed.name: feed for feed in self.firms}
            elif settings is not None:
                tables[name] = settings
        return tables

    @field_validator("firms")
    @classmethod
    def _names_feeds_apart(cls, feeds: tuple[FirmFeedSettings, ...]) -> tuple[FirmFeedSettings, ...]:
        names = [feed.name for feed in feeds]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'two feeds are named `{twice[0]}`. Give each its own, as in `name = "bureau"`.')
        return feeds

    @model_validator(mode="after")
    def _names_sections(self) -> Self:
        for table, settings in self.given.items():
            settings._section = section_of(table)
        return self

    @model_validator(mode="after")
    def _maps_contract_columns(self) -> Self:
        for table, settings in self.given.items():
            known = contract_of(table).columns
            for name in settings.columns:
                if name == "booked":
                    raise ValueError(f"`booked` does not go in `{table}.columns`. Set {BOOKED_EXAMPLE}.")
                if name not in known:
                    raise ValueError(
                        f"unknown key `{name}` in `{table}.columns`. Did you mean `{nearest(name, known)}`? "
                        'Our name comes first, as in `date = "Approved"`.'
                    )
        return self
