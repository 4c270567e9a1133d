"""A private Prefect server for the length of `spillover schedule`.

Prefect's own temporary server starts only once a flow does, takes anyone's calls, and outlives a killed
command. This one starts while the command is still importing, needs a secret, and ends when its parent does.
"""

import atexit
import os
import secrets
import socket
import subprocess
import sys
import threading
from functools import cache

from spillover.core.project import Project
from spillover.flows.runtime import prefect_database
from spillover.flows.runtime.environment import log_file


@cache
def start(project: Project) -> None:
    """Call before importing Prefect. A server named in PREFECT_API_URL is used instead."""
    if os.environ.get("PREFECT_API_URL"):
        return
    prefect_database.check(project)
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
    prefect_database.update_schema()
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=True), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
