"""Spillover from Python: `spillover.Lender("my-project")`. The commands do the same from a shell."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spillover.core.errors import InputError
from spillover.core.openmp import avoid_openmp_clash
from spillover.core.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from spillover.features.dataset.examples import Examples
    from spillover.lender import Lender
    from spillover.models.base import Labelled, Model, option
    from spillover.models.own.checks import check_model

__all__ = ["Examples", "InputError", "Labelled", "Lender", "Model", "check_model", "option"]

# These import pandas and the models, which `spillover --help` must not wait for.
_MODULES = {
    "Lender": "lender",
    "Examples": "features.dataset.examples",
    **dict.fromkeys(("Labelled", "Model", "option"), "models.base"),
    "check_model": "models.own.checks",
}

switch_off_telemetry()
avoid_openmp_clash()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'spillover' has no attribute {name!r}")
    return getattr(import_module(f"spillover.{_MODULES[name]}"), name)
