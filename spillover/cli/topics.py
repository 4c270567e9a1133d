"""The commands by topic, in the order in which a lender needs them. `--help` and the reference follow it."""

from typing import Any

from typer.core import TyperGroup

TOPICS = {
    "Try it on simulated data": ("demo", "simulate"),
    "Read your data": ("init", "validate", "refresh", "export-table", "export-graph"),
    "Train models": ("retrain", "recalibrate", "compare", "tune"),
    "Review and approve a version": (
        "status",
        "gate",
        "promote",
        "reject",
        "rollback",
        "audit",
        "export-rows",
    ),
    "Decide applications": ("score", "serve", "cutoff", "reasons", "replay"),
    "Follow your borrowers": (
        "rate",
        "watchlist",
        "explain",
        "portfolio",
        "stress",
        "ratings",
        "export-curves",
    ),
    "Monitor": ("monitor", "ui"),
    "Operate": ("schedule", "services", "bento", "clean", "repair", "erase"),
}


class ByTopic(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for topic, names in TOPICS.items():
            with formatter.section(topic):
                # Each first sentence is shown whole, and wraps.
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )
