"""How a model's training book was read, so that an application is read alike wherever it comes from."""

from dataclasses import dataclass, field, replace

from spillover.core.contracts import Type
from spillover.core.settings.table import TableSettings
from spillover.core.settings.tables import Tables
from spillover.data.tables import Schema


@dataclass(frozen=True)
class InputSchema:
    """Saved with the model. Files, DataFrames, requests and MLflow's model all read applications by it."""

    # Every column that an application may bring.
    types: dict[str, Type]
    # By column, the lender's own words for "no value", such as -999.
    missing: dict[str, list[str]] = field(default_factory=dict)
    # By column, the decimal mark that the training files had, where they showed one.
    decimals: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, schema: Schema, tables: Tables | None = None, decimals: dict[str, dict[str, str]] | None = None
    ) -> "InputSchema":
        """For a book that was read with the settings `tables`. `decimals` is by table and column."""
        types: dict[str, Type] = {"application_id": "id", "firm_id": "id", "date": "date"}
        homes = {name: ("applications", name) for name in types}
        # An application may also bring any feed's column, under the feature's name.
        for table in schema.record_tables:
            columns = schema.of(table)
            for column, kind in columns.features.items():
                name = schema.name_of(table, column)
                plain: Type = "day" if column in columns.dates else kind
                types.setdefault(name, "yes_no" if column in columns.yes_no else plain)
                homes.setdefault(name, (table, column))
        given, decimals = tables.given if tables else {}, decimals or {}
        missing = {
            name: list(given[home].missing_in(column))
            for name, (home, column) in homes.items()
            if home in given
        }
        return cls(
            types,
            {name: words for name, words in missing.items() if words},
            {
                name: decimals[home][column]
                for name, (home, column) in homes.items()
                if column in decimals.get(home, ())
            },
        )

    def with_column(self, name: str, kind: Type) -> "InputSchema":
        return replace(self, types=self.types | {name: kind})

    def settings(self, tables: Tables) -> TableSettings:
        """Today's settings for the applications' files, with training's words for "no value" added.

        A code that has left spillover.toml since must not become a figure to a model that never saw it as one.
        """
        today, missing = tables.applications, dict(tables.applications.missing_by_column)
        for name, words in self.missing.items():
            if added := [word for word in words if word not in today.missing_in(name)]:
                missing[name] = (*missing.get(name, ()), *added)
        return today.model_copy(update={"missing": missing})
