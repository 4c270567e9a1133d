"""Runs and measures the real `spillover` command, of this checkout or of a release."""

import json
import os
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
# Each side uses its own Prefect database, and keeps its bytecode as an installed package does.
LEFT_OUT = ("PYTHONPATH", "PREFECT_API_URL", "PYTHONDONTWRITEBYTECODE")


def run(release, project, *arguments, **variables):
    """Gives its figures, and what it printed. `release` is a `spillover` executable, or a checkout that then runs
    on this environment's libraries. The peak is that of the command's largest process.
    """
    own = {name: value for name, value in os.environ.items() if name not in LEFT_OUT} | variables
    command, as_json = [str(release)], "--help" not in arguments
    if release.is_dir():
        # The command's module differs between releases.
        scripts = tomllib.loads((release / "pyproject.toml").read_text())["project"]["scripts"]
        module, function = scripts["spillover"].split(":")
        command = [sys.executable, "-P", "-c", f"from {module} import {function}; {function}()"]
        own["PYTHONPATH"] = str(release)
    command += [*map(str, arguments), *["--json"] * as_json]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=project, env=own) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    figures = {
        "seconds": time.perf_counter() - started,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "GB": usage.ru_maxrss * 1024 / 1e9,
    }
    return figures, json.loads(output) if as_json else {}


def in_child(function, *arguments):
    """A command's peak memory starts from its parent's, so the parent stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()
