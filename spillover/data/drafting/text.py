"""A draft as the text of `spillover.toml`."""

import re
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spillover.core.contracts import is_firm_feed
from spillover.data.findings import as_toml

REASONS = {
    "columns": "Our name, then yours.",
    "date_format": "As the book shows. One day's applications may be too few to show it.",
    "categorical": "Codes that look like numbers.",
    "protected": "Never enter a model; used only for fairness figures.",
    "groups": "Firms that share one of these values form a group.",
    "static": "It has no dates, so it is taken to have always held. That may flatter the model.",
    "column_names": "The file has no header.",
    "closed": "A facility with one of these statuses has closed.",
    "ignore": "Never read as features. Add every column that was filled in or changed after the decision.",
}


@dataclass
class SettingsDraft:
    # By table, where each of several feeds about firms goes by its own name.
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    target: dict[str, Any] = field(default_factory=dict)
    benchmark: dict[str, str] = field(default_factory=dict)
    # Suggestions for `[features.derive]` and `[features.monotone]`, which are written as comments.
    ratios: dict[str, str] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)
    # What only the lender can know. The draft holds the likeliest answer, and `validate` will not ask again.
    questions: list[str] = field(default_factory=list)
    # What stops `validate` until a person settles it.
    needs: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)

    def settings(self, without: list[str]) -> dict[str, Any]:
        """As `spillover.toml` would be read, less some tables."""
        tables = {name: table for name, table in self.tables.items() if name not in without}
        feeds = [{"name": name, **tables.pop(name)} for name in list(tables) if is_firm_feed(name)]
        return {
            "tables": tables | {"firms": feeds},
            "target": self.target,
            "benchmark": self.benchmark or None,
        }


def draft_text(draft: SettingsDraft) -> str:
    templates = Environment(
        loader=PackageLoader("spillover.data"), undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["toml"] = as_toml
    # A comment ends at a line break, and TOML allows no other control character in one.
    templates.filters["comment"] = lambda text: re.sub(r"[\x00-\x1f\x7f]", " ", text)
    return templates.get_template("draft.toml").render(
        draft=draft, reasons=REASONS, feeds=list(filter(is_firm_feed, draft.tables))
    )
