"""The columns that MLflow's model takes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spillover.models.bundle import Bundle

# Each column's type in MLflow, its name, and whether it is required.
Inputs = list[tuple[str, str, bool]]


def inputs_of(bundle: "Bundle") -> Inputs:
    """Declared, not inferred: text for categories, and doubles for numbers so that a count may be null."""
    if bundle.spec.portfolio:
        return [("string", "firm_id", True)]
    read, types = bundle.spec.underived, bundle.inputs.types
    required = {column.name for column in (*read.numbers, *read.categories) if column.table == "applications"}
    # MLflow drops any column that is not named here, such as the declared links or a firm's newer figure.
    links = {"links": "category"} if bundle.spec.relations else {}
    return [
        ("double" if kind in ("number", "yes_no") else "string", name, name in required)
        for name, kind in (links | types).items()
    ]
