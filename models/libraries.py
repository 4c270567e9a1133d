"""The versions of the libraries that a model's numbers depend on."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

LIBRARIES = (
    "spillover", "numpy", "pandas", "scipy", "scikit-learn", "torch", "torch-geometric", "xgboost", "xgboost-cpu",
    "optbinning", "faiss-cpu", "feast", "duckdb", "great-expectations", "mlflow", "prefect",
)  # fmt: skip


@cache
def library_versions() -> dict[str, str]:
    """The CPU and GPU builds of one release, such as torch's `+cpu` or `xgboost-cpu`, count as the same."""
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name.removesuffix("-cpu")] = version(name).partition("+")[0]
    return found
