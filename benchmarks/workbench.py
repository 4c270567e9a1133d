"""Starts `spillover ui` on a project, and times each screen's first answer and its later ones.

python benchmarks/workbench.py PROJECT             # such as WORK/218000-48/rated, which rating.py leaves
python benchmarks/workbench.py PROJECT --stress    # again while a stress test runs, which is then stopped

It follows the screens' links, so it finds every screen that the project has something for. Addresses with the same path
and the same names in their query count as one screen. Later answers are for other addresses of it, such as other firms,
where there are any. A time is the server's, from the request to the last byte, and leaves out the browser's drawing.
"""

import argparse
import html
import json
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import pandas as pd
from commands import HERE

LATER = 5
# No link leads to what a form asks for.
TYPED = ["/firms?q=G0001234", "/portfolio/watchlist?q=customer&rule=pd"]
# A table's order, page and filters make no new screen.
INCIDENTAL = {"sort", "descending", "page", "month", "since", "rule"}
# Static files, stored reports, and the page of the stress test that is running.
NO_SCREEN = re.compile(r"/static/|.*\.html$|/firms/stress/latest")


@contextmanager
def workbench(project):
    command = [sys.executable, "-c", "from spillover.cli.main import main; main()"]
    command += ["ui", "--port", "0", "--json", "--project", str(project)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=HERE) as server:
        try:
            printed = ""
            while not printed.rstrip().endswith("}"):
                printed += server.stdout.readline() or sys.exit("ui did not start")
            started = json.loads(printed)
            headers = {"Authorization": f"Bearer {started['token']}"}
            with httpx.Client(
                base_url=started["home"], headers=headers, timeout=120, trust_env=False
            ) as client:
                yield client
        finally:
            server.send_signal(signal.SIGINT)


def screen_of(address):
    parts = urlsplit(address)
    return " ".join([parts.path, *sorted(dict(parse_qsl(parts.query)).keys() - INCIDENTAL)])


def timed(client, address):
    started = time.perf_counter()
    answer = client.get(address, follow_redirects=True).raise_for_status()
    return time.perf_counter() - started, answer


def crawl(client):
    """Each screen's first time, and the addresses that were seen of it."""
    first, addresses, waiting = {}, {}, ["/", *TYPED]
    while waiting:
        address = waiting.pop(0)
        addresses.setdefault(screen := screen_of(address), {})[address] = None
        if screen not in first:
            first[screen], answer = timed(client, address)
            links = [html.unescape(link) for link in re.findall(r'href="(/[^"#]*)', answer.text)]
            waiting += [link for link in links if not NO_SCREEN.match(link)]
            if screen.startswith("/portfolio/watchlist"):
                # The first firm that the crawl meets may have no move to explain, and these are borrowers.
                waiting += [link.replace("?", "/movement?") for link in links if link.startswith("/firm?")]
    return first, {screen: list(of) for screen, of in addresses.items()}


def later(client, addresses):
    return [timed(client, addresses[turn % len(addresses)])[0] for turn in range(1, LATER + 1)]


def measure(project, wait, stress):
    with workbench(project) as client:
        time.sleep(wait)
        first, addresses = crawl(client)
        times = {screen: later(client, of) for screen, of in addresses.items()}
        table = pd.DataFrame({"first": first})
        table["later, median"] = {screen: statistics.median(of) for screen, of in times.items()}
        table["later, slowest"] = {screen: max(of) for screen, of in times.items()}
        if stress:
            firm = dict(parse_qsl(urlsplit(addresses["/firm id"][0]).query))["id"]
            client.post("/firms/stress", data={"firm": firm}, follow_redirects=True).raise_for_status()
            table["during a stress, slowest"] = {
                screen: max(later(client, of)) for screen, of in addresses.items()
            }
            if "Refresh" not in client.get("/firms/stress/latest").headers:
                print("The stress test ended before the last screen was timed.")
    print(f"Seconds. The first request came {wait:g} s after `ui` printed its link.")
    print(table.sort_index().round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("project", type=Path)
    parser.add_argument("--wait", type=float, default=10, help="seconds before the first request")
    parser.add_argument("--stress", action="store_true")
    given = parser.parse_args()
    measure(given.project.resolve(), given.wait, given.stress)
