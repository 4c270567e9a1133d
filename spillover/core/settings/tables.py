"""The lender's tables, and the settings that only some kinds of table have."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spillover.core.contracts import CONTRACTS, contract_of, nearest, section_of
from spillover.core.settings.base import Section
from spillover.core.settings.table import TableSettings, Words

BOOKED_EXAMPLE = '`booked = { column = "status", values = ["drawn"] }` under [target]'

# A feed's name also names its stored files, and may be the first part of its features' names.
RESERVED_NAMES = (
    *(table for table in CONTRACTS if table != "firms"),
    *("snapshots", "history", "network", "neighbours", "group", "period", "members", "hub"),
    *("derived", "figures", "online", "spillover"),
)


class FeedSettings(TableSettings):
    lag_days: int | None = Field(
        None,
        ge=0,
        le=3650,
        description="Rows count as learned this many days after their `date`. Giving 0 says that they were known on "
        "the day.",
    )

    @property
    def lag(self) -> int | None:
        return self.lag_days


class ExtractSettings(FeedSettings):
    static: bool = Field(False, description="The table has no dates, and is taken to have always held.")

    @property
    def is_static(self) -> bool:
        return self.static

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
