"""The real servers, on loopback, each in a folder that goes when it does."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psutil

from tests.support.processes import eventually, free_port, program

SECONDS = 300
# Punctuation that a hand-split connection string could not hold.
PASSWORD = "s3cret,p@ss/word"
RAY_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # Despite its name, this is what keeps Ray on loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Other tests are using the machine's memory, and Ray would end its workers for it.
    "RAY_memory_monitor_refresh_ms": "0",
}


class Server:
    def __init__(self, command, url, answers, stop_with=signal.SIGTERM, **options):
        self.command, self.url, self.answers = list(map(str, command)), url, answers
        self.stop_with, self.options = stop_with, options

    def start(self):
        self.process = subprocess.Popen(self.command, start_new_session=True, **self.options)
        eventually(self._ready, SECONDS)

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, self.stop_with)
        self.process.wait(SECONDS)

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.stop()

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _ready(self):
        assert self.process.poll() is None, f"{self.command[0]} ended"
        with suppress(Exception):
            self.answers()
            return True
        return False


@contextmanager
def postgres():
    import psycopg

    port, initdb = free_port(), program("initdb")
    url = f"postgresql://lender:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
    with TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        create = [
            initdb,
            f"{folder}/data",
            "-U",
            "lender",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run([*create, "--no-sync", f"--pwfile={folder}/password"], check=True, **user)
        command = [program("postgres"), "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with Server(
            command, url, lambda: psycopg.connect(url).close(), signal.SIGINT, **user
        ).running() as up:
            yield up


@contextmanager
def redis():
    from redis import Redis

    port = free_port()
    url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/0"
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", PASSWORD]
    with TemporaryDirectory() as folder, Redis.from_url(url) as client:
        server = Server([*command, "--save", ""], url, client.ping, cwd=folder)
        server.client = client
        with server.running():
            yield server


@contextmanager
def s3():
    """Each folder in the server's `folder` is a bucket, and its `environment` leads a client to it."""
    port, secret = free_port(), "s3cret/key+of+the+store"
    with TemporaryDirectory() as folder:
        command = [
            program("rclone"),
            "serve",
            "s3",
            folder,
            "--addr",
            f"127.0.0.1:{port}",
            "--config",
            os.devnull,
        ]
        server = Server(
            [*command, "--auth-key", f"lender,{secret}", "--dir-cache-time", "0s"],
            f"http://127.0.0.1:{port}",
            lambda: socket.create_connection(("127.0.0.1", port)).close(),
        )
        server.folder = Path(folder)
        server.environment = {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "lender",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            # No client may look for other credentials, at a cloud's metadata address or in the user's files.
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        with server.running():
            yield server


@contextmanager
def mlflow():
    import httpx

    port = free_port()
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
        command += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
        server = Server(
            [*command, "--artifacts-destination", f"{folder}/artifacts"],
            f"http://lender:{quote(PASSWORD, safe='')}@127.0.0.1:{port}",
            lambda: httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).raise_for_status(),
            signal.SIGKILL,
            cwd=folder,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        )
        server.artifacts = Path(folder, "artifacts")
        with server.running():
            yield server


class RayNode:
    def __init__(self, folder, *ports):
        self.process = psutil.Popen(
            [sys.executable, Path(__file__).with_name("ray_node.py"), folder, *map(str, ports)],
            env=os.environ | RAY_SWITCHES | {"PREFECT_HOME": f"{folder}/prefect"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def processes(self):
        return [self.process, *self.process.children(recursive=True)] if self.process.poll() is None else []

    def kill(self):
        """As a power cut would."""
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


@contextmanager
def ray_cluster():
    """Gives the head, the other node, the address for a program on a node, and that for one elsewhere."""
    port, client_port = free_port(), free_port()
    # Short, since Ray keeps sockets in it.
    with (
        TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder,
        ExitStack() as stack,
    ):
        nodes = []
        for ports in ((port, client_port), (port,)):
            nodes.append(node := RayNode(folder, *ports))
            stack.callback(node.kill)
            assert b"ready\n" in iter(node.process.stdout.readline, b""), "a Ray node did not start"
        yield *nodes, f"127.0.0.1:{port}", f"ray://127.0.0.1:{client_port}"
