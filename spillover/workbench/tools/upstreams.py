"""The servers behind the proxy: the team's, or the project's own, which start on their first request."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from spillover.core.project import Project
from spillover.flows.runtime.environment import log_file

# A server's first answer waits for its imports.
TIMEOUT = httpx.Timeout(180, connect=10)


class RemoteServer:
    def __init__(self, address: str, **options: Any) -> None:
        self._client = httpx.AsyncClient(base_url=address, timeout=TIMEOUT, **options)

    def client(self) -> httpx.AsyncClient:
        return self._client

    def close(self) -> None:
        """It goes on without us."""


class OwnServer:
    """A process of its own, so that its imports and queries never hold up the screens."""

    def __init__(self, project: Project, tool: str) -> None:
        self.project, self.tool = project, tool
        self._process: subprocess.Popen | None = None
        self._held = ExitStack()

    def client(self) -> httpx.AsyncClient:
        if not self._process or self._process.poll() is not None:
            self.close()
            self._start()
        return self._client

    def close(self) -> None:
        self._held.close()

    def _start(self) -> None:
        # Only this account can open the folder, so the server needs no password.
        folder = self._held.enter_context(TemporaryDirectory(prefix="spillover-"))
        address, module = f"{folder}/socket", f"{__package__}.own_servers"
        # Requests wait in this socket's queue until the server is ready.
        with socket.socket(socket.AF_UNIX) as listener, log_file(self.project).open("a") as log:
            listener.bind(address)
            listener.listen()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, self.tool, self.project.root, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._process = self._held.enter_context(process)
        transport = httpx.AsyncHTTPTransport(uds=address)
        self._client = httpx.AsyncClient(base_url="http://localhost", transport=transport, timeout=TIMEOUT)
