"""Who counts as a borrower in a book with no loan tape, and how many rows the portfolio model learns from."""

from pydantic import Field

from spillover.core.settings.base import Section


class BorrowerSettings(Section):
    # Columns of `applications`: the sum lent, and the term in months. Without them, the usual names are tried.
    amount: str = ""
    term: str = ""
    # How long a loan counts if it has no term.
    loan_months: int = Field(36, ge=1, le=600)
    # A book with more borrower-months than this is sampled.
    most_rows: int = Field(300_000, ge=1_000)
