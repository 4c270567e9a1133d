"""The applications' sample weight and benchmark score: numbers that are stored and are never features."""

from spillover.core.contracts import column_name
from spillover.core.settings import Settings


def set_aside(settings: Settings) -> dict[str, str]:
    """The column of each role that the settings give one: `weight` and `benchmark`."""
    named = {"weight": settings.target.weight, "benchmark": settings.benchmark and settings.benchmark.column}
    return {role: column_name(header) for role, header in named.items() if header}
