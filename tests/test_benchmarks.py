import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.integration
def test_every_benchmark_imports():
    """They take too long to run here, but a renamed module or class should not go unnoticed."""
    # AutoGluon's runs in an environment of its own.
    names = sorted({path.stem for path in BENCHMARKS.glob("*.py")} - {"automl"})
    script = f"import {', '.join(names)}"
    script = f"import sys; sys.path.insert(0, {str(BENCHMARKS)!r}); {script}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
