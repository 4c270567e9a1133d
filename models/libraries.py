"""The versions of the libraries that a model's numbers depend on."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

LIBRARIES = (
    "spillover", "numpy", "pandas", "scipy", "scikit-learn", "torch", "torch-geometric", "xgboost", "xgboost-cpu",
    "optbinning", "faiss-cpu", "feast", "duckdb", "great-expectations", "mlflow", "prefect",
)  # fmt: skip


@cache
def library_versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found
