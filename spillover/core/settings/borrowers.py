"""Who counts as a borrower in a book with no loan tape, and how many rows the portfolio model learns from."""

from pydantic import Field

from spillover.core.settings.base import Section


class BorrowerSettings(Section):
    amount: str = Field(
        "",
        description="The column of `applications` with the sum lent. Without it, the usual names are tried.",
    )
    term: str = Field(
        "", description="The column with the term in months. Without it, the usual names are tried."
    )
    loan_months: int = Field(
        36, ge=1, le=600, description="For how many months a loan counts if it has no term."
    )
    most_rows: int = Field(
        300_000, ge=1_000, description="A book with more borrower-months than this is sampled."
    )
