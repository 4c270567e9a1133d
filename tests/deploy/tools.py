"""Starts programs on loopback, and waits for them."""

import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
PATIENCE = 400
STALE = ("PREFECT_API_", "PREFECT_HOME", "PREFECT_LOGGING_", "PYTHONSAFEPATH")


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not on PATH")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@contextmanager
def running(command, out, env=None, **options):
    """Run it, with all that it prints in the file `out`, and end it with its children."""
    # Other tests in this process may have pointed Prefect at servers and folders of their own.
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


@contextmanager
def webhook():
    """Keeps what is posted to its `url` in `bodies`, and answers with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def compose_config(deploy):
    command = [program("docker-compose"), "--file", deploy / "compose.yaml", "--profile", "gpu", "config"]
    return subprocess.run(command, capture_output=True, text=True, env={})


def on_loopback(text, ports):
    """With the stack's hosts moved to loopback, and its ports as `ports` maps them."""
    text = re.sub(r"\b(postgres|redis|prefect|mlflow)(?=:\d{4}\b)|0\.0\.0\.0", "127.0.0.1", text)
    return re.sub(r"\b\d{4}\b", lambda found: str(ports.get(int(found[0]), found[0])), text)


@contextmanager
def proxy(deploy, ports):
    """Runs the real nginx.conf with its ports and paths moved. Gives a client that trusts its certificate."""
    text = on_loopback((deploy / "nginx.conf").read_text(), ports).replace("listen ", "listen 127.0.0.1:")
    text = text.replace("/tmp/", f"{deploy}/").replace("/run/secrets", str(deploy / "secrets"))
    (deploy / "moved.conf").write_text(text)
    # One process, which stays the user who can read the secrets.
    command = [program("nginx"), "-e", "stderr", "-c", deploy / "moved.conf", "-g", "master_process off;"]
    trust = ssl.create_default_context(cafile=deploy / "secrets" / "tls.crt")
    with running(command, deploy / "nginx.out") as process:
        wait_for((deploy / "nginx.pid").exists, process)
        with httpx.Client(verify=trust, trust_env=False, timeout=120) as client:
            yield client
