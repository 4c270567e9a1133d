"""On macOS, torch, XGBoost and Faiss each load their own OpenMP, and one crashes on another's threads."""

import os
import sys


def avoid_openmp_clash() -> None:
    """With one thread, none of them starts a pool. They read these variables when they are imported."""
    if sys.platform == "darwin":
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
