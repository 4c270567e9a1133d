"""The columns that each table must or may have, and how a lender's header finds them."""

import re
import unicodedata
from collections.abc import Container, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

# What a column's cells are read as. A `day` is a date among the lender's own columns, and is held as a number.
Type = Literal["id", "category", "number", "yes_no", "date", "day", "outcome", "status"]


@dataclass(frozen=True)
class Contract:
    columns: dict[str, Type]
    required: tuple[str, ...] = ()
    may_be_blank: tuple[str, ...] = ()
    # The columns that identify a row. If the table has the first, those that it has must be unique together.
    key: tuple[str, ...] = ()
    # The columns that name a firm or an outside party.
    parties: tuple[str, ...] = ("firm_id",)
    has_features: bool = True
    # The columns that may be blank at first and be filled in by a later delivery.
    filled_later: tuple[str, ...] = ()
    # The columns that figures come from, which are checked as features are: for new units, and for going blank.
    measured: tuple[str, ...] = ()

    def key_in(self, columns: Container[str]) -> list[str]:
        """The key of a table with these columns, or nothing if it has none."""
        return [name for name in self.key if name in columns and self.key[0] in columns]


CONTRACTS = {
    "applications": Contract(
        {
            "application_id": "id",
            "firm_id": "id",
            "date": "date",
            "default_date": "date",
            "default": "outcome",
            "booked": "status",
        },
        may_be_blank=("default_date", "default"),
        key=("application_id",),
        filled_later=("default_date", "default", "booked"),
    ),
    "firms": Contract(
        {"firm_id": "id", "date": "date", "period_end": "date"},
        required=("firm_id", "date"),
        may_be_blank=("period_end",),
        key=("firm_id", "date", "period_end"),
    ),
    "payments": Contract(
        {"payment_id": "id", "payer_id": "id", "payee_id": "id", "date": "date", "amount": "number"},
        required=("payer_id", "payee_id", "date", "amount"),
        key=("payment_id",),
        parties=("payer_id", "payee_id"),
        has_features=False,
        measured=("amount",),
    ),
    "transactions": Contract(
        {
            "transaction_id": "id",
            "account_id": "id",
            "date": "date",
            "amount": "number",
            "counterparty_id": "id",
            "code": "category",
            # These give `amount` its sign, and are not stored.
            "debit": "number",
            "credit": "number",
            "direction": "category",
        },
        required=("account_id", "date", "amount"),
        may_be_blank=("counterparty_id", "code"),
        # The two legs of a transfer may share an id.
        key=("transaction_id", "account_id"),
        parties=("account_id", "counterparty_id"),
        has_features=False,
        measured=("amount", "counterparty_id", "code"),
    ),
    "exposures": Contract(
        {
            "facility_id": "id",
            "firm_id": "id",
            "date": "date",
            "balance": "number",
            "limit": "number",
            "arrears": "number",
            "days_past_due": "number",
            "status": "category",
            "lgd": "number",
        },
        required=("facility_id", "firm_id", "date", "balance"),
        may_be_blank=("limit", "arrears", "days_past_due", "status", "lgd"),
        # Facilities may be numbered within each firm.
        key=("facility_id", "firm_id", "date"),
        measured=("balance", "limit", "arrears", "days_past_due", "status", "lgd"),
    ),
    "links": Contract(
        {
            "source_id": "id",
            "target_id": "id",
            "relation": "category",
            "date": "date",
            "end_date": "date",
            "weight": "number",
            "application_id": "id",
        },
        required=("source_id", "target_id", "relation", "date"),
        may_be_blank=("end_date", "weight", "application_id"),
        parties=("source_id", "target_id"),
        has_features=False,
        filled_later=("end_date",),
    ),
    "events": Contract(
        {"event_id": "id", "firm_id": "id", "date": "date"}, required=("firm_id", "date"), key=("event_id",)
    ),
    "defaults": Contract(
        {"firm_id": "id", "default_date": "date", "date": "date", "cure_date": "date"},
        required=("firm_id", "default_date"),
        may_be_blank=("date", "cure_date"),
        has_features=False,
        filled_later=("cure_date",),
    ),
    "aliases": Contract(
        {"alias_id": "id", "firm_id": "id", "date": "date"},
        required=("alias_id", "firm_id", "date"),
        key=("alias_id", "date"),
        has_features=False,
    ),
}


def is_firm_feed(table: str) -> bool:
    """Whether the table is `firms`, or one of several `[[tables.firms]]`, which go by their own names."""
    return table == "firms" or table not in CONTRACTS


def contract_of(table: str) -> Contract:
    return CONTRACTS.get(table, CONTRACTS["firms"])


def section_of(table: str) -> str:
    """What messages call the table's place in the settings."""
    return f"[tables.{table}]" if table in CONTRACTS else f"the [[tables.firms]] named `{table}`"


def column_name(header: str) -> str:
    """The one spelling of a header: " Gross Amount" and "GROSS_AMOUNT" are both `gross_amount`."""
    visible = re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\s_-]+", "_", visible.strip().casefold())


def squashed(word: str) -> str:
    """A word without its case and gaps, so that "P I F" is "pif" and "FirmID" is "firm_id"."""
    return column_name(word).replace("_", "")


def bare(word: str) -> str:
    """Only a word's letters and digits, without accents, for guessing what "Kundennr." or "Décision" means."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold())))


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    return next(iter(get_close_matches(name, sorted(known), n=1, cutoff=cutoff)), None)
