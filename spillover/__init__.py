"""Spillover from Python: `spillover.Lender("my-project")`. The commands do the same from a shell."""

from typing import TYPE_CHECKING, Any

from spillover.core.errors import InputError
from spillover.core.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from spillover.lender import Lender

__all__ = ["InputError", "Lender"]

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    # `Lender` imports pandas and the models, which `spillover --help` must not wait for.
    if name != "Lender":
        raise AttributeError(f"module 'spillover' has no attribute {name!r}")
    from spillover.lender import Lender

    return Lender
