"""A Python environment in which Spillover itself is not installed."""

import os
import sysconfig
import venv
from pathlib import Path


def environment_without_spillover(folder):
    """Makes a virtual environment that links to this one's libraries, and gives its `python`."""
    venv.create(folder, symlinks=True)
    theirs = Path(sysconfig.get_path("purelib", "venv", vars={"base": folder}))
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "spillover" not in library.name and library.name != "__pycache__":
            (theirs / library.name).symlink_to(library)
    return folder / "bin" / "python"


def plain_variables():
    """This process's environment variables, less those that change where Python looks for modules."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONSAFEPATH")}
