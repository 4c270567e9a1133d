"""Many callers at once, from one thread with ready-made requests, since the client shares the server's cores."""

import json
import selectors
import socket
import time
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import psutil

WARM_SECONDS = 1


@dataclass(frozen=True)
class Load:
    per_second: float
    p50_ms: float
    p99_ms: float
    # Of the server with all its workers, for each decision.
    cpu_ms: float


def under_load(port: int, pid: int, token: str, rows: list[dict], callers: int, seconds: float) -> Load:
    """Each caller keeps its connection, and sends one application as soon as it has its last answer."""
    requests, selector = cycle([_request(token, row) for row in rows]), selectors.DefaultSelector()
    sent, received, times = {}, {}, []

    def send(caller: socket.socket) -> None:
        sent[caller], received[caller] = time.perf_counter(), b""
        caller.sendall(next(requests))

    def call_for(seconds: float) -> float:
        began = time.perf_counter()
        while time.perf_counter() - began < seconds:
            for key, _ in selector.select():
                piece = (caller := key.data).recv(65536)
                assert piece, "the server closed a connection"
                received[caller] += piece
                if _is_whole(received[caller]):
                    times.append(time.perf_counter() - sent[caller])
                    send(caller)
        return time.perf_counter() - began

    for _ in range(callers):
        caller = socket.create_connection(("127.0.0.1", port))
        selector.register(caller, selectors.EVENT_READ, caller)
        send(caller)
    call_for(WARM_SECONDS)
    times.clear()
    before = _cpu_seconds(pid)
    took = call_for(seconds)
    cpu = _cpu_seconds(pid) - before
    for caller in sent:
        caller.close()
    return Load(len(times) / took, *np.percentile(times, [50, 99]) * 1000, cpu / len(times) * 1000)


def _request(token: str, row: dict) -> bytes:
    body = json.dumps({"applications": [row]})
    head = f"POST /score HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def _is_whole(answer: bytes) -> bool:
    head, ended, body = answer.partition(b"\r\n\r\n")
    if not ended or len(body) < int(head.lower().partition(b"content-length:")[2].split()[0]):
        return False
    assert head.startswith(b"HTTP/1.1 200"), answer
    return True


def _cpu_seconds(pid: int) -> float:
    server = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))
