"""Finds programs, starts them on loopback, and waits for them."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.tiers import require_system_tier

PATIENCE = 400
# Other tests in this process may have pointed Prefect at servers and folders of their own.
STALE = ("PREFECT_API_", "PREFECT_HOME", "PREFECT_LOGGING_", "PYTHONSAFEPATH")
# Where Debian puts servers, off a user's PATH.
DEBIAN = ["/usr/sbin", *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)]


def program(*names):
    """The path of the first of these that is installed. Without one the test skips, except in CI."""
    require_system_tier(names[0])
    path = os.pathsep.join([*os.get_exec_path(), *DEBIAN])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def ports_in_a_row(count):
    """Below the range from which the system gives out ports, so that no connection takes one meanwhile."""
    while True:
        first = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), ExitStack() as stack:
            for port in (ports := range(first, first + count)):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports


def free_port():
    return free_ports(1)[0]


@contextmanager
def running(command, out, env=None, **options):
    """Run it, with all that it prints in the file `out`, and end it with its children."""
    require_system_tier("a server")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(STALE)}
    with out.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            env=inherited | (env or {}),
            stdout=file,
            stderr=file,
            start_new_session=True,
            **options,
        )
    process.out = out
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        ended = process and process.poll() is not None
        assert time.monotonic() < deadline and not ended, process.out.read_text() if process else "timed out"
        time.sleep(0.5)


def answers(url):
    try:
        return httpx.get(url, trust_env=False, timeout=30).is_success
    except httpx.TransportError:
        return False


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def ask_prefect(client, method, path, body=None):
    """Prefect's server answers 503 while its SQLite is busy, and expects to be asked again, as its own client does."""

    def ask():
        answer = client.request(method, path, json=body)
        return answer.status_code != 503 and answer

    return eventually(ask).raise_for_status().json()
