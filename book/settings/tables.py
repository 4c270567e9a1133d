"""Where the lender's tables are, how they were saved, and what counts as a default."""

from datetime import date

from pydantic import Field

from book.settings.base import Section


class TableSettings(Section):
    path: str
    columns: dict[str, str] = Field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class Tables(Section):
    applications: TableSettings
    firms: TableSettings | None = None
    payments: TableSettings | None = None
    links: TableSettings | None = None
    events: TableSettings | None = None


class Target(Section):
    horizon_months: int = Field(12, ge=1, le=360)
    bad: tuple[str, ...] = ()
    good: tuple[str, ...] = ()
    outcomes_through: date | None = None
