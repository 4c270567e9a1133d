"""A private Prefect server for the length of one command.

Prefect's own temporary server starts only once a flow does, takes anyone's calls, and outlives a killed
command. This one starts while the command is still importing, needs a secret, and ends when its parent does.
"""

import asyncio
import atexit
import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import threading
import zlib
from contextlib import closing
from functools import cache
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from spillover.core.databases.schema_change import changed_aside
from spillover.core.databases.sqlite import require_sound
from spillover.core.project import Project
from spillover.flows.runtime.environment import log_file


@cache
def start(project: Project) -> None:
    """Call before importing Prefect. A server named in PREFECT_API_URL is used instead."""
    if os.environ.get("PREFECT_API_URL"):
        return
    home = project.state / "prefect"
    require_sound(
        home / "prefect.db",
        f"Delete {home}, which holds only past runs and the schedules, "
        "and run `spillover schedule` if you use them.",
    )
    secret = f"spillover:{secrets.token_hex(16)}"
    # Calls wait in this socket's queue until the server is ready.
    with socket.create_server(("127.0.0.1", 0)) as listener, log_file(project).open("a") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": secret},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        os.environ.update(
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=secret,
            PREFECT_API_REQUEST_TIMEOUT="180",
            NO_PROXY=",".join(filter(None, [os.environ.get("NO_PROXY"), "127.0.0.1"])),
        )
    # Registered first, so it runs after Prefect has sent its last events.
    atexit.register(server.communicate)


def _serve(descriptor: int) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    database = Path(os.environ["PREFECT_HOME"], "prefect.db")
    with FileLock(f"{database}.lock"):
        _update_schema(database)
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=True), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


def _update_schema(database: Path) -> None:
    """Create or migrate the database on a copy, since Prefect cannot finish a change that was interrupted."""
    # SQLite's `user_version` is a number. It records which release of Prefect last checked the schema.
    release = zlib.crc32(metadata.version("prefect").encode()) >> 1
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if connection.execute("PRAGMA user_version").fetchone() == (release,):
            return
    from prefect.server.database import provide_database_interface
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    with changed_aside(database) as draft:
        with temporary_database_config(AioSqliteConfiguration(f"sqlite+aiosqlite:///{draft}")):
            asyncio.run(provide_database_interface().create_db())
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute(f"PRAGMA user_version = {release}")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
