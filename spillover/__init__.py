"""Spillover from Python: `spillover.Lender("my-project")`. The commands do the same from a shell."""

import importlib
import sys
from pathlib import Path

_PACKAGES = ("book", "features", "models", "serving", "monitoring", "flows")


def _import_our_packages() -> None:
    """A notebook searches its own folder first, and a modeller's folder often has a `models.py`."""
    home = Path(__file__).resolve().parents[1]
    sys.path.insert(0, str(home))
    try:
        for name in _PACKAGES:
            found = getattr(importlib.import_module(name), "__file__", None)
            if found is None or Path(found).resolve() != home / name / "__init__.py":
                raise ImportError(
                    f"Spillover has a package `{name}`, and yours is already imported. Rename yours."
                )
    finally:
        sys.path.remove(str(home))


_import_our_packages()

from book.errors import InputError  # noqa: E402
from spillover.lender import Lender  # noqa: E402

__all__ = ["InputError", "Lender"]
