"""Reads and runs the files of deploy/, with no container engine."""

import re
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.processes import ports_in_a_row, program, running, wait_for

ROOT = Path(__file__).parents[2]


def compose_config(deploy):
    command = [program("docker-compose"), "--file", deploy / "compose.yaml", "--profile", "gpu", "config"]
    return subprocess.run(command, capture_output=True, text=True, env={})


def in_a_row(*firsts):
    """Free ports for the workbench and its three tools, from each of `firsts`."""
    wanted = [first + step for first in firsts for step in range(4)]
    return dict(zip(wanted, ports_in_a_row(len(wanted)), strict=True))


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
