"""Has a release write the simulated project that the upgrade tests open, and packs it beside this file.

    git worktree add ../release COMMIT && make -C ../release setup
    ../release/.venv/bin/python tests/upgrade/write_project.py

It uses only the release's public interface, so that it runs unchanged on later ones. MLflow and Prefect
store absolute paths, so the project is written at a path that says nothing about the machine.
"""

import getpass
import json
import lzma
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import httpx
import pandas as pd

import spillover

HERE, FOLDER = Path(__file__).resolve().parent, Path("/srv/lender")
# Small, with a downturn throughout so that each window has defaults.
SIMULATION = ["--bank", "--csv", "--firms", "220", "--months", "20", "--seed", "10"]
SIMULATION += ["--contagion", "3", "--downturn-month", "0", "--loans-per-firm", "3"]
# The book runs to the end of August 2019, which is left for the next release to refresh into.
TRAINED_AS_OF, REFRESHED_AS_OF, NEXT_AS_OF = "2019-07-01", "2019-08-01", "2019-09-01"
MODELS = ["logistic", "scorecard", "random-forest", "xgboost", "dnn", "xgboost-graph"]
MODELS += ["rgcn", "fusion", "homophily-gat", "mixr", "hg-dra", "blend"]
SETTINGS = """
[split]
validation_from = 2018-08-01
test_from = 2018-10-01

[schedule]
retrain = "30 5 3 * *"
timezone = "Europe/Paris"
"""
BY, REASON, TOKEN = "model risk", "a drill", "only-for-this-script"


def main() -> None:
    command("simulate", FOLDER, *SIMULATION)
    os.chdir(FOLDER)
    settings = Path("spillover.toml")
    settings.write_text(settings.read_text().replace("horizon_months = 12", "horizon_months = 6") + SETTINGS)
    lender, rows = spillover.Lender(FOLDER), applications()
    for model in MODELS:
        lender.retrain(TRAINED_AS_OF, model)
    lender.promote(MODELS.index("xgboost-graph") + 1, BY, REASON)
    with endpoint() as client:
        decisions = decide(client, rows)
        lender.promote(MODELS.index("fusion") + 1, BY, REASON)
        command("rollback", "--by", BY, "--reason", REASON)
        lender.promote(MODELS.index("blend") + 1, BY, REASON)
        command("recalibrate", "--default-rate", "0.03", "--by", BY)
        lender.refresh(REFRESHED_AS_OF)
    with endpoint() as client:
        decisions += decide(client, rows)
    monitored = command("monitor", "--as-of", REFRESHED_AS_OF)
    deployed, status = command("schedule"), lender.status()
    rows.to_csv("to-score.csv", index=False)
    scores = {
        found["version"]: json.loads(
            lender.score("to-score.csv", found["version"]).to_json(orient="records", double_precision=15)
        )
        for found in status["versions"]
    }
    expected = {"next_as_of": NEXT_AS_OF, "status": status, "audit": command("audit"), "scores": scores}
    expected |= {"decisions": decisions, "monitored": monitored, "deployed": deployed}
    Path("expected.json").write_text(json.dumps(expected, default=str))
    pack(HERE / f"{version('spillover')}.tar.xz")
    shutil.rmtree(FOLDER)


def command(*arguments: object) -> dict:
    program = Path(sys.executable).with_name("spillover")
    return json.loads(subprocess.check_output([program, *map(str, arguments), "--json"]))


def applications() -> pd.DataFrame:
    """Applications of several months, then the cases that take other paths through scoring."""
    book = pd.read_csv("applications.csv")
    known = book[book["date"] < REFRESHED_AS_OF].sort_values(["date", "application_id"])
    rows = pd.concat([known.iloc[:: len(known) // 6], known.tail(12)]).drop_duplicates().assign(links=None)
    defaults, links = pd.read_csv("defaults.csv"), pd.read_csv("links.csv")
    failed = (
        defaults.loc[defaults["date"] < TRAINED_AS_OF].groupby("firm_id").last().query("cure_date.isna()")
    )
    owner = links.loc[links["target_id"].isin(failed.index), "source_id"].iloc[0]
    last = rows.iloc[-1].to_dict()

    def declared(firm: str) -> dict:
        link = {"source_id": owner, "target_id": firm, "relation": "owner", "weight": 0.6}
        return {"firm_id": firm, "links": json.dumps([link])}

    cases = {
        "unknown-firm": {"firm_id": "F-new"},
        "new-firm-with-owner": declared("F-new"),
        "known-firm-with-owner": declared(last["firm_id"]),
        "in-default": {"firm_id": failed.index[0]},
        "blank-amount": {"amount": None},
        "unseen-product": {"product": "barter"},
    }
    special = pd.DataFrame([last | {"application_id": name} | changes for name, changes in cases.items()])
    return pd.concat([rows, special], ignore_index=True)


@contextmanager
def endpoint():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [Path(sys.executable).with_name("spillover"), "serve", "--port", str(port)]
    with (
        subprocess.Popen(serve, env=os.environ | {"SPILLOVER_API_TOKEN": TOKEN}) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=300,
            trust_env=False,
        ) as client,
    ):
        try:
            while not listening(port):
                assert server.poll() is None, "the endpoint did not start"
                time.sleep(1)
            yield client
            while awaits_shadow():
                time.sleep(1)
        finally:
            server.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def awaits_shadow() -> bool:
    query = "SELECT 1 FROM decisions WHERE challenger_version NOT NULL AND number NOT IN (SELECT number FROM shadows)"
    with closing(sqlite3.connect(".spillover/decisions.db")) as log:
        return bool(log.execute(query).fetchall())


def decide(client: httpx.Client, rows: pd.DataFrame) -> list[dict]:
    """One application alone, with an idempotency key, and then a batch. Gives each request with its answer."""
    sent = json.loads(rows.tail(9).to_json(orient="records"))
    for row in sent:
        if links := row.pop("links"):
            row["links"] = json.loads(links)
    exchanges = []
    for batch in (sent[:1], sent[1:]):
        key, body = os.urandom(8).hex(), json.dumps({"applications": batch})
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        answer = client.post("/score", content=body, headers=headers)
        assert answer.is_success, answer.text
        exchanges.append({"key": key, "body": body, "answer": answer.json()})
    return exchanges


def pack(archive: Path) -> None:
    # Logs name the folder of the release's code, and Evidently's page is 4 MB of its own scripts.
    for path in [*FOLDER.rglob("*.log"), *FOLDER.glob("truth*"), *FOLDER.glob("reports/drift-*.html")]:
        path.unlink()
    with closing(sqlite3.connect(FOLDER / ".spillover/prefect/prefect.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    private = {sys.prefix, str(Path(spillover.__file__).parents[1]), f"{Path.home()}/"}
    private |= {f'"{name}"' for name in (getpass.getuser(), socket.gethostname())}
    files = [path for path in FOLDER.rglob("*") if path.is_file()]
    found = [(str(path), text) for path in files for text in private if text.encode() in path.read_bytes()]
    assert not found, f"these files name this machine: {found}"
    with tarfile.open(archive, "w:xz", preset=9 | lzma.PRESET_EXTREME) as tar:
        # Files of one name are alike, and compress best side by side.
        for path in sorted(FOLDER.rglob("*"), key=lambda path: (path.is_file(), path.suffix, path.name)):
            tar.add(path, str(path.relative_to(FOLDER)), recursive=False, filter=anonymous)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    main()
