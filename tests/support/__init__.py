"""What several folders of tests share."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from spillover.core.files import PARTIAL
from spillover.core.project import Project
from spillover.simulation import Scenario

LENDER = Scenario(firms=1500, months=30, seed=7)
# The day after the book's last.
AS_OF = LENDER.last_day + timedelta(days=1)
SPILLOVER = str(Path(sys.executable).with_name("spillover"))


def copy_project(project, folder):
    """Another worker may be reading a shared project, and its temporary files come and go meanwhile."""

    def copy_if_there(source, target):
        with suppress(FileNotFoundError):
            shutil.copy2(source, target)

    temporary = shutil.ignore_patterns(f"{PARTIAL}*", "scratch")
    shutil.copytree(project.root, folder, ignore=temporary, copy_function=copy_if_there)
    return Project.open(folder)


def spillover(*arguments, status=0, cwd=None, env=None):
    """Run the real command. With --json, give what it printed; otherwise the finished process."""
    done = subprocess.run(
        [SPILLOVER, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
    )
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done
