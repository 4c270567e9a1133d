import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from spillover.core.databases.schema_change import fill_if_empty
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows.runtime import prefect_database
from spillover.flows.steps import audit, cleaning
from spillover.serving.decision_log.decisions import (
    Decision,
    DecisionLog,
    Exchange,
    feature_versions_in_use,
    log_path,
    read_decisions,
)
from spillover.serving.decision_log.replay import replay


def log_one(log, days_old, firm):
    made = datetime.now(UTC) - timedelta(days_old)
    name, who = f"{int(made.timestamp()):08x}{0:024}", (None, firm, "2020-01-01")
    decision = Decision(
        name, made.isoformat(), *who, "1", "", f"of {days_old}", 0.1, "A", "2", {}, [], [], b""
    )
    log.append(Exchange(b"{}", b"{}"), [decision], firm)
    return name


def test_decisions_expire_only_when_the_lender_asks(folder):
    project = folder.settle({"applications": "applications.csv"})
    with closing(DecisionLog(project)) as log:
        old, new = log_one(log, 31, "OLD FIRM"), log_one(log, 29, "NEW FIRM")
        log.append_shadows([(1, 0.2, None), (2, 0.3, None)])
        assert cleaning.clean(project)["expired_decisions"] == 0 and not audit.trail(project)
        with (project.root / "spillover.toml").open("a") as settings:
            settings.write("[retention]\ndecision_days = 30\n[schedule]\nclean = false\n")
        for _ in range(2):
            cleaning.tidy(project := Project.open(project.root))
        assert log.answered("NEW FIRM") and not log.answered("OLD FIRM")
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            log._database.read("DELETE FROM decisions")
    kept = read_decisions(project, date.min, date.max)
    assert kept[["decision_id", "challenger_pd"]].to_numpy().tolist() == [[new, 0.3]]
    assert b"OLD FIRM" not in log_path(project).read_bytes() and feature_versions_in_use(project) == {"of 29"}
    assert [entry["details"]["decisions"] for entry in audit.trail(project)] == [1]
    with pytest.raises(InputError, match="has expired"):
        replay(project, old)
    with pytest.raises(InputError, match="no decision"):
        replay(project, f"{new[:-1]}1")


def test_only_runs_that_ended_long_ago_are_pruned(folder):
    project = folder.settle({"applications": "applications.csv"})
    (path := project.state / "prefect" / prefect_database.FILE).parent.mkdir()
    fill_if_empty(path, prefect_database.SCHEMA)
    runs = [
        ("old", "FAILED", "-91 days"),
        ("recent", "COMPLETED", "-89 days"),
        ("overdue", "SCHEDULED", None),
    ]
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("INSERT INTO flow (id, name) VALUES ('flow', 'refresh')")
        for run in runs:
            database.execute(
                "INSERT INTO flow_run (id, name, flow_id, state_type, end_time) "
                "VALUES (?, '', 'flow', ?, datetime('now', ?))",
                run,
            )
            database.execute(
                "INSERT INTO task_run (name, task_key, dynamic_key, flow_run_id) VALUES ('', '', '', ?)",
                run[:1],
            )
            database.execute(
                "INSERT INTO log (name, level, message, timestamp, flow_run_id) VALUES ('', 0, '', '', ?)",
                run[:1],
            )
        assert cleaning.clean(project)["pruned_runs"] == 1
        for query in ("id FROM flow_run", "flow_run_id FROM task_run", "flow_run_id FROM log"):
            assert sorted(database.execute(f"SELECT {query}")) == [("overdue",), ("recent",)]
