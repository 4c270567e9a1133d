"""One application over HTTP, beside an empty endpoint and the plain way: `python benchmarks/serving_latency.py WORK`.

The three servers are called in turns of a few requests, so that whatever else the machine does hits them alike.
Then Spillover alone has one caller and 32, likewise in turns.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import serving_plain
from serving_books import HUB_CUSTOMERS, LARGE, command_line, newest, project_of
from serving_callers import under_load
from tabulate import tabulate

APPLICANTS, TURNS = 300, 40
# Requests in each turn. The plain way is too slow for as many.
CALLS = {"empty": 25, "spillover": 25, "plain": 3}
# With how many applications each is called.
ROUTES = [("/score", 100), ("/score", 1000), ("/explain", 1), ("/explain", 20)]
ROUTES += [(route, 0) for route in ("/openapi.json", "/metrics", "/readyz")]
TOKENS = {name: secrets.token_hex(24) for name in ("SPILLOVER_API_TOKEN", "SPILLOVER_EXPLAIN_TOKEN")}
HEADER = [
    "Simulated book",
    "Empty, p50 / p99 ms",
    "Spillover, p50 / p99 ms",
    "Times the empty p50",
    "Plain way, p50 ms",
]
# How many callers, how often each number has its turn, and for how many seconds.
CALLERS, ROUNDS, SECONDS = (1, 32), 3, 6
LOAD_HEADER = ["Firms", "Callers", "A second", "Times one caller", "p50 ms", "p99 ms", "Server CPU ms each"]


@contextmanager
def started(*command: object) -> Iterator[tuple[HTTPConnection, int]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=os.environ | TOKENS) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            yield HTTPConnection(url.removeprefix("http://")), server.pid
        finally:
            server.terminate()


def call(server: HTTPConnection, rows: list[dict], route: str = "/score") -> tuple[float, bytes]:
    body = json.dumps({"applications": rows}).encode() if rows else None
    token = TOKENS["SPILLOVER_EXPLAIN_TOKEN" if route == "/explain" else "SPILLOVER_API_TOKEN"]
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    began = time.perf_counter()
    server.request("POST" if rows else "GET", route, body, headers)
    answer = server.getresponse()
    content = answer.read()
    took = time.perf_counter() - began
    assert answer.status == 200, content
    return took * 1000, content


def measure(name: str, servers: dict[str, HTTPConnection], rows: list[dict]) -> list[str]:
    for row in islice(cycle(rows), 20):
        found = {kind: json.loads(call(server, [row])[1]) for kind, server in servers.items()}
        ours, plain = (found[kind]["scores"][0]["pd"] for kind in ("spillover", "plain"))
        assert abs(ours - plain) < 1e-4, f"the plain way gives {plain}, and Spillover {ours}"
    times: dict[str, list[float]] = {kind: [] for kind in servers}
    queues = {kind: cycle(rows) for kind in servers}
    for _ in range(TURNS):
        for kind, server in servers.items():
            times[kind] += [call(server, [row])[0] for row in islice(queues[kind], CALLS[kind])]
    empty, ours, plain = (np.percentile(times[kind], [50, 99]) for kind in CALLS)
    return [
        name,
        "{:.2f} / {:.1f}".format(*empty),
        "{:.1f} / {:.1f}".format(*ours),
        "{:.1f} / {:.1f}".format(*ours / empty[0]),
        f"{plain[0]:.0f} ({plain[0] / ours[0]:.0f} times)",
    ]


def callers(port: int, pid: int, rows: list[dict]) -> list[list[float]]:
    """Each figure is the median of the rounds. The kernel deals the connections to the workers anew in each."""
    token = TOKENS["SPILLOVER_API_TOKEN"]
    rounds = [
        [astuple(under_load(port, pid, token, rows, n, SECONDS)) for n in CALLERS] for _ in range(ROUNDS)
    ]
    medians = np.median(rounds, axis=0)
    return [[n, rate, rate / medians[0, 0], *rest] for n, (rate, *rest) in zip(CALLERS, medians, strict=True)]


def other_routes(server: HTTPConnection, rows: list[dict]) -> dict[str, float]:
    medians = {}
    for route, count in ROUTES:
        queue = cycle(rows)
        times = [call(server, list(islice(queue, count)), route)[0] for _ in range(11)]
        medians[f"{route} of {count:,}" if count else route] = float(np.median(times))
    return medians


def main() -> None:
    (work, lenders), table, loads, routes = command_line(), [], [], []
    for lender in lenders:
        project = project_of(lender, work)
        rows = newest(project, lender, APPLICANTS)
        with ExitStack() as stack:
            store = Path(stack.enter_context(TemporaryDirectory(dir=work)))
            serving_plain.materialise(project, rows, store)
            spillover = Path(sys.executable).with_name("spillover")
            commands = {
                "empty": [sys.executable, serving_plain.__file__, "empty"],
                "spillover": [spillover, "serve", "--port", 0, "--project", project.root, "--json"],
                "plain": [sys.executable, serving_plain.__file__, "plain", project.root, store],
            }
            running = {kind: stack.enter_context(started(*command)) for kind, command in commands.items()}
            servers = {kind: connection for kind, (connection, _) in running.items()}
            table.append(measure(f"{lender.firms:,} firms", servers, rows[:-1]))
            if lender is LARGE:
                table.append(
                    measure(f"the same, a firm with {HUB_CUSTOMERS:,} customers", servers, rows[-1:])
                )
            routes.append({"firms": lender.firms} | other_routes(servers["spillover"], rows))
            loads += [
                [lender.firms, *row]
                for row in callers(servers["spillover"].port, running["spillover"][1], rows[:-1])
            ]
    print(tabulate(table, HEADER, "github", disable_numparse=True))
    print("", tabulate(loads, LOAD_HEADER, "github", ".1f"), sep="\n")
    print("\nOther routes, p50 ms", tabulate(routes, "keys", "github", ".1f"), sep="\n")


if __name__ == "__main__":
    main()
