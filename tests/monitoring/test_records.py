"""Stored months: their trends, and acknowledging their alerts."""

import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.project import Project
from spillover.data.findings import Finding
from spillover.flows.steps import audit
from spillover.monitoring import months
from spillover.monitoring.acknowledgements import acknowledge, open_alerts
from spillover.monitoring.drift.delivery import check_delivery

STATE = State("book", "features", champion="1", portfolio_champion="P1")


def record(name, version, *raised):
    found = [
        {"kind": kind, "column": column, "level": level, "message": ""} for kind, column, level in raised
    ]
    return {"name": name, "month": name.removeprefix("portfolio-")[:7], "version": version, "checks": {}} | {
        f"{level}s": [alert for alert in found if alert["level"] == level] for level in ("alert", "warning")
    }


@pytest.fixture
def alerted(tmp_path):
    (tmp_path / "spillover.toml").write_text('[tables.applications]\npath = "a.csv"')
    project, too_low = Project.open(tmp_path), ("calibration", None, "warning")
    Ledger(project).append(Entry("refresh", "test", STATE))
    for month in (
        record("2021-12", "1", ("feature_drift", "x", "alert"), ("feature_drift", "y", "warning")),
        record("2021-11", "1", ("feature_drift", "earlier", "alert")),
        record("portfolio-2021-10", "P1", ("feed_fell", "payments", "alert"), too_low, too_low),
    ):
        months.save(project, month)
    return project


def test_open_alerts_are_of_both_latest_months_with_losses_first(alerted):
    found = [(alert.version, alert.column or alert.kind) for alert in open_alerts(alerted)]
    assert found == [("P1", "calibration"), ("P1", "calibration"), ("1", "x"), ("P1", "payments")]


def test_an_acknowledgement_is_audited_during_a_run_and_changes_no_state(alerted):
    first, *others = open_alerts(alerted)
    with alerted.lock():
        acknowledge(alerted, first.record, first.id, "analyst-1", " Recalibration\nis due. ")
    # A run that planned its entry before the acknowledgement still commits it.
    Ledger(alerted).append(Entry("refresh", "test", STATE), after=STATE)
    assert open_alerts(alerted) == others
    entry = audit.trail(alerted)[1]
    assert (entry["by"], entry["what"]) == (
        "analyst-1",
        "Version P1's warning of 2021-10 on calibration is acknowledged. Note: Recalibration is due.",
    )

    with pytest.raises(InputError, match="analyst-1 has already"):
        acknowledge(alerted, first.record, first.id, "analyst-2", "Seen")
    months.save(alerted, record("portfolio-2021-10", "P1", ("calibration", None, "alert")))
    assert open_alerts(alerted)[0].kind == "calibration"


def test_an_acknowledgement_outlasts_new_figures_and_does_not_cover_another_fault(alerted):
    def monitored(message):
        month = record("2022-01", "1", ("data_quality", "date", "alert"))
        month["alerts"][0]["message"] = message
        months.save(alerted, month)
        return [alert for alert in open_alerts(alerted) if alert.record == "2022-01"]

    (alert,) = monitored("1,204 rows are repeated. [month_repeated]")
    acknowledge(alerted, alert.record, alert.id, "analyst-1", "Sent twice")
    assert not monitored("98 rows are repeated. [month_repeated]")
    assert monitored("no rows in 2021-12. [month_missing]")


@pytest.mark.parametrize(
    ("changed", "error"),
    [
        ({"note": " "}, "note"),
        ({"note": "\x1b[2J"}, "printable"),
        ({"alert_id": "other"}, "no such alert"),
        ({"record": "../months/2021-12"}, "No monitored month"),
    ],
)
def test_a_faulty_acknowledgement_is_refused(alerted, changed, error):
    alert = open_alerts(alerted)[2]
    given = {"record": alert.record, "alert_id": alert.id, "by": "analyst-1", "note": "Seen"}
    with pytest.raises(InputError, match=error):
        acknowledge(alerted, **given | changed)
    assert len(audit.trail(alerted)) == 1


def test_a_deliverys_alert_quotes_no_id():
    finding = Finding(
        "payments", "ids_respelt", "ids that differ, such as 'f007' and 'F007'.", "", "payer_id"
    )
    (alert,) = check_delivery([finding]).alerts
    assert "ids that differ" in alert.message and "007" not in alert.message


def test_a_trend_never_joins_two_versions_nor_spans_anothers_months():
    judged = [("01", "1"), ("03", "1"), ("03", "2"), ("04", "2"), ("05", "1"), ("06", "1")]
    points = months.trend([record(f"2021-{month}", version) for month, version in judged], lambda _: 0.1)
    assert [point["line"] for point in points] == [0, 0, 2, 2, 4, 4]
